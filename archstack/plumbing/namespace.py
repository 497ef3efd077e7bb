"""Make a folder appear at another path, for this process and its children, with no privilege.

A helper such as bubblewrap would stay between the caller and the command, and keep its signals from it.
"""

import ctypes
import os
import platform
import stat
import tempfile
from pathlib import Path

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _AGAIN, _BIND, _MOVE, _RECURSIVE = 0x1, 0x20, 0x1000, 0x2000, 0x4000
_UNBINDABLE, _PRIVATE, _SLAVE = 0x20000, 0x40000, 0x80000
_DETACH = 2
# The C library has no function for this call.
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41, "riscv64": 41, "ppc64le": 203}
_libc = ctypes.CDLL(None, use_errno=True)


def show_at(folder: Path, path: Path) -> None:
    """Mount the folder at the path, which need not exist. All else stays as it is. The process must have one thread."""
    working_folder, path = Path.cwd(), path.resolve()
    nearest = next(each for each in (path, *path.parents) if each.is_dir())
    _enter_namespace()
    if nearest == path or _is_worked_in(nearest):
        path.mkdir(parents=True, exist_ok=True)
        _mount(folder, path, _BIND | _RECURSIVE)
    else:
        _mount_in_copy_of(nearest, folder, path)
    os.chdir(working_folder)


def _is_worked_in(folder: Path) -> bool:
    """Return whether the user may want to write there, which a copy would prevent. Even root does not, in /cvmfs."""
    is_near_top = len(folder.parts) <= 2 and folder != Path.home()
    is_systems = is_near_top and not folder.stat().st_mode & stat.S_IWOTH
    return os.access(folder, os.W_OK) and not is_systems


def _enter_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    _check(_libc.unshare(_NEW_USERS | _NEW_MOUNTS))
    for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
        Path("/proc/self", name).write_text(text)
    # What the host mounts later, such as a project's folder on its first use, appears here too.
    _mount("none", Path("/"), _SLAVE | _RECURSIVE)


def _mount_in_copy_of(parent: Path, folder: Path, path: Path) -> None:
    """Replace the nearest folder above the path with one in memory, which has the same entries and the path too."""
    entries = list(parent.iterdir())
    copy = Path(tempfile.mkdtemp())
    try:
        _mount("tmpfs", copy, 0, b"tmpfs", b"mode=755")
        # For now, or the copy of the temporary folder would hold this one again.
        _mount("none", copy, _UNBINDABLE)
        for entry in entries:
            _repeat(entry, copy / entry.name)
        (copy / path.relative_to(parent)).mkdir(parents=True)
        _mount(folder, copy / path.relative_to(parent), _BIND | _RECURSIVE)
        # What was written there would be lost without a word.
        _mount("none", copy, _AGAIN | _READ_ONLY)
        _mount("none", copy, _PRIVATE)
        if parent != Path("/"):
            _mount(copy, parent, _MOVE)
            return
        os.chdir(copy)
        _check(_libc.syscall(_PIVOT_ROOT[platform.machine()], b".", b"."))
        _check(_libc.umount2(b".", _DETACH))
    finally:
        _libc.umount2(bytes(copy), _DETACH)
        copy.rmdir()


def _repeat(entry: Path, copy: Path) -> None:
    if entry.is_symlink():
        copy.symlink_to(entry.readlink())
    elif os.access(entry, os.F_OK):
        if entry.is_dir():
            copy.mkdir()
        else:
            copy.touch()
        _mount(entry, copy, _BIND | _RECURSIVE)


def _mount(source: Path | str, target: Path, flags: int, kind: bytes | None = None, data: bytes | None = None) -> None:
    _check(_libc.mount(os.fsencode(source), bytes(target), kind, ctypes.c_ulong(flags), data))


def _check(result: int) -> None:
    if result:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
