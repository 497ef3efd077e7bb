"""Publish to a CernVM-FS repository, in one transaction."""

import contextlib
import fcntl
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from archstack.errors import ArchstackError, InputError, explained
from archstack.plumbing.files import write_atomically
from archstack.publishing import cvmfs_files, cvmfs_server
from archstack.publishing.cvmfs_server import ALREADY_OPEN, LEASE_BUSY, Answer, processes_in
from archstack.publishing.destination import Destination, Outcome, unpack
from archstack.publishing.revision import Revision, write_state
from archstack.publishing.tarballs import Tarball
from archstack.stack.layout import Place, Stack

MOUNT_VARIABLE = "ARCHSTACK_CVMFS_MOUNT"
SPOOL_VARIABLE = "ARCHSTACK_CVMFS_SPOOL"
KEPT_TAGS = 100
# In the repository, it names the tag of the transaction that is open, or else of the last one.
MARKER = ".archstack-transaction"
# Each script outlives our process, so that the file of our intent exists exactly while our transaction is open.
_OPEN_AND_MARK = (
    'cvmfs_server transaction "$1" || exit; { echo "$2" >"$4" && echo "$2" >"$3"; } '
    '|| { cvmfs_server abort -f "$1"; rm -f "$4"; exit 1; }'
)
_PUBLISH = 'cvmfs_server publish -a "$2" -m "$3" -f "$1" && rm -f "$4"'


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

    def refresh(self) -> None:
        with self._exclusive():
            pass

    def publish(
        self, tarballs: list[Tarball], accepted: Collection[str] = (), removed: Collection[Place] = ()
    ) -> Outcome:
        with self._exclusive(), tempfile.TemporaryDirectory() as scratch:
            if not (changes := self.plan(tarballs, accepted, removed)):
                return Outcome(self.published.head["number"], [])
            head = self.published.head
            # Every file's hash is checked before a transaction is opened.
            unpack(tarballs, [change.after for change in changes if change.after], Path(scratch))
            with self._transaction() as tag:
                # Another publisher's turn may have come first.
                if self.published.head != head:
                    if not (changes := self.plan(tarballs, accepted, removed)):
                        return Outcome(self.published.head["number"], [])
                    builds = filter(None, (change.after for change in changes))
                    unpack(
                        tarballs, [each for each in builds if not Path(scratch, each.digest).exists()], Path(scratch)
                    )
                self.apply(self.published, changes, lambda build: Path(scratch, build.digest), shutil.move)
                cvmfs_files.write_into(Stack(self.published.root))
                # A gateway keeps only the first word of the message.
                return Outcome(self._commit(tag, f"{len(changes)}-changes-by-archstack", has_index=True), changes)

    def publish_promotion(self, version: str) -> None:
        with self._exclusive(), self._transaction() as tag:
            self.published.name_latest(version)
            self._commit(tag, f"{version}-promoted-by-archstack", self.published.has_index)

    def roll_back(self, number: int | None, dry_run: bool, accepted: Collection[str] = ()) -> Outcome:
        """Go back to a revision. CernVM-FS drops the later revisions, whoever published them."""
        with self._exclusive():
            if re.search(
                rf"^{re.escape(self.name)} \(\S+ / gw\b", self._call("cvmfs_server list").output, re.MULTILINE
            ):
                raise InputError(
                    f"This host publishes {self.name} through a gateway, which has no rollback. Run this on the "
                    "Stratum 0 with its gateway stopped, or build the earlier recipes again and publish them."
                )
            head, unfinished = self.published.head, self._state_file("rollback")
            tags = head.get("tags", {})
            if number is None and unfinished.exists() and unfinished.read_text() == tags.get(str(head["number"])):
                self.say("The last rollback was cut off after it had taken effect, so this one goes no further back.")
                number = head["number"]
            if number is None:
                number = head["number"] - 1
            if str(number) not in tags:
                kept = "Nothing is published."
                if tags:
                    kept = f"It has revisions {next(iter(tags))} to {head['number']}."
                raise InputError(f"{self.name} cannot go back to revision {number}. {kept}")
            if dry_run or number == head["number"]:
                self.say(f"Revision {number} is the tag {tags[str(number)]}.")
            else:
                write_atomically(unfinished, tags[str(number)])
                self._wait_for_writers()
                self._run("rollback", "-t", tags[str(number)], "-f")
                self.warn_of_old_breaches(self.published)
            if not dry_run:
                unfinished.unlink(missing_ok=True)
            return Outcome(self.published.head["number"], [])

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Take this user's turn, with the mount at the latest revision and nothing left of a killed publisher."""
        try:
            self._intent.parent.mkdir(parents=True, exist_ok=True)
            with self._state_file("lock").open("a") as self._lock:
                # A cvmfs_server that outlives a killed publisher is waited for too.
                for _ in self._attempts(lambda: "Another publisher on this host is at work"):
                    with contextlib.suppress(BlockingIOError):
                        fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                self._abort_what_a_kill_left()
                # This also mounts the repository, and brings a gateway's publisher up to date.
                self._run("tag", "-l", "-x")
                if not self._is_mounted:
                    with self._transaction():
                        pass
                yield
        except OSError as error:
            raise ArchstackError(f"{explained(error)} Nothing was published.") from error

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[str]:
        """Open a transaction, and yield its tag. Unless `_commit` has published it, it is aborted."""
        self._wait_for_writers()
        files = [str(self.published.root / MARKER), str(self._intent)]
        try:
            for _ in self._attempts(lambda: f"Someone else has a transaction open on {self.name}"):
                tag = f"archstack-{self.published.head['number'] + 1}-{secrets.token_hex(4)}"
                answer = self._call(_OPEN_AND_MARK, self.name, tag, *files, command="transaction")
                if answer.status not in (ALREADY_OPEN, LEASE_BUSY) and not answer.is_publishing:
                    break
            answer.check()
            yield tag
        finally:
            if self._intent.exists():
                self._abort()

    def _commit(self, tag: str, message: str, has_index: bool) -> int:
        """Publish the open transaction as the next revision, and return its number."""
        head = self.published.head
        number = head["number"] + 1
        tags = dict([*head.get("tags", {}).items(), (str(number), tag)][-KEPT_TAGS:])
        write_state(self.published.head_file, number=number, prefix=self.prefix, tags=tags, has_index=has_index)
        is_inside = Path.cwd().is_relative_to(self.published.root)
        with contextlib.chdir("/") if is_inside else contextlib.nullcontext():
            if users := processes_in(self.published.root, writing=False):
                self.say(
                    f"note: these processes are inside {self.published.root}: {', '.join(users)}. "
                    "CernVM-FS waits a minute for them to leave, and then remounts the repository under them."
                )
            while True:
                answer = self._call(_PUBLISH, self.name, tag, message, str(self._intent), command="publish")
                if not (answer.status and "writable file descriptors" in answer.output and self._wait_for_writers()):
                    break
        if answer.status:
            # A failed publish leaves its transaction open, even if it has committed the revision.
            self._abort()
            if tag not in self._run("tag", "-l", "-x").split():
                answer.check()
            self.say(f"note: the revision is published, although cvmfs_server then failed: {answer.output.strip()}")
        else:
            # Through a gateway, the mount stays at the old revision until this.
            self._server("tag", "-l", "-x")
        self._state_file("rollback").unlink(missing_ok=True)
        return int(number)

    def _abort_what_a_kill_left(self) -> None:
        """Abort the open transaction if it is ours. An administrator may have aborted ours, and opened their own."""
        if not self._intent.exists():
            return
        tag, listing = self._intent.read_text().strip(), self._server("tag", "-l", "-x")
        # The changes of the open transaction lie here, whether the repository is mounted or not.
        changes = Path(os.environ.get(SPOOL_VARIABLE) or "/var/spool/cvmfs", self.name, "scratch", "current")
        if self._is_mounted:
            # The marker stays once it is published, and then its tag exists.
            is_ours = _is_marked(self.published.root, tag) and tag not in listing.output.split()
        else:
            is_ours = not changes.is_dir()
        if is_ours or _is_marked(changes, tag):
            self._abort()
        self._intent.unlink(missing_ok=True)

    def _abort(self) -> None:
        answer = self._server("abort", "-f")
        if "not in a transaction" not in answer.output:
            answer.check()
        self._intent.unlink()

    def _wait_for_writers(self) -> bool:
        """Wait until the server would find no file open for writing. Return whether there was one."""
        writers: list[str] = []

        def obstacle() -> str:
            return (
                f"CernVM-FS cannot publish while these processes write under {self.published.root}, "
                f"as a build in an overlay on this host does: {', '.join(writers)}"
            )

        had_writers = False
        for _ in self._attempts(obstacle):
            if not (writers := processes_in(self.published.root, writing=True)):
                break
            had_writers = True
        return had_writers

    def _attempts(self, obstacle: Callable[[], str]) -> Iterator[None]:
        deadline = time.monotonic() + self.wait_seconds
        yield
        self.say(f"{obstacle()}. Waiting...")
        while time.monotonic() < deadline:
            time.sleep(min(2, self.wait_seconds / 100))
            yield
        raise ArchstackError(f"{obstacle()}. Try again, or raise --wait.")

    @property
    def _is_mounted(self) -> bool:
        return any(self.published.root.iterdir())

    @property
    def _intent(self) -> Path:
        return self._state_file("tag")

    def _state_file(self, kind: str) -> Path:
        return Path(
            os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "archstack", f"{self.name}.{kind}"
        )

    def _run(self, *arguments: str) -> str:
        return self._server(*arguments).check()

    def _server(self, *arguments: str) -> Answer:
        for _ in self._attempts(lambda: f"Someone else is publishing to {self.name}"):
            answer = self._call('cvmfs_server "$@"', *arguments, self.name, command=arguments[0])
            if not answer.is_publishing:
                break
        return answer

    def _call(self, script: str, *arguments: str, command: str = "") -> Answer:
        return cvmfs_server.call(f"{command} {self.name}", script, list(arguments), self._lock)


def _is_marked(folder: Path, tag: str) -> bool:
    return os.access(folder / MARKER, os.R_OK) and (folder / MARKER).read_text().strip() == tag
