"""What a publisher's host has of a CernVM-FS repository, and who is using that."""

import contextlib
import os
import re
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from archstack.errors import InputError
from archstack.plumbing.locks import Lock

MOUNT_VARIABLE = "ARCHSTACK_CVMFS_MOUNT"
SPOOL_VARIABLE = "ARCHSTACK_CVMFS_SPOOL"


@dataclass(frozen=True)
class Mounts:
    name: str

    @classmethod
    def of(cls, repository: str) -> "Mounts":
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", repository):
            raise InputError(f"{repository!r} is no repository. Write it as in cvmfs:software.example.org.")
        return cls(repository)

    @property
    def writable(self) -> Path:
        """Return the mount that also shows any open transaction."""
        return Path(os.environ.get(MOUNT_VARIABLE) or "/cvmfs", self.name)

    @property
    def spool(self) -> Path:
        return Path(os.environ.get(SPOOL_VARIABLE) or "/var/spool/cvmfs", self.name)

    @property
    def committed(self) -> Path:
        """Return the mount that shows only what is published."""
        return self.spool / "rdonly"

    @property
    def changes(self) -> Path:
        """Return the folder with the changes of the open transaction, which outlasts a reboot."""
        return self.spool / "scratch" / "current"

    @property
    def transaction_flag(self) -> Path:
        return self.spool / "in_transaction.lock"

    @property
    def overlay_lock(self) -> Path:
        """Return the file that each overlay holds shared, and a publisher for itself while the server remounts."""
        return self.spool / "archstack-overlays.lock"

    @property
    def are_mounted(self) -> bool:
        return any(self.writable.iterdir()) and any(self.committed.iterdir())

    def overlays(self) -> list[str]:
        """Name the processes that have an overlay on the repository, as far as this user can see them."""
        # A mount does not always name what lies under it, so one at the repository's path counts too.
        places = "|".join(re.escape(str(each)) for each in (self.writable, self.committed, Path("/cvmfs", self.name)))
        on_repository = re.compile(rf"({places})(?![\w./-])")

        def devices_of(process: Path) -> set[str]:
            mounts = (process / "mountinfo").read_text(errors="replace").splitlines()
            return {line.split()[2] for line in mounts if " - overlay " in line and on_repository.search(line)}

        # The writable mount is itself an overlay.
        servers = devices_of(Path("/proc/self"))
        return _processes(lambda process: bool(devices_of(process) - servers))


@contextlib.contextmanager
def under_overlay(published: Path, on_wait: Callable[[], object]) -> Iterator[Path | None]:
    """On the publisher of that path, keep publications waiting, and yield the committed state. Elsewhere, None."""
    mounts = Mounts(published.name)
    if published != mounts.writable or not os.access(mounts.committed, os.R_OK):
        yield None
        return
    lock = Lock(mounts.overlay_lock, is_shared=True)
    # Until a publisher has made the file, other users cannot.
    with contextlib.suppress(PermissionError):
        lock.acquire(on_wait=on_wait)
    try:
        yield mounts.committed
    finally:
        lock.release()


def processes_in(mount: Path, writing: bool) -> list[str]:
    """Name the processes that have a file under the mount open for writing; or else those that use it in any way.

    The server compares paths as text, so for it a build in an overlay of the same path counts too.
    """
    return _processes(lambda process: any(_leads_into(link, mount, writing) for link in _links_of(process, writing)))


def _processes(is_wanted: Callable[[Path], bool]) -> list[str]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if process.name != str(os.getpid()) and is_wanted(process):
                found.append(f"{process.name} ({(process / 'comm').read_text().strip()})")
    return found


def _links_of(process: Path, writing: bool) -> Iterator[Path]:
    if not writing:
        yield process / "cwd"
    yield from (process / "fd").iterdir()


def _leads_into(link: Path, mount: Path, writing: bool) -> bool:
    try:
        return link.readlink().is_relative_to(mount) and (not writing or bool(os.lstat(link).st_mode & stat.S_IWUSR))
    except OSError:
        return False
