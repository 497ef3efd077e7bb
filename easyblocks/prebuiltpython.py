"""Lay out conda-forge's Python as EasyBuild's."""

import shlex
from pathlib import Path

from easybuild.easyblocks.generic.basepackages import BasePackages
from easybuild.easyblocks.python import SITECUSTOMIZE
from easybuild.tools.filetools import write_file
from easybuild.tools.run import run_shell_cmd

SCRIPTS = Path(__file__).resolve().with_suffix(".d")


class EB_PrebuiltPython(BasePackages):
    def arrange(self) -> None:
        python = str(self.packages / "bin/python")
        library = self.packages / "lib" / f"python{self.version.rpartition('.')[0]}"
        # Some of EasyBuild's modules name their packages in EBPYTHONPREFIXES, which this file reads.
        write_file(str(library / "site-packages/sitecustomize.py"), SITECUSTOMIZE)
        run_shell_cmd(shlex.join([python, "-B", "-I", str(SCRIPTS / "tidy_sysconfig.py"), f"{self.installdir}/lib"]))
        # Otherwise Python would compile its library in every run from a read-only stack.
        run_shell_cmd(shlex.join([python, "-I", "-m", "compileall", "-q", "-j0", "-x", "/tests?/", str(library)]))
