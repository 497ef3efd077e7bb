"""Build the plugin through which MPItrampoline reaches one MPI."""

from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.cmakeproject import CMakeProject, Definition
from easybuild.framework.easyconfig import MANDATORY
from easybuild.tools.filetools import copy_dir

CHECKS = Path(__file__).resolve().with_suffix(".d")
LIBRARY = "lib/libmpiwrapper.so"
LAUNCHER = "bin/mpiwrapperexec"


class EB_MPIwrapper(CMakeProject):
    """Loading the module is what switches MPI: no other module sets its two variables."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "wrapped_mpi": [None, "The dependency to wrap", MANDATORY],
            "wrapped_mpi_banner": [None, "What that MPI's MPI_Get_library_version must contain", MANDATORY],
        }
        return CMakeProject.extra_options({**options, **(extra_vars or {})})

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Its mpicc, mpiexec and mpi.h would hide the trampoline's.
        self.cfg["linked_only"] = [*self.cfg["linked_only"], self.cfg["wrapped_mpi"]]

    def definitions(self) -> dict[str, Definition]:
        programs = self.root_of(self.cfg["wrapped_mpi"]) / "bin"
        return {
            "MPIEXEC_EXECUTABLE": programs / "mpiexec",
            "MPI_C_COMPILER": programs / "mpicc",
            "MPI_CXX_COMPILER": programs / "mpicxx",
            "MPI_Fortran_COMPILER": programs / "mpifort",
            "MPI_CXX_SKIP_MPICXX": True,
            # CMake cannot rewrite an RPATH to which EasyBuild's wrappers have added.
            "CMAKE_SKIP_RPATH": True,
        }

    def install_step(self) -> None:
        super().install_step()
        # `archstack site inject-mpi` builds it again for a site's MPI, with no network.
        copy_dir(self.start_dir, str(Path(self.installdir, "share/mpiwrapper/source")))

    def make_module_extra(self, *args: Any, **kwargs: Any) -> str:
        set_variable = self.module_generator.set_environment
        lines = [
            set_variable("MPITRAMPOLINE_LIB", LIBRARY, relpath=True),
            set_variable("MPITRAMPOLINE_MPIEXEC", LAUNCHER, relpath=True),
        ]
        return "".join([super().make_module_extra(*args, **kwargs), *lines])

    def sanity_check_step(self) -> None:
        run = '"$MPITRAMPOLINE_MPIEXEC" -n 2 ./ranks "$MPITRAMPOLINE_LIB"'
        expected = f"^2 ranks on .*{self.cfg['wrapped_mpi_banner']}"
        commands = [f"gcc {CHECKS}/ranks.c -ldl -o ranks && {run} | grep -E '{expected}'"]
        super().sanity_check_step(custom_paths={"files": [LIBRARY, LAUNCHER], "dirs": []}, custom_commands=commands)
