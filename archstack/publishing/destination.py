"""What a directory and a CernVM-FS repository have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from archstack.errors import InputError
from archstack.publishing import caches
from archstack.publishing.changes import Change
from archstack.publishing.manifest import Build
from archstack.publishing.revision import Revision
from archstack.publishing.tarballs import Tarball
from archstack.stack.layout import Stack
from archstack.stack.promotion import check_promotion


@dataclass(frozen=True)
class Outcome:
    revision: int  # the one that is published now
    changes: list[Change]
    promoted: str | None = None  # the version that has become live


@dataclass
class Destination(ABC):
    prefix: str
    spider: caches.Spider
    wait_seconds: int
    say: Callable[[str], None]

    @property
    @abstractmethod
    def published(self) -> Revision: ...

    @abstractmethod
    def publish(self, tarballs: list[Tarball]) -> Outcome:
        """Publish all the tarballs in one revision, or none of them."""

    @abstractmethod
    def roll_back(self, number: int | None, dry_run: bool) -> Outcome:
        """Go back to that revision; by default to the one before."""

    def promote(self, version: str, force: bool, dry_run: bool) -> Outcome:
        """Make a published version the live one, in a revision of its own."""
        for note in check_promotion(Stack(self.published.root, version), force):
            self.say(f"note: {note}")
        if self.published.live_version == version:
            return Outcome(self.published.head["number"], [])
        if not dry_run:
            self.publish_promotion(version)
        return Outcome(self.published.head["number"], [], version)

    def publish_promotion(self, version: str) -> None:
        """Publish a revision in which that version is live. A destination that has versions overrides this."""
        raise InputError("This kind of destination cannot change its live version.")

    def apply(
        self,
        revision: Revision,
        changes: list[Change],
        files_of: Callable[[Build], Path],
        copy: Callable[[str, str], object],
    ) -> None:
        trees = caches.trees_of(revision)
        for change in changes:
            revision.put(change.place, change.after, files_of(change.after) if change.after else Path(), copy)
        revision.name_latest()
        caches.update(revision, changes, trees, self.prefix, self.spider)


def unpack(tarballs: list[Tarball], builds: list[Build], folder: Path) -> None:
    """Each build goes into a subfolder named by its digest."""
    wanted = {build.digest for build in builds}
    for tarball in tarballs:
        if digests := wanted & {unit.build.digest for unit in tarball.manifest.units}:
            tarball.unpack({digest: folder / digest for digest in digests})
            wanted -= digests
