"""Run `cvmfs_server`, and know what its answers mean."""

import contextlib
import os
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from archstack.errors import ArchstackError

ALREADY_OPEN, LEASE_BUSY = 17, 16
# The shell holds our lock, as its input. cvmfs_server must not: the mount daemon that it starts would keep it for good.
_HOLDING_THE_LOCK = "{{ {script}; }} </dev/null; exit $?"


@dataclass(frozen=True)
class Answer:
    command: str  # such as "transaction software.example.org"
    status: int
    output: str

    @property
    def is_publishing(self) -> bool:
        """Return whether it failed only because another publisher is in the middle of `publish`."""
        return self.status != 0 and "is currently publishing" in self.output

    @property
    def has_lost_transaction(self) -> bool:
        """Return whether the repository was unmounted during a transaction, which only `abort` clears."""
        return self.status != 0 and "cannot be repaired" in self.output

    def check(self) -> str:
        """Return the output, or raise the failure with its remedy."""
        if self.status == 0:
            return self.output
        name, remedy = self.command.rpartition(" ")[2], ""
        if self.has_lost_transaction:
            remedy = f" That transaction is not this user's. Its owner can drop it with `cvmfs_server abort {name}`."
        elif "whitelist" in self.output and "expired" in self.output:
            remedy = f" Run `cvmfs_server resign {name}`."
        raise ArchstackError(f"`cvmfs_server {self.command}` failed: {self.output.strip()}{remedy}")


def call(command: str, script: str, arguments: list[str], lock: IO[str]) -> Answer:
    """Run a shell script that calls the server. It is never cut short, since that can break the mount."""
    words = ["/bin/sh", "-c", _HOLDING_THE_LOCK.format(script=script), "sh", *arguments]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        # The server refuses to run from inside the repository.
        process = subprocess.Popen(words, cwd="/", start_new_session=True, stdin=lock, stdout=output, stderr=output)
        try:
            process.wait()
        finally:
            process.wait()
        output.seek(0)
        return Answer(command, process.returncode, output.read())


def processes_in(mount: Path, writing: bool) -> list[str]:
    """Name the processes that have a file under the mount open for writing; or else those that use it in any way.

    The server compares paths as text, so for it a build in an overlay of the same path counts too.
    """
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if any(_leads_into(link, mount, writing) for link in _links_of(process, writing)):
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
