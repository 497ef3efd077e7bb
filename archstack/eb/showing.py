"""Show a user's files in a sandbox, without their home folder and without their private keys."""

import os
import re
import stat
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from archstack.model import resources
from archstack.plumbing.files import status_if_present
from archstack.plumbing.sandbox import Sandbox, system_folders

_ARCHIVES = (
    *(".bz2", ".conda", ".deb", ".gz", ".iso", ".rpm", ".run"),
    *(".tar", ".tgz", ".txz", ".whl", ".xz", ".zip", ".zst"),
)
# Of each folder, only its shallowest entries are searched, or a large one would slow every build down.
_SEARCHED_FOR_KEYS, _SEARCHED_FOR_LINKS = 2000, 20_000


def show(sandbox: Sandbox, path: Path) -> None:
    """Show a file or a folder. Of a home folder, or one above it, show only the plain files at its top."""
    real = path.resolve()
    if path in sandbox.readable or _is_private_key(real):
        return
    if Path.home().resolve().is_relative_to(real):
        for file in _files_at_top(path):
            show(sandbox, file)
        return
    sandbox.readable.append(path)
    if not any(map(real.is_relative_to, [*system_folders(), *resources.own_files()])):
        for entry in islice(_entries_under(path), _SEARCHED_FOR_KEYS):
            if entry.is_file(follow_symlinks=False) and _is_private_key(Path(entry.path)):
                sandbox.replaced[Path(entry.path)] = Path(os.devnull)


def show_argument(sandbox: Sandbox, argument: str, folder: Path) -> None:
    """Show what one of EasyBuild's arguments names. A recipe or a file of code needs what lies beside it too."""
    words = [argument]
    if argument.startswith("--"):
        words = re.split(r"[:,]", argument.partition("=")[2])
    for word in words:
        path = folder / word.partition("*")[0]
        if ("/" in word or word.endswith((".eb", ".py"))) and os.access(path, os.F_OK):
            for shown in {path.parent, path.resolve().parent} if path.suffix in (".eb", ".py") else [path]:
                # The sandbox has a /tmp of its own, which would hide a recipe that lies right there.
                if shown.resolve() in map(Path.resolve, sandbox.empty):
                    for file in _files_at_top(shown):
                        # Kerberos tickets and grid proxies lie there too, which only their owner can read.
                        if _is_public(file) or file.resolve() == path.resolve():
                            show(sandbox, file)
                else:
                    show(sandbox, shown)


def _is_public(file: Path) -> bool:
    status = status_if_present(file.resolve())
    return bool(status and status.st_mode & stat.S_IROTH)


def _files_at_top(folder: Path) -> list[Path]:
    if not os.access(folder, os.R_OK):
        return []
    return [Path(entry.path) for entry in os.scandir(folder) if entry.is_file() and not entry.name.startswith(".")]


def show_linked_archives(sandbox: Sandbox, folder: Path) -> None:
    """Show the archives to which links in a folder of sources lead."""
    for entry in islice(_entries_under(folder), _SEARCHED_FOR_LINKS):
        # Only archives: a recipe may have made the link, while it could write there.
        if entry.is_symlink() and os.path.realpath(entry).endswith(_ARCHIVES):
            sandbox.readable.append(Path(entry.path))


def paths_in(value: str) -> Iterator[Path]:
    """Yield the files and folders that a variable's value names, as a list, in a command, or by a pattern."""
    for word in {value, *re.split(r"[:,|=\s]", value.replace("file://", ""))}:
        path = word.partition("*")[0]
        if path.startswith("/") and not path.startswith(("//", "/proc/", "/dev/")) and os.access(path, os.F_OK):
            yield Path(path)


def _entries_under(top: Path) -> Iterator[os.DirEntry[str]]:
    """Yield what lies in a folder, the shallowest first. No link is followed, and no stack is entered."""
    folders = [str(top)]
    for folder in folders:
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        for entry in entries:
            yield entry
            if entry.is_dir(follow_symlinks=False) and entry.name not in ("versions", ".work"):
                folders.append(entry.path)


def _is_private_key(path: Path) -> bool:
    """Return whether the file is a key that ssh-keygen would sign with, which it does only if others cannot read it."""
    try:
        status = path.stat()
        if status.st_mode & 0o077 or not 0 < status.st_size < 2**14:
            return False
        return bool(re.match(rb"-----BEGIN [A-Z ]*PRIVATE KEY", path.read_bytes()))
    except OSError:
        return False
