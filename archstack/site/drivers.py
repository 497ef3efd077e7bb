"""Link the host's GPU driver libraries to where the stack's RPATHs look for them."""

import itertools
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from archstack.errors import ArchstackError, InputError, trying_to
from archstack.plumbing.elf import Linkage
from archstack.plumbing.files import is_elf
from archstack.site.links import replace_links
from archstack.stack.layout import Stack

# For each vendor: the library that must be there, and all that are linked. AMD's driver is in the kernel; what
# programs need from the host is the HIP runtime of the ROCm that matches it.
LIBRARIES = {
    "nvidia": (r"libcuda\.so\.1", r"lib(cuda|cudadebugger|nvcuvid|nvoptix|nvidia-[\w-]+)\.so[.\d]*"),
    "amd": (r"libamdhip64\.so[.\d]*", r"lib(amdhip64|amd_comgr|hsa-runtime64|rocprofiler-register)\.so[.\d]*"),
}
_MOST_FOLDERS = 16


def link_drivers(stack: Stack, folders: list[Path]) -> dict[Path, list[str]]:
    """Return the names linked in each vendor's folder. Without `folders`, ask the host's ldconfig."""
    candidates = [path for folder in folders for path in _list(folder)] if folders else _known_to_loader()
    linked = {}
    for vendor, (essential, wanted) in LIBRARIES.items():
        links: dict[str, Path] = {}
        for path in candidates:
            if re.fullmatch(wanted, path.name) and _is_usable(path):
                links.setdefault(path.name, path)
        if any(re.fullmatch(essential, name) for name in links):
            destination = stack.injected_drivers(platform.machine(), vendor)
            links = _with_own_libraries(links)
            replace_links(destination, links)
            linked[destination] = sorted(links)
    if not linked:
        place = ", ".join(map(str, folders)) or "the loader's cache"
        raise ArchstackError(
            f"Found neither libcuda.so.1 nor libamdhip64.so in {place}, so nothing was changed. "
            "Run this on a GPU node, or name the driver's folder with --from."
        )
    return linked


def _with_own_libraries(links: dict[str, Path]) -> dict[str, Path]:
    """Add what the libraries find through $ORIGIN, which for a link is the link's folder and not their own."""
    complete, pending = dict(links), list(links)
    for name in pending:
        for relative, path in _found_through_origin(complete[name]):
            needed = os.path.normpath(Path(name).parent / relative)
            # Two libraries that need each other by way of `..` would otherwise lead on without end.
            if needed not in complete and len(Path(needed).parts) <= _MOST_FOLDERS:
                complete[needed] = path
                pending.append(needed)
    return complete


def _found_through_origin(library: Path) -> Iterator[tuple[Path, Path]]:
    """Yield each library that this one finds that way: by its path from $ORIGIN, and as it really is."""
    linkage = Linkage.read(library)
    matches = (re.fullmatch(r"\$(?:ORIGIN|\{ORIGIN\})(/.*)?", entry) for entry in linkage.search_path)
    folders = [Path(f".{match[1] or ''}") for match in matches if match]
    for name in linkage.needed:
        for origin, folder in itertools.product((library.parent, library.resolve().parent), folders):
            if is_elf(origin / folder / name):
                yield folder / name, (origin / folder).resolve() / name
                break


def _list(folder: Path) -> list[Path]:
    with trying_to(f"read --from {folder}", "Name a folder of libraries."):
        return sorted(folder.absolute().iterdir())


def _known_to_loader() -> list[Path]:
    ldconfig = shutil.which("ldconfig", path=f"{os.environ.get('PATH', '')}:/sbin:/usr/sbin")
    if not ldconfig:
        raise InputError("Found no ldconfig. Name the driver's folder with --from.")
    listing = subprocess.run([ldconfig, "-p"], capture_output=True, text=True).stdout
    return [Path(path) for path in re.findall(r" => (.+)", listing)]


def _is_usable(path: Path) -> bool:
    """Not a 32-bit copy, and not one of the CUDA toolkit's stubs, which link but do nothing."""
    return "stubs" not in path.resolve().parts and is_elf(path) and Linkage.read(path).family == platform.machine()
