"""Does a file get its libraries from the stack? Worked out from the file, so it holds for cross-builds too."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from archstack.audit.finding import Finding
from archstack.plumbing.elf import Linkage

# glibc, and the GPU drivers that cannot be shipped.
HOST_LIBRARIES = (
    *("ld-linux*.so.*", "ld64.so.*", "libanl.so.1", "libc.so.6", "libdl.so.2", "libm.so.6", "libmvec.so.1"),
    *("libpthread.so.0", "libresolv.so.2", "librt.so.1", "libutil.so.1"),
    # EasyBuild links Open MPI with a stub of the driver that has no version.
    *("libcuda.so", "libcuda.so.1", "libnvidia-*.so.*", "libamdhip64.so*"),
)
HOST_INTERPRETERS = (
    *("/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"),
    *("/lib64/ld64.so.2", "/lib/ld-linux-riscv64-lp64d.so.1"),
)


class Boundary:
    """What counts as inside the stack."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = [*folders, *(folder.resolve() for folder in folders)]

    def holds(self, path: Path) -> bool:
        return path.is_absolute() and any(path.resolve().is_relative_to(folder) for folder in self._folders)

    def is_injection_point(self, path: Path) -> bool:
        """A folder of links to the site's own driver or MPI, which lead outside on purpose."""
        is_named_so = "rpath_overrides" in path.parts or path.name == "host"
        return is_named_so and any(path.is_relative_to(folder) for folder in self._folders)


def check_linkage(file: Path, linkage: Linkage, boundary: Boundary, declared: Sequence[str]) -> Iterator[Finding]:
    if (loader := linkage.interpreter) and loader not in HOST_INTERPRETERS and not boundary.holds(Path(loader)):
        yield Finding(str(file), "the host's standard loader", loader)

    origin = str(file.resolve().parent)
    folders = []
    for entry in linkage.search_path:
        folder = Path(entry.replace("${ORIGIN}", origin).replace("$ORIGIN", origin))
        if boundary.is_injection_point(folder):
            continue
        folders.append(folder)
        if not boundary.holds(folder):
            yield Finding(
                str(file),
                "an RPATH inside the stack",
                entry or "an empty entry",
                "host" if folder.is_absolute() else "fault",
            )
        elif (folder / "libc.so.6").exists():
            yield Finding(str(file), "the host's C library, which alone fits its loader", f"another in {entry}")

    for name in linkage.needed:
        if any(fnmatchcase(name, pattern) for pattern in (*HOST_LIBRARIES, *declared)):
            continue
        candidates = [Path(name)] if "/" in name else [folder / name for folder in folders]
        library = next((path for path in candidates if path.exists()), None)
        wanted = f"{name} from the stack, or declared in host_libraries"
        if library is None:
            # A library's needs may be met by the program that loads it.
            can_start = not linkage.interpreter or _host_has(name)
            yield Finding(
                str(file), wanted, "none on its RPATH, which leaves it to the host", "host" if can_start else "fault"
            )
        elif not boundary.holds(library):
            yield Finding(str(file), wanted, str(library.resolve()), "host")


def _host_has(library: str) -> bool:
    folders = [*map(Path, ("/lib64", "/usr/lib64", "/usr/lib")), *Path("/usr/lib").glob("*-linux-gnu")]
    return any((folder / library).exists() for folder in folders)
