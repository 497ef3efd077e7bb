"""Put a site's own MPI ahead of the stack's."""

import platform
import re
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from archstack.errors import InputError
from archstack.plumbing.elf import Linkage
from archstack.plumbing.files import is_elf
from archstack.site import mpiwrapper
from archstack.site.links import replace_links
from archstack.stack.layout import Stack

# The major number of the library is the name of its ABI.
FAMILY_OF_SONAME = {"libmpi.so.40": "OpenMPI", "libmpi.so.12": "MPICH", "libmpich.so.12": "MPICH"}
# An MPI's own parts. The stack has libraries of the same names, which its RPATH would otherwise mix in.
_MPI_PARTS = re.compile(r"lib(mpi|ompi|open-(pal|rte)|mca_|oshmem)[\w-]*\.so[.\d]*")
# The stack's programs may need newer ones than the site's MPI was built with.
_COMPILER_RUNTIMES = re.compile(r"lib(stdc\+\+|gcc_s|gomp|omp|gfortran|quadmath)\.so")
# A launcher starts its daemon on other nodes through PATH, where the stack's would otherwise be found.
_LAUNCHER_HELPERS = ("orted", "prted", "ompi_info")
_SYSTEM_FOLDERS = re.compile(r"(/usr)?/lib(64|/[\w-]+-linux-gnu)?")


def inject_mpi(stack: Stack, location: Path, launcher: Path | None) -> tuple[Path, Path]:
    """Return the library and the launcher that the stack's programs now use."""
    ours = _own_mpi_sonames(stack)
    library = _find_library(location.absolute(), preferred=ours)
    linkage = _linkage_of_site_mpi(stack, library)
    if linkage.soname not in ours:
        raise InputError(
            f"{library} is {linkage.soname}, and the stack's programs need {' or '.join(sorted(ours))}. "
            "Name an MPI with that ABI: for libmpi.so.40, Open MPI 4.1 or later."
        )
    mpi_family = FAMILY_OF_SONAME[linkage.soname]
    launcher = _find_launcher(library, mpi_family, launcher)
    libraries = {path.name: path for path in sorted(library.parent.iterdir()) if _MPI_PARTS.fullmatch(path.name)}
    libraries |= {**_private_dependencies(library), linkage.soname: library}
    links = {f"lib/{name}": path for name, path in libraries.items()}
    links |= {f"bin/{name}": path for name in _LAUNCHER_HELPERS if (path := launcher.with_name(name)).is_file()}
    replace_links(
        stack.injected_mpi(linkage.family, mpi_family), {**links, "bin/mpirun": launcher, "bin/mpiexec": launcher}
    )
    return library, launcher


def can_replace_own_mpi(stack: Stack, location: Path) -> bool:
    return Linkage.read(_find_library(location.absolute())).soname in _own_mpi_sonames(stack)


def wrap_mpi(stack: Stack, location: Path, launcher: Path | None) -> tuple[Path, Path]:
    """Make an MPI of any ABI the default of MPItrampoline. Return its library and its launcher."""
    library = _find_library(location.absolute())
    linkage = _linkage_of_site_mpi(stack, library)
    mpi_family = FAMILY_OF_SONAME.get(linkage.soname or "", "")
    launcher = _find_launcher(library, mpi_family, launcher)
    compilers = {}
    for language, name in mpiwrapper.COMPILER_OF_LANGUAGE.items():
        if not (compiler := next(_programs_near(library, mpi_family, name), None)):
            raise InputError(f"Found no {name} near {library}. Install that MPI's development files, or add --no-wrap.")
        compilers[language] = compiler
    mpiwrapper.install(stack, compilers, launcher, _private_dependencies(library))
    return library, launcher


def _linkage_of_site_mpi(stack: Stack, library: Path) -> Linkage:
    linkage = Linkage.read(library)
    if linkage.family != platform.machine():
        raise InputError(f"{library} is for {linkage.family}. Run this on a node of that family.")
    if library.resolve().is_relative_to(stack.prefix.resolve()):
        raise InputError(f"{library} is the stack's own. Name the site's MPI, or use --remove.")
    return linkage


def remove_injected_mpi(stack: Stack) -> None:
    for mpi_family in {*FAMILY_OF_SONAME.values(), mpiwrapper.NAME}:
        replace_links(stack.injected_mpi(platform.machine(), mpi_family), {})


def _own_mpi_sonames(stack: Stack) -> set[str]:
    sonames = {
        soname
        for tree in stack.installed_trees()
        for soname, mpi_family in FAMILY_OF_SONAME.items()
        if any(tree.software.glob(f"{mpi_family}/*/lib/{soname}"))
    }
    if not sonames:
        raise InputError(f"The stack in {stack.root} has no MPI to replace. Check --root, or build one first.")
    return sonames


def _find_library(location: Path, preferred: Collection[str] = ()) -> Path:
    """Return the MPI library at a path. A prefix such as /usr may hold several, so the preferred names come first."""
    folders = [location / name for name in ("", "lib", "lib64", f"lib/{platform.machine()}-linux-gnu")]
    found = [path for folder in folders for path in sorted(folder.glob("libmpi.so*"))]
    candidates = [location, *(path for path in found if path.name in preferred), *found]
    library = next((path for path in candidates if is_elf(path)), None)
    if library is None:
        raise InputError(f"Found no libmpi.so at {location}. Name the MPI's prefix, or the library itself.")
    return library


def _programs_near(library: Path, mpi_family: str, program: str) -> Iterator[Path]:
    # Where Debian has several MPIs, the plain name may be another's.
    names = (f"{program}.{mpi_family.lower()}", program)
    return filter(Path.is_file, (folder / "bin" / name for folder in library.resolve().parents[:3] for name in names))


def _find_launcher(library: Path, mpi_family: str, named: Path | None) -> Path:
    nearby = _programs_near(library, mpi_family, "mpirun")
    launcher = next((path for path in ([named.absolute()] if named else nearby) if path.is_file()), None)
    if launcher is None:
        raise InputError(f"Found no launcher {named or f'near {library}'}. Name that MPI's mpirun with --launcher.")
    return launcher


def _private_dependencies(library: Path) -> dict[str, Path]:
    """What the library finds now, perhaps only through a site module's LD_LIBRARY_PATH, and would not find later."""
    listing = subprocess.run(["ldd", str(library)], capture_output=True, text=True).stdout
    if missing := re.findall(r"(\S+) => not found", listing):
        raise InputError(f"{library} cannot find {', '.join(missing)}. Load that MPI's module, and run this again.")
    return {
        name: Path(path)
        for name, path in re.findall(r"(\S+) => (/.+) \(", listing)
        if not _SYSTEM_FOLDERS.fullmatch(str(Path(path).parent)) and not _COMPILER_RUNTIMES.match(name)
    }
