"""Build MPItrampoline, with a default back end that a site can replace."""

import os
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.cmakeproject import CMakeProject, Definition
from easybuild.tools.filetools import adjust_permissions, copy_file, symlink, write_file

FILES = Path(__file__).resolve().with_suffix(".d")
DEFAULT_LAUNCHER = "libexec/default-mpiexec"
# The variable that holds each wrapper's compiler, and EasyBuild's for the same one.
COMPILER_OF_WRAPPER = {"mpicc": "CC", "mpicxx": "CXX", "mpifc": "FC", "mpifort": "FC"}
FLAGS_OF_WRAPPER = {"mpicc": "CFLAGS", "mpicxx": "CXXFLAGS"}
# Upstream lacks these names, under which the host's own MPI would be found.
OTHER_NAMES = {"mpirun": "mpiexec", "mpic++": "mpicxx", "mpiCC": "mpicxx", "mpif77": "mpifort", "mpif90": "mpifort"}


class EB_MPItrampoline(CMakeProject):
    """A loaded MPIwrapper module comes first, then the site's wrapper, then the one that this depends on."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cfg["linked_only"] = [*self.cfg["linked_only"], "MPIwrapper"]

    def definitions(self) -> dict[str, Definition]:
        return {
            "BUILD_SHARED_LIBS": True,
            "CMAKE_SKIP_RPATH": True,
            # A bare name is looked up on the RPATH, which the hooks start with the site's folder.
            "MPITRAMPOLINE_DEFAULT_LIB": "libmpiwrapper.so",
            "MPITRAMPOLINE_DEFAULT_MPIEXEC": Path(self.installdir, DEFAULT_LAUNCHER),
        }

    def install_step(self) -> None:
        from archstack.eb import placement
        from archstack.eb.sources import edits as source_edits

        super().install_step()
        programs = Path(self.installdir, "bin")
        # Upstream's mpifort answers -showme:compile with the name of its flags' variable, which misleads CMake.
        copy_file(str(programs / "mpifc"), str(programs / "mpifort"))
        for wrapper, variable in COMPILER_OF_WRAPPER.items():
            # CMake wrote in the path of a temporary compiler wrapper.
            edits = [(rf"(MPITRAMPOLINE_{variable}:-)[^}}]*", rf"\g<1>{os.environ[variable]}")]
            if flags := FLAGS_OF_WRAPPER.get(wrapper):
                # They are GCC's for the target, which Clang may refuse. Fortran's stay, because mpif.h needs some.
                edits.append((rf"(MPITRAMPOLINE_{flags}:-)[^}}]*", r"\1"))
            source_edits.edit(self, programs / wrapper, edits)
        for name, existing in OTHER_NAMES.items():
            if not self.dry_run:
                symlink(existing, str(programs / name), use_abspath_source=False)
        script = (FILES / "default-mpiexec.sh").read_text().replace("@STACK@", str(self.root_of("MPIwrapper")))
        launcher = str(Path(self.installdir, DEFAULT_LAUNCHER))
        write_file(launcher, script.replace("@SITE@", str(placement.injected_wrapper())))
        if not self.dry_run:
            adjust_permissions(launcher, 0o755, relative=False)

    def sanity_check_step(self) -> None:
        files = ["include/mpi.h", "include/mpi.mod", "lib/libmpitrampoline.so"]
        files += [f"bin/{name}" for name in (*COMPILER_OF_WRAPPER, *OTHER_NAMES)]
        commands = [
            f"mpicc -showme:version | grep -Fx 'MPItrampoline {self.version}'",
            f"mpicc {FILES}/ranks.c -o ranks && mpirun -n 2 ./ranks | grep -x '2 ranks, sum 3'",
        ]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=commands)
