"""Let ctypes open the libraries of the loaded modules, which name their folders only in LIBRARY_PATH."""

# Importing pathlib would slow down every import of ctypes.
# ruff: noqa: PTH117, PTH118, PTH123, PTH208
import functools
import os
from collections.abc import Callable


def _search(name: str) -> str | None:
    """Return the path of the first shared library that has this name."""
    folders = f"{os.environ.get('LD_LIBRARY_PATH', '')}:{os.environ.get('LIBRARY_PATH', '')}".split(":")
    for folder in folders:
        # CUDA's stubs are only to link against.
        if not os.path.isabs(folder) or "stubs" in folder.split("/"):
            continue
        if library := _loadable(os.path.join(folder, name)):
            return library
    return None


def _loadable(path: str) -> str | None:
    """Return the path if it is a library; if it is a script for the linker, the library's name with a version."""
    try:
        with open(path, "rb") as file:
            if file.read(4) == b"\x7fELF":
                return path
        folder, name = os.path.split(path)
        versioned = [each for each in os.listdir(folder) if each.startswith(f"{name}.")]
    except OSError:
        return None
    return os.path.join(folder, min(versioned, key=len)) if versioned else None


def teach_to_find(find_library: Callable[[str], str | None]) -> Callable[[str], str | None]:
    """Return a find_library that tries the modules first. Like EasyBuild's, it also takes a file's whole name."""

    @functools.wraps(find_library)
    def find(name: str) -> str | None:
        return _search(name if ".so" in name else f"lib{name}.so") or find_library(name)

    return find


def teach_to_load(library_class: type) -> None:
    """Make CDLL and its subclasses try the modules first, for a name without a folder."""
    original = library_class.__init__  # type: ignore[misc]

    @functools.wraps(original)
    def load(self: object, name: object, *args: object, **kwargs: object) -> None:
        if isinstance(name, str) and name and "/" not in name:
            name = _search(name) or name
        original(self, name, *args, **kwargs)

    library_class.__init__ = load  # type: ignore[misc]
