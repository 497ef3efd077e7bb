"""Publish to a CernVM-FS repository, in one transaction."""

import contextlib
import shutil
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from archstack.errors import ArchstackError, InputError, explained
from archstack.plumbing.files import write_atomically
from archstack.publishing import cvmfs_files
from archstack.publishing.cvmfs_host import SPOOL_VARIABLE, Mounts
from archstack.publishing.cvmfs_transaction import Turn
from archstack.publishing.destination import Destination, Outcome, unpack
from archstack.publishing.revision import Revision, write_state
from archstack.publishing.tarballs import Tarball
from archstack.stack.layout import Place, Stack

KEPT_TAGS = 100


@dataclass
class CvmfsRepository(Destination):
    mounts: Mounts

    def __post_init__(self) -> None:
        name = self.mounts.name
        if not (shutil.which("cvmfs_server") and self.mounts.writable.is_dir()):
            raise InputError(f"This is no publisher of {name}: it needs cvmfs_server, and {self.mounts.writable}.")
        if not self.mounts.committed.is_dir():
            raise InputError(
                f"{self.mounts.committed} is missing, which shows what {name} has published. "
                f"Set {SPOOL_VARIABLE} to the folder that holds the repository's spool folder."
            )

    @property
    def published(self) -> Revision:
        return Revision(self.mounts.committed)

    @property
    def root_for_builds(self) -> Path:
        return self.mounts.writable

    @property
    def _next(self) -> Revision:
        """Return the revision that the open transaction makes."""
        return Revision(self.mounts.writable)

    def refresh(self) -> None:
        with self._turn():
            pass

    def publish(
        self, tarballs: list[Tarball], accepted: Collection[str] = (), removed: Collection[Place] = ()
    ) -> Outcome:
        with self._turn() as turn, tempfile.TemporaryDirectory() as scratch:
            head = self.published.head
            if not (changes := self.plan(tarballs, accepted, removed)):
                return Outcome(self.published.head["number"], [])
            # Every file's hash is checked before a transaction is opened.
            unpack(tarballs, [change.after for change in changes if change.after], Path(scratch))
            with turn.transaction(self._next_number) as tag:
                # Another publisher's turn may have come first.
                if self.published.head != head:
                    if not (changes := self.plan(tarballs, accepted, removed)):
                        return Outcome(self.published.head["number"], [])
                    builds = filter(None, (change.after for change in changes))
                    unpack(
                        tarballs, [each for each in builds if not Path(scratch, each.digest).exists()], Path(scratch)
                    )
                self.apply(self._next, changes, lambda build: Path(scratch, build.digest), shutil.move)
                cvmfs_files.write_into(Stack(self._next.root))
                # A gateway keeps only the first word of the message.
                return Outcome(self._commit(turn, tag, f"{len(changes)}-changes-by-archstack", has_index=True), changes)

    def publish_promotion(self, version: str) -> None:
        with self._turn() as turn, turn.transaction(self._next_number) as tag:
            self._next.name_latest(version)
            self._commit(turn, tag, f"{version}-promoted-by-archstack", self.published.has_index)

    def roll_back(self, number: int | None, dry_run: bool, accepted: Collection[str] = ()) -> Outcome:
        """Go back to a revision. CernVM-FS drops the later revisions, whoever published them."""
        name = self.mounts.name
        with self._turn() as turn:
            if turn.server.has_gateway:
                raise InputError(
                    f"This host publishes {name} through a gateway, which has no rollback. Run this on the "
                    "Stratum 0 with its gateway stopped, or build the earlier recipes again and publish them."
                )
            head, unfinished = self.published.head, turn.state_file("rollback")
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
                raise InputError(f"{name} cannot go back to revision {number}. {kept}")
            if dry_run or number == head["number"]:
                self.say(f"Revision {number} is the tag {tags[str(number)]}.")
            else:
                write_atomically(unfinished, tags[str(number)])
                turn.roll_back_to(tags[str(number)])
                self.warn_of_old_breaches(self.published)
            if not dry_run:
                unfinished.unlink(missing_ok=True)
            return Outcome(self.published.head["number"], [])

    @contextlib.contextmanager
    def _turn(self) -> Iterator[Turn]:
        turn = Turn(self.mounts, self.wait_seconds, self.say)
        try:
            with turn.taken():
                yield turn
        except OSError as error:
            raise ArchstackError(f"{explained(error)} Nothing was published.") from error

    def _next_number(self) -> int:
        return int(self.published.head["number"]) + 1

    def _commit(self, turn: Turn, tag: str, message: str, has_index: bool) -> int:
        """Publish the open transaction as the next revision, and return its number."""
        number = self._next_number()
        tags = dict([*self.published.head.get("tags", {}).items(), (str(number), tag)][-KEPT_TAGS:])
        write_state(self._next.head_file, number=number, prefix=self.prefix, tags=tags, has_index=has_index)
        turn.publish(tag, message)
        turn.state_file("rollback").unlink(missing_ok=True)
        return number
