"""Bring builds from a mirror into a root, which is then a published directory like any other."""

import contextlib
import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from archstack.binaries import choosing
from archstack.binaries.downloading import Downloader
from archstack.binaries.index import MAX_LIST_BYTES, Blob, Contents, Entry, Index, read_list
from archstack.binaries.source import Source
from archstack.errors import ArchstackError, InputError
from archstack.model.targets import Target
from archstack.model.trees import is_common, lies_under, trees_seen_from
from archstack.plumbing.files import copy_atomically, users_cache, write_atomically
from archstack.plumbing.locks import Busy, holding
from archstack.publishing import DEFAULT_MAX_GIB, rules
from archstack.publishing.changes import Change, plan
from archstack.publishing.directory import Directory
from archstack.publishing.manifest import Build
from archstack.publishing.revision import STATE, Revision, read_state, write_state
from archstack.publishing.rules import Refusal
from archstack.publishing.tarballs import Tarball
from archstack.stack.graph import AfterChanges
from archstack.stack.layout import INIT, Place, Stack, named_version
from archstack.stack.lmodcache import Spider
from archstack.stack.selection import inspect_host


@dataclass(frozen=True)
class Pulled:
    prefix: str
    version: str
    revision: int  # of the root
    changes: list[Change]
    size: int  # of the archives that the changes take


@dataclass
class Pull:
    source: Source
    root: Path
    allowed_signers: Path
    say: Callable[[str], None]
    max_gib: float = DEFAULT_MAX_GIB
    wait_seconds: int = 600
    accepts_expired: bool = False

    def run(self, names: Sequence[str], targets: Sequence[Target], dry_run: bool) -> Pulled:
        """Fetch the named software, and bring all that the root already has up to date with it."""
        with self._downloader() as downloader:
            index = self._index(downloader)
            version = self._version(index)
            offered = sorted(tree for each, tree in index.lists if each == version and tree != INIT)
            views = [choosing.trees_of_target(target, offered) for target in targets]
            views = views or [choosing.trees_of_this_host(version, offered)]
            present = {build.place: build for build in self._published.builds(version)}
            trees = {tree for view in views for tree in view} | {place.tree for place in present}
            trees = {seen for tree in trees for seen in trees_seen_from(tree)} | {INIT, *filter(is_common, offered)}
            lists = [blob for (each, tree), blob in index.lists.items() if each == version and tree in trees]
            contents = self._contents(downloader, lists)

            places = [Place(version, INIT, INIT), *_counterparts(contents, present, views)]
            places += [place for view in views for place in choosing.named_places(contents, version, view, names)]
            lmod = inspect_host(Stack(self.root, version)).lmod
            if lmod is None:
                places += self._own_lmod(contents, {tree for view in views for tree in view})
            builds = contents.with_needs(contents.entries[place].build for place in places)
            entries = [contents.entries[build.place] for build in builds if not _is_present(build, present)]

            spider = None
            if lmod:
                spider = Spider(lmod)
            directory = Directory(index.prefix, spider, self.wait_seconds, self.say, self.root, is_copy=True)
            accepted = [each.build.place.module for each in entries if each.build.stands_in_for]
            accepted += _accepted_earlier(contents, entries)
            removed = self._withdrawn(contents, present, entries)
            tarballs = [self._tarball(each, index.prefix, downloader) for each in entries]
            # Whatever can be refused is refused before anything large is downloaded.
            changes = plan(tarballs, self._published, index.prefix, accepted, removed=removed, is_copy=True)
            archives = [contents.entries[each.place].archive for each in changes if each.after and not each.keeps_files]
            if not dry_run:
                downloader.fetch(archives, shows_progress=True)
                changes = directory.publish(tarballs, accepted, removed).changes if changes else []
                self._remember(index, lists, downloader, [each.build.place for each in entries])
            size = sum(archive.size for archive in archives)
            return Pulled(index.prefix, version, self._published.head["number"], changes, size)

    @property
    def _address(self) -> str:
        return self.source.address

    @property
    def _published(self) -> Revision:
        return Revision(self.root / STATE / "current")

    @property
    def _memory(self) -> Path:
        """Return the folder with the time of the latest index that was pulled from, and with its lists."""
        return self.root / STATE / "pulled"

    @contextlib.contextmanager
    def _downloader(self) -> Iterator[Downloader]:
        """Downloads lie outside the root until they are whole, so that a pull that fails leaves the root as it was."""
        versions = Stack(self.root).prefix.parent
        if versions.exists() and not versions.is_symlink():
            raise InputError(f"{self.root} holds a stack that was built there. Pull into another, with --root.")
        folder = users_cache() / "pull" / hashlib.sha256(bytes(self.root)).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with holding(folder.with_suffix(".lock"), self.wait_seconds):
                yield Downloader(self.source, folder)
        except Busy as error:
            raise ArchstackError(f"Another pull into {self.root} is running. Try again, or raise --wait.") from error

    def _index(self, downloader: Downloader) -> Index:
        content = downloader.index()
        try:
            index = Index.verified(content, self.allowed_signers)
        except Refusal as refusal:
            raise Refusal(f"The index of {self._address} is refused: {refusal}.") from refusal
        Stack(Path(index.prefix)).check_root_name()
        if (prefix := self._published.head["prefix"]) not in (None, index.prefix):
            raise InputError(
                f"{self.root} holds a stack for {prefix}, and this is for {index.prefix}. Use another root."
            )
        # A time that has not come yet proves nothing.
        if index.time < self._remembered["times"].get(self._address, 0) <= time.time_ns():
            raise Refusal(
                f"The index of {self._address} is refused: it is older than one that this root has seen from there. "
                "The server may be behind, or someone may be replaying an old state. Try later."
            )
        age = (time.time_ns() - index.time) // (86_400 * 10**9)
        if age >= index.valid_days and not self.accepts_expired:
            raise Refusal(
                f"The index of {self._address} is refused: it was signed {age} days ago, and is valid for "
                f"{index.valid_days}. It may lack mended builds, so ask its keeper to renew it. "
                "To use an archived mirror on purpose, add --accept-expired."
            )
        return index

    @property
    def _remembered(self) -> dict[str, Any]:
        """Return the time of each mirror's last index, and the mirror that each build came from."""
        seen = read_state(self._memory / "index.json") or {"times": {}, "origins": {}}
        # An earlier release remembered only the last mirror.
        if "times" not in seen:
            origins = {_name_of(build.place): seen["address"] for build in self._published.builds()}
            return {"times": {seen["address"]: seen["time"]}, "origins": origins}
        return seen

    def _version(self, index: Index) -> str:
        """Return the version that is named; or else the root's live one, or the mirror's."""
        version = named_version() or self._published.live_version
        if not named_version() and version not in index.versions:
            version = index.live_version
        if version not in index.versions:
            raise InputError(f"The mirror has no version {version}. Choose one of {', '.join(index.versions)}.")
        if version != index.live_version and not named_version():
            self.say(f"note: the mirror's live version is {index.live_version}, which --stack-version would pull.")
        return str(version)

    def _contents(self, downloader: Downloader, lists: list[Blob]) -> Contents:
        if any(blob.size > MAX_LIST_BYTES for blob in lists):
            raise Refusal(f"The mirror is refused: a list is larger than the limit of {MAX_LIST_BYTES >> 20} MiB.")
        for blob in lists:
            if (kept := self._memory / downloader.path_of(blob).name).exists():
                copy_atomically(kept, downloader.path_of(blob))
        downloader.fetch(lists)
        read = (read_list(downloader.path_of(blob), blob) for blob in lists)
        return Contents({place: entry for each in read for place, entry in each.items()})

    def _own_lmod(self, contents: Contents, trees: set[str]) -> list[Place]:
        found = [place for place in contents.entries if place.module.startswith("Lmod/.") and place.tree in trees]
        if not found:
            self.say("warning: neither this host nor the mirror has Lmod. Install it, or no module can be loaded.")
        return found

    def _withdrawn(self, contents: Contents, present: dict[Place, Build], new: list[Entry]) -> list[Place]:
        """Return what the mirror has withdrawn. What came from another stays, unless the new builds would break it."""
        coming: dict[Place, Build | None] = {entry.build.place: entry.build for entry in new}
        origins, missing = self._remembered["origins"], present.keys() - contents.entries.keys()
        foreign = {place for place in missing if origins.get(_name_of(place), self._address) != self._address}
        for place in sorted(missing, key=str):
            if place in foreign:
                self.say(f"note: this mirror does not have {place}, which came from {origins[_name_of(place)]}.")
            else:
                self.say(f"The mirror has withdrawn {place}.")
                coming[place] = None
        while broken := foreign & {each.dependant for each in AfterChanges(self._published, coming).new_breaches()}:
            coming |= dict.fromkeys(broken)
            foreign -= broken
        return [place for place, build in coming.items() if build is None]

    def _tarball(self, entry: Entry, prefix: str, downloader: Downloader) -> Tarball:
        try:
            rules.check_units([entry.unit], prefix, self.max_gib)
            if entry.archive.size > self.max_gib * 2**30:
                raise Refusal(f"its archive is larger than the limit of {self.max_gib:g} GiB. See --max-gib")
        except Refusal as refusal:
            raise Refusal(f"{entry.build.place} is refused: {refusal}.") from refusal
        return Tarball(downloader.path_of(entry.archive), entry.manifest(prefix), self._address)

    def _remember(self, index: Index, lists: list[Blob], downloader: Downloader, new: list[Place]) -> None:
        seen = self._remembered
        origins = seen["origins"] | dict.fromkeys(map(_name_of, new), self._address)
        write_state(self._memory / "index.json", times=seen["times"] | {self._address: index.time}, origins=origins)
        for path in map(downloader.path_of, lists):
            write_atomically(self._memory / path.name, path.read_bytes())
        current = {downloader.path_of(blob).name for blob in index.lists.values()}
        old_lists = (path for path in self._memory.glob("*.zst") if path.name not in current)
        for path in [*old_lists, *downloader.folder.iterdir()]:
            path.unlink()


def _counterparts(contents: Contents, present: dict[Place, Build], views: list[list[str]]) -> Iterator[Place]:
    """Yield the mirror's builds of what the root has. A module may have moved to another tree."""
    for place in present:
        if build := contents.resolved(place, place.module):
            yield build.place
        moved = (place._replace(tree=tree) for view in views for tree in view if lies_under(tree, place.tree))
        yield from (each for each in moved if each in contents.entries)


def _name_of(place: Place) -> str:
    return f"{place.version}/{place.tree}/{place.module}"


def _is_present(build: Build, present: dict[Place, Build]) -> bool:
    return build.place in present and present[build.place].digest == build.digest


def _accepted_earlier(contents: Contents, entries: list[Entry]) -> list[str]:
    """Return the dependencies of these builds that the mirror's keeper has declared compatible with other builds."""
    standing_in = {place.module for place, entry in contents.entries.items() if entry.build.stands_in_for}
    return [module for entry in entries for module in entry.build.dependencies if module in standing_in]
