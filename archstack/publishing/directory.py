"""Publish to a directory, where one symbolic link switches everything.

There are two sides, each a whole stack of hard links into a store. A change is made on the spare side, the link is
turned to it, and the other side catches up. So the cost is that of the change, and not that of the stack.
"""

import contextlib
import ctypes
import errno
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from archstack.errors import ArchstackError, InputError, explained
from archstack.plumbing.files import copy_atomically, remove_tree, symlink_atomically
from archstack.plumbing.locks import Busy, holding
from archstack.publishing import caches
from archstack.publishing.changes import Change, closed_changes, plan
from archstack.publishing.destination import Destination, Outcome, builds_in, unpack
from archstack.publishing.manifest import Build
from archstack.publishing.revision import STATE, Revision, read_state, write_state
from archstack.publishing.tarballs import Tarball
from archstack.stack.layout import INIT, Place, Stack

KEPT_REVISIONS = 20


def live_root(path: Path) -> Path:
    """The real root of a stack that was published to this directory, or that lies in it."""
    if (path / STATE / "current").is_symlink():
        return (path / STATE / "current").resolve()
    return path


@dataclass
class Directory(Destination):
    path: Path

    def admit(self, tarballs: list[Tarball]) -> None:
        """A directory lies within the site, and has groups, so it takes every tarball."""

    @property
    def published(self) -> Revision:
        return Revision(self._state / "current")

    def publish(
        self, tarballs: list[Tarball], accepted: Collection[str] = (), removed: Collection[Place] = ()
    ) -> Outcome:
        # What is refused leaves no trace, not even the directory.
        if not self._state.exists():
            plan(tarballs, self.published, self.prefix, accepted, removed=removed)
        with self._exclusive():
            changes = self.plan(tarballs, accepted, removed)
            if changes:
                self._begin(changes)
                new = [each.after for each in changes if each.after and not self._stored(each.after).exists()]
                unpack(tarballs, new, self._incoming)
                for build in new:
                    (self._incoming / build.digest).replace(self._stored(build))
                self._commit(changes)
            return Outcome(self.published.head["number"], changes)

    def roll_back(self, number: int | None, dry_run: bool, accepted: Collection[str] = ()) -> Outcome:
        """Go back to a revision by publishing a new one, so that this can be undone too."""
        if dry_run or not self.published.head["number"]:
            return Outcome(self.published.head["number"], *self._changes_back_to(self._aim(number), accepted))
        with self._exclusive():
            number = self._aim(number)
            changes, version = self._changes_back_to(number, accepted)
            # Even with no change, or the next rollback would aim at the same revision.
            if number != self.published.head["number"]:
                self._begin(changes)
                self._commit(changes, version, restores=self._first_with_state_of(number))
            current = self.published.head["number"]
        # The very last step, so that the same command after any interruption knows that this one took effect.
        self._unfinished_rollback(current).unlink(missing_ok=True)
        return Outcome(current, changes, version)

    def publish_promotion(self, version: str) -> None:
        with self._exclusive():
            self._begin([])
            self._commit([], version)

    def builds_before(self, oldest: int) -> dict[Path, Build]:
        """Map the folder of each stored build to it, if only revisions before that one have it."""
        changes = [each for step in range(self._oldest_revision + 1, oldest + 1) for each in self._history(step)]
        unused = self._unused(changes, range(oldest + 1, self.published.head["number"] + 1) if changes else ())
        return {self._stored(build): build for build in unused if self._stored(build).exists()}

    def drop_revisions_before(self, oldest: int) -> None:
        with self._exclusive():
            builds = self.builds_before(oldest).values()
            # The history goes first, so that no revision is offered whose builds are gone.
            for step in range(self._oldest_revision + 1, oldest + 1):
                self._history_file(step).unlink()
            self._drop(builds)

    @property
    def _oldest_revision(self) -> int:
        """Return the revision furthest back to which the history still leads."""
        current: int = self.published.head["number"]
        number = current
        while number > max(1, current - KEPT_REVISIONS) and self._history_file(number).exists():
            number -= 1
        return number or 1

    def _first_with_state_of(self, number: int) -> int:
        """Return the revision that a rollback brought back, or else this one."""
        return int((read_state(self._history_file(number)) or {}).get("restores") or number)

    def _aim(self, number: int | None) -> int:
        """Return the revision to go back to. After a rollback, the default is the one before that which it restored."""
        current: int = self.published.head["number"]
        is_same_aim = number is None or self._first_with_state_of(number) == self._first_with_state_of(current)
        if is_same_aim and self._unfinished_rollback(current).exists():
            self.say("The last rollback was cut off after it had taken effect, so this one goes no further back.")
            return current
        if number is not None:
            return number
        return self._first_with_state_of(current) - 1

    def _changes_back_to(self, number: int, accepted: Collection[str]) -> tuple[list[Change], str | None]:
        """Return the changes that lead back to that revision, and its live version if that is not today's."""
        current, oldest = self.published.head["number"], self._oldest_revision
        if not oldest <= number <= current:
            kept = "Nothing is published there."
            if current:
                kept = f"It has revisions {oldest} to {current}."
            if current == 1:
                kept = "Its only revision is the first."
            elif current and not number:
                kept = f"It is already as it was at first. {kept}"
            raise InputError(f"{self.path} cannot go back to revision {number}. {kept}")
        wanted = {each.place: each.before for step in range(current, number, -1) for each in self._history(step)}
        different = {place: build for place, build in wanted.items() if build != self.published.build_at(place)}
        version = (read_state(self._history_file(number + 1)) or {}).get("live_before")
        if version == self.published.live_version:
            version = None
        return closed_changes(self.published, different, accepted), version

    @property
    def _state(self) -> Path:
        return self.path / STATE

    @property
    def _incoming(self) -> Path:
        return self._state / "incoming"

    @property
    def _journal(self) -> Path:
        """While it exists, the sides may differ in what it lists."""
        return self._state / "pending.json"

    def _stored(self, build: Build) -> Path:
        return self._state / "store" / build.digest

    def _history_file(self, number: int) -> Path:
        return self._state / "history" / f"{number}.json"

    def _unfinished_rollback(self, number: int) -> Path:
        """Return the file that exists until the rollback that made this revision has ended."""
        return self._history_file(number).with_suffix(".rollback")

    def _history(self, number: int) -> list[Change]:
        return _read_changes(self._history_file(number))

    @property
    def _spare(self) -> Revision:
        return Revision(self._state / ("b" if self.published.root.resolve().name == "a" else "a"))

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        stack = Stack(self.path)
        if any(path.exists() and not path.is_symlink() for path in (stack.prefix.parent, stack.latest)):
            raise InputError(f"{self.path} holds a stack that was built there. Publish to another directory.")
        try:
            (self._state / "store").mkdir(parents=True, exist_ok=True)
            with holding(self._state / "lock", self.wait_seconds):
                self._settle()
                try:
                    yield
                finally:
                    # What is published is whole either way, and the next run settles the rest.
                    with contextlib.suppress(OSError):
                        self._settle()
        except Busy as error:
            raise ArchstackError(f"Another publisher holds {self.path}. Try again, or raise --wait.") from error
        except OSError as error:
            raise ArchstackError(f"{explained(error, self.path)} What is published is unchanged.") from error

    def _begin(self, changes: list[Change]) -> None:
        _write_changes(self._journal, changes)

    def _commit(self, changes: list[Change], live_version: str | None = None, restores: int | None = None) -> None:
        spare, number = self._spare, self.published.head["number"] + 1
        self.apply(spare, changes, self._stored, _link)
        spare.name_latest(live_version)
        write_state(spare.head_file, number=number, prefix=self.prefix, has_index=True)
        _write_changes(self._history_file(number), changes, live_before=self.published.live_version, restores=restores)
        if restores:
            self._unfinished_rollback(number).touch()
        for name in (Stack(Path()).prefix.parent, Stack(Path()).latest):
            symlink_atomically(self.path / name, STATE / Path("current") / name)
        _flush(self._state)
        symlink_atomically(self.published.root, Path(spare.root.name))

    def _settle(self) -> None:
        """Make the spare side like the live one, whether the last change was committed or not."""
        remove_tree(self._incoming)
        if not self._journal.exists():
            return
        live, spare, changes = self.published, self._spare, _read_changes(self._journal)
        number = live.head["number"]
        if not number:
            remove_tree(spare.root)
        else:
            for change in changes:
                build = live.build_at(change.place)
                spare.put(change.place, build, self._stored(build) if build else Path(), _link)
            spare.index(builds_in(changes))
            if live.has_index and not spare.has_index:
                spare.index(live.builds())
            spare.name_latest(live.live_version)
            changed = {(each.place.version, each.place.tree) for each in changes if each.place.tree != INIT}
            for version, subdir in caches.trees_of(live) | caches.trees_of(spare) | changed:
                place = Place(version, subdir, "")
                caches.copy(place.tree_in(live.root), place.tree_in(spare.root), _link)
            copy_atomically(live.head_file, spare.head_file)
        self._history_file(number + 1).unlink(missing_ok=True)
        for other in (number - 1, number + 1):
            self._unfinished_rollback(other).unlink(missing_ok=True)
        kept = range(number - KEPT_REVISIONS + 1, number + 1)
        self._drop(self._unused([*changes, *self._history(number - KEPT_REVISIONS)], kept))
        self._history_file(number - KEPT_REVISIONS).unlink(missing_ok=True)
        self._journal.unlink()

    def _unused(self, changes: list[Change], kept_steps: Iterable[int]) -> list[Build]:
        """Return those of these builds that are not live, and that none of those steps of the history replaced."""
        unused = {
            build.digest: build
            for change in changes
            for build in filter(None, (change.before, change.after))
            if not ((live := self.published.build_at(change.place)) and live.digest == build.digest)
        }
        if unused:
            for step in kept_steps:
                for build in filter(None, (change.before for change in self._history(step))):
                    unused.pop(build.digest, None)
        return list(unused.values())

    def _drop(self, builds: Iterable[Build]) -> None:
        for build in builds:
            # A half-removed build must not pass for a stored one.
            if self._stored(build).exists():
                self._stored(build).replace(self._incoming)
                remove_tree(self._incoming)


def _write_changes(path: Path, changes: list[Change], **details: object) -> None:
    rows = [[build and build.as_json() for build in (each.before, each.after)] for each in changes]
    write_state(path, changes=rows, **details)


def _read_changes(path: Path) -> list[Change]:
    rows = (read_state(path) or {"changes": []})["changes"]
    pairs = ([build and Build.from_json(build) for build in row] for row in rows)
    return [Change((before or after).place, before, after) for before, after in pairs]


def _link(source: str | Path, destination: str | Path) -> None:
    try:
        os.link(source, destination)
    except OSError as error:
        # Some file systems link only within a folder.
        if error.errno not in (errno.EPERM, errno.EXDEV, errno.EOPNOTSUPP, errno.EMLINK):
            raise
        shutil.copy2(source, destination)


def _flush(folder: Path) -> None:
    """After a power cut, the link must not lead to files that never reached the disk."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(number := ctypes.get_errno(), os.strerror(number))
    finally:
        os.close(descriptor)
