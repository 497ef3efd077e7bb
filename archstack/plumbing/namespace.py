"""Make a folder appear at another path, for this process and its children, with no privilege.

A helper such as bubblewrap would stay between the caller and the command, and keep its signals from it.
"""

import ctypes
import os
import platform
import tempfile
from pathlib import Path

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _MOVE, _RECURSIVE, _UNBINDABLE, _SLAVE, _READ_ONLY, _AGAIN = 0x1000, 0x2000, 0x4000, 1 << 17, 1 << 19, 1, 32
_DETACH = 2
# The C library has no function for this call.
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41, "riscv64": 41, "ppc64le": 203}
_libc = ctypes.CDLL(None, use_errno=True)


def show_at(folder: Path, path: Path) -> None:
    """Mount the folder at the path, which need not exist. All else stays as it is. The process must have one thread."""
    working_folder, path = Path.cwd(), path.resolve()
    _enter_namespace()
    if path.is_dir():
        _mount(folder, path, _BIND | _RECURSIVE)
    else:
        _mount_in_copy_of_parent(folder, path)
    os.chdir(working_folder)


def _enter_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    _check(_libc.unshare(_NEW_USERS | _NEW_MOUNTS))
    for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
        Path("/proc/self", name).write_text(text)
    # What the host mounts later, such as a project's folder on its first use, appears here too.
    _mount("none", Path("/"), _SLAVE | _RECURSIVE)


def _mount_in_copy_of_parent(folder: Path, path: Path) -> None:
    """The nearest folder that exists is not ours to write to, so one in memory with the same entries replaces it."""
    parent = next(each for each in path.parents if each.is_dir())
    entries = list(parent.iterdir())
    # Not in the temporary folder if that is among what is replaced, since it could not be removed afterwards.
    copy = Path(tempfile.mkdtemp(dir="/dev/shm" if Path(tempfile.gettempdir()).is_relative_to(parent) else None))
    try:
        _mount("tmpfs", copy, 0, b"tmpfs", b"mode=755")
        _mount("none", copy, _UNBINDABLE)
        for entry in entries:
            _repeat(entry, copy / entry.name)
        (copy / path.relative_to(parent)).mkdir(parents=True)
        _mount(folder, copy / path.relative_to(parent), _BIND | _RECURSIVE)
        # What was written there would be lost without a word.
        _mount("none", copy, _AGAIN | _READ_ONLY)
        _mount("none", copy, _SLAVE)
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
        (copy.mkdir if entry.is_dir() else copy.touch)()
        _mount(entry, copy, _BIND | _RECURSIVE)


def _mount(source: Path | str, target: Path, flags: int, kind: bytes | None = None, data: bytes | None = None) -> None:
    _check(_libc.mount(os.fsencode(source), bytes(target), kind, ctypes.c_ulong(flags), data))


def _check(result: int) -> None:
    if result:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
