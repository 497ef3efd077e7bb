"""Publish to a CernVM-FS repository, in one transaction."""

import contextlib
import fcntl
import os
import re
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from archstack.errors import ArchstackError, InputError
from archstack.plumbing.files import write_atomically
from archstack.publishing import cvmfs_files
from archstack.publishing.changes import plan
from archstack.publishing.destination import Destination, Outcome, unpack
from archstack.publishing.revision import Revision, write_state
from archstack.publishing.tarballs import Tarball
from archstack.stack.layout import Stack

MOUNT_VARIABLE = "ARCHSTACK_CVMFS_MOUNT"
ALREADY_OPEN, LEASE_BUSY = 17, 16
KEPT_TAGS = 100
# In the repository, it names the tag of the transaction that is open, or else of the last one.
MARKER = ".archstack-transaction"
# One process does both, and outlives ours, so that no kill can leave a transaction of ours unmarked.
_OPEN_AND_MARK = 'cvmfs_server transaction "$1" || exit; echo "$2" >"$3" || { cvmfs_server abort -f "$1"; exit 1; }'
# The shell holds our lock, as its input. cvmfs_server must not: the mount daemon that it starts would keep it for good.
_HOLDING_THE_LOCK = "{{ {script}; }} </dev/null; exit $?"


def mount_of(repository: str) -> Path:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", repository):
        raise InputError(f"{repository!r} is no repository. Write it as in cvmfs:software.example.org.")
    return Path(os.environ.get(MOUNT_VARIABLE) or "/cvmfs", repository)


@dataclass
class CvmfsRepository(Destination):
    name: str
    _lock: IO[str] = field(init=False)

    def __post_init__(self) -> None:
        if not (shutil.which("cvmfs_server") and self.published.root.is_dir()):
            raise InputError(f"This is no publisher of {self.name}: it needs cvmfs_server, and {self.published.root}.")

    @property
    def published(self) -> Revision:
        return Revision(mount_of(self.name))

    def publish(self, tarballs: list[Tarball]) -> Outcome:
        with self._exclusive(), tempfile.TemporaryDirectory() as scratch:
            self._abort_if_ours()
            head = self.published.head
            if not (changes := plan(tarballs, self.published, self.prefix)):
                return Outcome(head["number"], [])
            # Every file's hash is checked before a transaction is opened.
            unpack(tarballs, [change.after for change in changes if change.after], Path(scratch))
            with self._transaction(head, f"{len(changes)} changes by archstack"):
                self.apply(self.published, changes, lambda build: Path(scratch, build.digest), shutil.move)
                cvmfs_files.write_into(Stack(self.published.root))
            return Outcome(head["number"] + 1, changes)

    def publish_promotion(self, version: str) -> None:
        with self._exclusive():
            self._abort_if_ours()
            with self._transaction(self.published.head, f"{version} promoted by archstack"):
                self.published.name_latest(version)

    @contextlib.contextmanager
    def _transaction(self, head: dict[str, Any], message: str) -> Iterator[None]:
        """Publish what is written meanwhile as the revision after `head`, or abort."""
        tag = f"archstack-{head['number'] + 1}-{secrets.token_hex(4)}"
        try:
            self._open(tag)
            if self.published.head != head:
                raise ArchstackError(f"Another publisher has just changed {self.name}. Run this again.")
            yield
            tags = dict([*head.get("tags", {}).items(), (str(head["number"] + 1), tag)][-KEPT_TAGS:])
            write_state(self.published.head_file, number=head["number"] + 1, prefix=self.prefix, tags=tags)
            self._run("publish", "-a", tag, "-m", message, "-f")
        finally:
            # A failed publish leaves its transaction open.
            self._abort_if_ours()

    def roll_back(self, number: int | None, dry_run: bool) -> Outcome:
        """Go back to a revision. CernVM-FS drops the later revisions, whoever published them."""
        with contextlib.nullcontext() if dry_run else self._exclusive():
            if not dry_run:
                self._abort_if_ours()
            head = self.published.head
            number, tags = head["number"] - 1 if number is None else number, head.get("tags", {})
            if str(number) not in tags:
                kept = f"It has revisions {next(iter(tags))} to {head['number']}." if tags else "Nothing is published."
                raise InputError(f"{self.name} cannot go back to revision {number}. {kept}")
            if dry_run or number == head["number"]:
                self.say(f"Revision {number} is the tag {tags[str(number)]}.")
            else:
                self._run("rollback", "-t", tags[str(number)], "-f")
            return Outcome(self.published.head["number"], [])

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        """A cvmfs_server that outlives a killed publisher is waited for too."""
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "archstack")
        try:
            state.mkdir(parents=True, exist_ok=True)
            self._intent = state / f"{self.name}.tag"
            with (state / f"{self.name}.lock").open("a") as self._lock:
                for _ in self._attempts("Another publisher on this host is at work"):
                    with contextlib.suppress(BlockingIOError):
                        fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                yield
        except OSError as error:
            raise ArchstackError(
                f"Cannot write {error.filename or 'a file'}: {error.strerror}. Nothing was published."
            ) from error

    def _attempts(self, obstacle: str) -> Iterator[None]:
        deadline = time.monotonic() + self.wait_seconds
        yield
        self.say(f"{obstacle}. Waiting...")
        while time.monotonic() < deadline:
            time.sleep(min(2, self.wait_seconds / 100))
            yield
        raise ArchstackError(f"{obstacle}. Try again, or raise --wait.")

    def _open(self, tag: str) -> None:
        write_atomically(self._intent, tag)
        for _ in self._attempts(f"Someone else has a transaction open on {self.name}"):
            result = self._call(_OPEN_AND_MARK, self.name, tag, str(self.published.root / MARKER))
            if result.returncode not in (ALREADY_OPEN, LEASE_BUSY):
                break
        if result.returncode:
            raise ArchstackError(f"`cvmfs_server transaction {self.name}` failed: {result.stdout.strip()}")

    def _abort_if_ours(self) -> None:
        """The repository shows our last tag while our transaction is open, and again once that has been published."""
        if not self._intent.exists():
            return
        tag, marker = self._intent.read_text(), self.published.root / MARKER
        if marker.exists() and marker.read_text().strip() == tag and tag not in self._run("tag", "-l", "-x").split():
            self._run("abort", "-f")
        self._intent.unlink()

    def _run(self, *arguments: str) -> str:
        result = self._call('cvmfs_server "$@"', *arguments, self.name)
        if result.returncode:
            raise ArchstackError(f"`cvmfs_server {arguments[0]} {self.name}` failed: {result.stdout.strip()}")
        return result.stdout

    def _call(self, script: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Not from inside the repository, where it refuses. It is never cut short: that can break the mount."""
        command = ["/bin/sh", "-c", _HOLDING_THE_LOCK.format(script=script), "sh", *arguments]
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            process = subprocess.Popen(
                command, cwd="/", start_new_session=True, stdin=self._lock, stdout=output, stderr=output
            )
            try:
                process.wait()
            finally:
                process.wait()
            output.seek(0)
            return subprocess.CompletedProcess(command, process.returncode, output.read())
