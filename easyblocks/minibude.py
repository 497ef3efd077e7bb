"""Build the artifact's miniBUDE, and install its data decks."""

import re
from pathlib import Path

from easybuild.easyblocks.generic.enzymemake import EnzymeMake
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_dir
from easybuild.tools.systemtools import X86_64, get_cpu_architecture

FILES = Path(__file__).resolve().with_suffix(".d")


class EB_MiniBUDE(EnzymeMake):
    """Its Makefile adds -march=native after the flags that ride in CC, unless it is told the CPU."""

    def source_needs(self) -> SourceNeeds:
        edits = [
            (r"^ *double start = getTimestamp\(\);", rf'#include "{FILES}/before_timing.h"\n\g<0>'),
            (r"^ *memcpy\(results, buffer,.*;", rf'\g<0>\n#include "{FILES}/after_timing.h"'),
        ]
        # Those two fragments use these names.
        call = r"__enzyme_autodiff\([^;]*\bonecompute,[^;]*\bprotein,\s*d_protein,[^;]*\bbuffer,\s*d_buffer,"
        primal = r"\bonecompute\(protein, ligand, poses, buffer, forcefield\);"
        return SourceNeeds({"openmp/bude.c": edits}, files={"openmp/bude.c": [call, primal], "data/bm1/*": []})

    def make_variables(self) -> dict[str, str]:
        chosen = re.findall(r"-(march|mcpu)=(\S+)", self.target_flags)
        if not chosen:
            raise EasyBuildError(f"The target's flags, {self.target_flags!r}, name no CPU for miniBUDE's ARCH.")
        option, cpu = chosen[-1]
        group_size = "256" if get_cpu_architecture() == X86_64 else "64"
        return {**super().make_variables(), "ARCHFLAG": option, "ARCH": cpu, "WGSIZE": group_size}

    def install_step(self) -> None:
        super().install_step()
        copy_dir("data", str(Path(self.installdir, "share/data")))
