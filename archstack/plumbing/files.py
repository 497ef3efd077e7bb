"""File operations that a crash or a second process cannot leave half done."""

import os
import shutil
import stat
import uuid
from pathlib import Path

from archstack.errors import InputError, trying_to

ELF_MAGIC = b"\x7fELF"


def is_elf(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(ELF_MAGIC)) == ELF_MAGIC
    except OSError:
        return False


def read_limited(path: Path, limit: int, remedy: str) -> bytes:
    """Return the content of a user's file, or refuse one that cannot be read or has more than so many bytes."""
    with trying_to(f"read {path}", "Check the path."), path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise InputError(f"{path} is larger than the limit of {size}. {remedy}")
    return data


def temporary_sibling(path: Path) -> Path:
    """Return an unused name from which `path` can be replaced atomically. The dot hides it from Lmod."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, and only if its content differs."""
    data = content.encode() if isinstance(content, str) else content
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = temporary_sibling(path)
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def symlink_atomically(link: Path, destination: Path) -> None:
    if link.is_symlink() and link.readlink() == destination:
        return
    link.parent.mkdir(parents=True, exist_ok=True)
    partial = temporary_sibling(link)
    partial.symlink_to(destination)
    try:
        partial.replace(link)
    finally:
        partial.unlink(missing_ok=True)


def exchange(one: Path, other: Path) -> bool:
    """Swap two paths in one step. Return False if the second is missing, or if their file system cannot, as NFS."""
    import ctypes

    here, as_exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return rename is not None and rename(here, bytes(one), here, bytes(other), as_exchange) == 0


def remove_tree(path: Path) -> None:
    """Remove a directory if it exists, read-only subdirectories included. Of a link, remove only the link."""
    if path.is_symlink():
        path.unlink()
    if not path.exists():
        return
    for directory, _, _ in os.walk(path):
        # Only where needed: in a shared root the folder may be a colleague's, whose mode only they can change.
        if not os.access(directory, os.W_OK):
            Path(directory).chmod(Path(directory).stat().st_mode | stat.S_IRWXU)
    shutil.rmtree(path)


def copy_atomically(source: Path, destination: Path, mode: int | None = None) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = temporary_sibling(destination)
    try:
        if mode is not None:
            partial.touch(0o600)
        shutil.copyfile(source, partial)
        if mode is not None:
            partial.chmod(mode)
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)


def let_group_write(top: Path) -> None:
    """Let the group add and remove entries in those of the folders that are this user's."""
    for folder, _, _ in os.walk(top):
        if (status := Path(folder).stat()).st_uid == os.geteuid():
            Path(folder).chmod(status.st_mode | stat.S_IRWXG)


def size_of(path: Path) -> int:
    """Return the bytes of a file, or of all files under a folder. Links are not followed."""
    if not path.is_dir() or path.is_symlink():
        return _size_of_entry(path)
    return sum(_size_of_entry(f"{folder}/{name}") for folder, _, names in os.walk(path) for name in names)


def _size_of_entry(path: Path | str) -> int:
    status = status_if_present(path)
    if not status:
        return 0
    return status.st_size


def status_if_present(path: Path | str) -> os.stat_result | None:
    """Return `lstat` of the path, or None if it is gone. A build at work deletes files as others list them."""
    try:
        return os.lstat(path)
    except FileNotFoundError:
        return None


def users_cache() -> Path:
    """Return the folder for what archstack can always make again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute() / "archstack"
