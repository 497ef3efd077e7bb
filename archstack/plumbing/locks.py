"""The one kind of lock: a POSIX lock on a byte of a file.

It binds all nodes on GPFS, Lustre and NFS, where `flock` may bind only one. The kernel drops it when its process ends,
and refuses a wait that would deadlock. But it also drops all of a process's locks on a file when the process closes
any descriptor of that file. So all locks of a process share one descriptor, and no other code may open a lock file.
"""

import contextlib
import errno
import fcntl
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from archstack.errors import ArchstackError

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
# The options with which Lustre and NFS grant a lock without asking the other nodes.
_ONE_NODE_OPTIONS = ("localflock", "nolock", "local_lock=all", "local_lock=posix")
REMEDY = "Ask for it to be mounted with locks (Lustre: `flock`; NFS: `lock,local_lock=none`), or use another one."
_SECONDS_BETWEEN_TRIES = 0.05
# Above those that a shell uses for itself.
_DESCRIPTOR_OF_CHILD = 200


class Busy(ArchstackError):
    """Someone else holds the lock."""


class Deadlock(ArchstackError):
    """Whoever holds the lock is waiting for this process."""


class NoLocks(ArchstackError):
    """The file system has no locks."""


@dataclass
class _OpenFile:
    descriptor: int
    locks: dict[int, list["Lock"]] = field(default_factory=dict)  # by byte: those that are held, or waited for


_open_files: dict[Path, _OpenFile] = {}
_changes = threading.Condition()


class Lock:
    """Keeps out other processes and other threads. One thread may hold the same byte several times."""

    def __init__(self, path: Path, is_shared: bool = False, byte: int = 0) -> None:
        self._path, self._is_shared, self._byte = Path(os.path.realpath(path)), is_shared, byte
        self._thread: int | None = None

    def acquire(self, seconds: float | None = None, on_wait: Callable[[], object] | None = None) -> None:
        """Take the lock, or raise Busy after so many seconds. `on_wait` is called once, if there is a wait."""
        if self._take(wait=False):
            return
        if on_wait and seconds != 0:
            on_wait()
        if seconds is None:
            self._take(wait=True)
            return
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_TRIES)
            if self._take(wait=False):
                return
        raise Busy(f"Another command holds {self._path}. Try again when it has ended.")

    def release(self) -> None:
        """Let go of the lock, if it is held."""
        with _changes:
            if self not in self._on_this_byte():
                return
            descriptor = _open_files[self._path].descriptor
            others = [lock for lock in self._on_this_byte() if lock is not self]
            fcntl.lockf(descriptor, _mode_for(others), 1, self._byte)
            self._forget()

    def _take(self, wait: bool) -> bool:
        with _changes:
            while self._is_kept_out_by_a_thread():
                if not wait:
                    return False
                _changes.wait()
            if self._path not in _open_files:
                _open_files[self._path] = _OpenFile(_open(self._path, self._is_shared))
            file, self._thread = _open_files[self._path], threading.get_ident()
            file.locks.setdefault(self._byte, []).append(self)
            mode = _mode_for(self._on_this_byte())
        is_held = False
        try:
            is_held = _ask_kernel(self._path, file.descriptor, mode, self._byte, wait)
        finally:
            if not is_held:
                self._forget()
        return is_held

    def _on_this_byte(self) -> list["Lock"]:
        if self._path not in _open_files:
            return []
        return _open_files[self._path].locks.get(self._byte, [])

    def _is_kept_out_by_a_thread(self) -> bool:
        """Return whether another thread is in the way. To the kernel, all threads are one holder."""
        others = (lock for lock in self._on_this_byte() if lock._thread != threading.get_ident())
        return any(not (lock._is_shared and self._is_shared) for lock in others)

    def _forget(self) -> None:
        with _changes:
            file = _open_files[self._path]
            file.locks[self._byte].remove(self)
            if not file.locks[self._byte]:
                del file.locks[self._byte]
            if not file.locks:
                os.close(_open_files.pop(self._path).descriptor)
            _changes.notify_all()


@contextlib.contextmanager
def holding(path: Path, seconds: float | None = None, is_shared: bool = False) -> Iterator[None]:
    """Hold the lock of a file, which is made if need be. Raise Busy if it cannot be had in so many seconds."""
    lock = Lock(path, is_shared)
    lock.acquire(seconds)
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    """Return whether another process or thread has the file's lock for itself."""
    try:
        with holding(path, seconds=0, is_shared=True):
            return False
    except Busy:
        return True


def start_holding(path: Path, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a command that holds the file's lock until it ends, even if this process ends first.

    The file then holds its process id. Its children do not inherit the lock. Raise Busy if another has it.
    """

    def take_lock() -> None:
        descriptor = _open(path, is_shared=False)
        os.dup2(descriptor, _DESCRIPTOR_OF_CHILD)
        os.close(descriptor)
        # Waits out a process that only looks whether the lock is held.
        fcntl.lockf(_DESCRIPTOR_OF_CHILD, fcntl.LOCK_EX, 1)
        os.pwrite(_DESCRIPTOR_OF_CHILD, f"{os.getpid():<20}".encode(), 0)

    if is_held(path):
        raise Busy(f"Another command holds {path}. Try again when it has ended.")
    return subprocess.Popen(command, preexec_fn=take_lock, close_fds=False, **options)


def option_that_binds_one_node(folder: Path, mounts: Path = Path("/proc/self/mounts")) -> str | None:
    """Return the option of the folder's network file system, if it has one, under which nodes see no others' locks."""
    real, nearest, options = folder.resolve(), Path("/"), []
    for line in mounts.read_text(errors="surrogateescape").splitlines():
        _, place, _, listed, *_ = line.split(" ")
        mount_point = Path(place.replace("\\040", " "))
        if real.is_relative_to(mount_point) and mount_point.is_relative_to(nearest):
            nearest, options = mount_point, listed.split(",")
    return next((option for option in options if option in _ONE_NODE_OPTIONS), None)


def _open(path: Path, is_shared: bool) -> int:
    # Whoever may only read the file can still keep it from changing.
    if is_shared and path.exists() and not os.access(path, os.W_OK):
        return os.open(path, os.O_RDONLY)
    path.parent.mkdir(parents=True, exist_ok=True)
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)


def _mode_for(locks: list[Lock]) -> int:
    if not locks:
        return fcntl.LOCK_UN
    if all(lock._is_shared for lock in locks):
        return fcntl.LOCK_SH
    return fcntl.LOCK_EX


def _ask_kernel(path: Path, descriptor: int, mode: int, byte: int, wait: bool) -> bool:
    if not wait:
        mode |= fcntl.LOCK_NB
    try:
        fcntl.lockf(descriptor, mode, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        if error.errno == errno.EDEADLK:
            message = f"Another command holds {path} and is waiting for this one. Run this again when it is done."
            raise Deadlock(message) from error
        if error.errno in _NO_LOCKS:
            raise NoLocks(
                f"The file system of {path.parent} has no file locks ({error.strerror}), "
                f"without which two commands could damage each other's work. {REMEDY}"
            ) from error
        raise
    return True


def _forget_all() -> None:
    """A child inherits no lock."""
    global _changes
    _changes = threading.Condition()
    _open_files.clear()


os.register_at_fork(after_in_child=_forget_all)
