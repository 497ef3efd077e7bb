"""Build MPIwrapper for a site's MPI, from the source that the stack's own wrapper installed."""

import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from archstack.eb.failure import relevant_lines
from archstack.errors import ArchstackError, InputError
from archstack.site.links import replace_folder
from archstack.stack.layout import Stack

NAME = "MPIwrapper"
COMPILER_OF_LANGUAGE = {"C": "mpicc", "CXX": "mpicxx", "Fortran": "mpifort"}
_LOAD_CHECK = "import ctypes, os, sys; ctypes.CDLL(sys.argv[1], os.RTLD_NOW).MPIABI_Init"


def source_in(stack: Stack) -> Path | None:
    found = (
        path for tree in stack.installed_trees() for path in tree.software.glob(f"{NAME}/*/share/mpiwrapper/source")
    )
    return max(found, key=lambda path: path.parents[2].name, default=None)


def install(stack: Stack, compilers: Mapping[str, Path], launcher: Path, libraries: Mapping[str, Path]) -> None:
    """`libraries` are what the MPI finds only through the environment of this command."""
    source, cmake = source_in(stack), shutil.which("cmake")
    if source is None:
        raise InputError(f"The stack in {stack.root} has no {NAME}. Build MPItrampoline first.")
    if cmake is None:
        raise InputError("Wrapping an MPI needs cmake. Install it, load the stack's CMake module, or add --no-wrap.")
    with tempfile.TemporaryDirectory() as scratch:
        build, prefix = Path(scratch, "build"), Path(scratch, "prefix")
        definitions = {
            **{f"MPI_{language}_COMPILER": compiler for language, compiler in compilers.items()},
            "MPIEXEC_EXECUTABLE": launcher,
            "MPI_CXX_SKIP_MPICXX": "ON",
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_INSTALL_PREFIX": prefix,
            "CMAKE_INSTALL_LIBDIR": "lib",
            "CMAKE_INSTALL_RPATH": "$ORIGIN",
            "CMAKE_INSTALL_RPATH_USE_LINK_PATH": "ON",
            # Unlike a RUNPATH, an RPATH also serves the MPI's own dependencies.
            **{f"CMAKE_{kind}_LINKER_FLAGS": "-Wl,--disable-new-dtags" for kind in ("MODULE", "SHARED")},
        }
        _run([cmake, "-S", source, "-B", build, *(f"-D{name}={value}" for name, value in definitions.items())])
        _run([cmake, "--build", build, "--target", "install"])
        for name, library in libraries.items():
            (prefix / "lib" / name).symlink_to(library)
        _run(["env", "-u", "LD_LIBRARY_PATH", sys.executable, "-c", _LOAD_CHECK, prefix / "lib/libmpiwrapper.so"])

        def fill(fresh: Path) -> None:
            shutil.copytree(prefix, fresh, symlinks=True)

        replace_folder(stack.injected_mpi(platform.machine(), NAME), fill)


def _run(command: list[str | Path]) -> None:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if result.returncode:
        advice = "Nothing was changed. It needs that MPI's C, C++ and Fortran compilers, make and python3."
        raise ArchstackError("\n".join([f"{NAME} could not be built. {advice}", *relevant_lines(result.stdout)]))
