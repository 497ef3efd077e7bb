"""What a directory and a CernVM-FS repository have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from archstack.publishing import caches
from archstack.publishing.changes import Change, plan
from archstack.publishing.manifest import Build
from archstack.publishing.revision import Revision
from archstack.publishing.tarballs import Tarball, refuse_restricted
from archstack.stack.layout import Place, Stack
from archstack.stack.lmodcache import Spider
from archstack.stack.promotion import check_promotion


@dataclass(frozen=True)
class Outcome:
    revision: int  # the one that is published now
    changes: list[Change]
    promoted: str | None = None  # the version that has become live


@dataclass
class Destination(ABC):
    prefix: str
    spider: Spider | None  # without Lmod, the trees get no caches
    wait_seconds: int
    say: Callable[[str], None]
    # The site's word that nobody outside it can read what is published.
    is_closed: bool = field(default=False, kw_only=True)
    is_copy: bool = field(default=False, kw_only=True)  # of a mirror

    @property
    @abstractmethod
    def published(self) -> Revision: ...

    @property
    def root_for_builds(self) -> Path:
        """Return the path at which a build on any node finds what is published."""
        return self.published.root

    def refresh(self) -> None:  # noqa: B027 (most destinations need nothing)
        """Make `published` show the latest revision."""

    def admit(self, tarballs: list[Tarball]) -> None:
        """Refuse a tarball whose audience is narrower than that of this place."""
        refuse_restricted(tarballs, "this repository", self.is_closed)

    def plan(
        self, tarballs: list[Tarball], accepted: Collection[str] = (), removed: Collection[Place] = ()
    ) -> list[Change]:
        self.admit(tarballs)
        return plan(tarballs, self.published, self.prefix, accepted, self.say, removed, self.is_copy)

    @abstractmethod
    def publish(
        self, tarballs: list[Tarball], accepted: Collection[str] = (), removed: Collection[Place] = ()
    ) -> Outcome:
        """Publish all the tarballs and take those builds away, in one revision, or do none of it.

        The publisher declares the `accepted` modules compatible with the builds that other software was built on.
        """

    @abstractmethod
    def roll_back(self, number: int | None, dry_run: bool, accepted: Collection[str] = ()) -> Outcome:
        """Go back to that revision; by default to the one before."""

    def promote(self, version: str, force: bool, dry_run: bool) -> Outcome:
        """Make a published version the live one, in a revision of its own."""
        self.refresh()
        for note in check_promotion(Stack(self.published.root, version), force):
            self.say(f"note: {note}")
        if self.published.live_version == version:
            return Outcome(self.published.head["number"], [])
        if not dry_run:
            self.publish_promotion(version)
        return Outcome(self.published.head["number"], [], version)

    @abstractmethod
    def publish_promotion(self, version: str) -> None:
        """Publish a revision in which that version is live."""

    def apply(
        self,
        revision: Revision,
        changes: list[Change],
        files_of: Callable[[Build], Path],
        copy: Callable[[str, str], object],
    ) -> None:
        trees = caches.trees_of(revision)
        for change in changes:
            if change.after and change.keeps_files:
                revision.write_entry(change.after)
            else:
                revision.put(change.place, change.after, files_of(change.after) if change.after else Path(), copy)
        revision.index(builds_in(changes))
        if not revision.has_index and revision.head["number"]:
            revision.index(revision.builds())
            self.warn_of_old_breaches(revision)
        revision.name_latest()
        caches.update(revision, changes, trees, self.prefix, self.spider)

    def warn_of_old_breaches(self, revision: Revision) -> None:
        """Name what is broken in a revision of the first release, which did not check the dependants of a change."""
        if not revision.has_index:
            for breach in revision.breaches():
                self.say(f"warning: {breach}. Rebuild it, and publish it.")


def builds_in(changes: list[Change]) -> list[Build]:
    return [build for change in changes for build in (change.before, change.after) if build]


def unpack(tarballs: list[Tarball], builds: list[Build], folder: Path) -> None:
    """Each build goes into a subfolder named by its digest."""
    wanted = {build.digest for build in builds}
    for tarball in tarballs:
        if digests := wanted & {unit.build.digest for unit in tarball.manifest.units}:
            tarball.unpack({digest: folder / digest for digest in digests})
            wanted -= digests
