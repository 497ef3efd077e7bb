"""Build GPI-2 for one fabric, with its launchers for ssh and Slurm, and one for a single host."""

from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.checkprograms import CheckPrograms
from easybuild.easyblocks.generic.configuremake import ConfigureMake
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.framework.easyconfig import MANDATORY
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_file
from easybuild.tools.modules import get_software_root

FILES = Path(__file__).resolve().with_suffix(".d")
FABRICS = ("ethernet", "infiniband")
SLURM_FILES = ("bin/gaspi_run.slurm", "bin/slurm.env")


class EB_GPI2(CheckPrograms, ConfigureMake):
    """No check uses gaspi_run: it needs ssh, and after a failure kills every process of the program's name."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {"fabric": [None, " or ".join(FABRICS), MANDATORY]}
        return ConfigureMake.extra_options({**options, **(extra_vars or {})})

    def obtain_config_guess(self, *args: Any, **kwargs: Any) -> None:
        """autogen.sh brings a current one."""

    def source_needs(self) -> SourceNeeds:
        # rsync only copies the test programs, which are not wanted. Later versions do without it.
        edits = {"Makefile.am": [(r"\brsync\b", "true")]}
        return SourceNeeds(optional_edits=edits, files={name: [] for name in ("autogen.sh", *SLURM_FILES)})

    def configure_step(self) -> Any:
        if self.cfg["fabric"] not in FABRICS:
            raise EasyBuildError(f"fabric is {self.cfg['fabric']!r}. Write {' or '.join(map(repr, FABRICS))}.")
        # Both scripts are written for bash, and name /bin/sh.
        self.cfg.update("preconfigopts", "bash autogen.sh && export CONFIG_SHELL=/bin/bash &&")
        fabric = f"--with-{self.cfg['fabric']}"
        if self.cfg["fabric"] == "infiniband" and (verbs := get_software_root("rdma-core")):
            fabric += f"={verbs}"
        # Told of no fabric, it takes whichever the build host has. With MPI, every program would have to link it.
        self.cfg.update("configopts", f"{fabric} --with-fortran --without-mpi")
        return super().configure_step()

    def install_step(self) -> None:
        super().install_step()
        # --with-slurm would only install these in place of the launcher for ssh.
        for name in SLURM_FILES:
            copy_file(name, str(Path(self.installdir, name)))
            if not self.dry_run:
                Path(self.installdir, name).chmod(0o755)
        copy_file(str(FILES / "GPI2Config.cmake"), str(Path(self.installdir, "share/cmake/GPI2/GPI2Config.cmake")))
        self.install_script(FILES / "gaspi_run_local.sh")
        libraries = ["-lGPI2", *["-libverbs"] * (self.cfg["fabric"] == "infiniband"), "-lm", "-pthread"]
        self.compile_check("gaspi-sum", [*self.compiler("CC", "CFLAGS"), str(FILES / "sum.c"), *libraries])

    def sanity_check_step(self) -> None:
        # GaspiCxx asks for the debugging library too.
        libraries = [(f"lib64/lib{name}.so", f"lib64/lib{name}.a") for name in ("GPI2", "GPI2-dbg")]
        files = ["bin/gaspi_run", "bin/gaspi_logger", *SLURM_FILES, "include/GASPI.h", *libraries]
        command = "timeout 120 gaspi_run_local 2 gaspi-sum >output && grep -x '2 ranks, sum 3' output"
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=[command])
