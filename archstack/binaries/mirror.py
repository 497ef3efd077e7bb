"""Keep a folder that any static web server can serve, with one archive for each build."""

import contextlib
import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import zstandard

from archstack.binaries.index import INDEX_FILE, Blob, Contents, Entry, Index, encoded_list, read_list
from archstack.catalogue import Listing, Offer, pages
from archstack.errors import ArchstackError, InputError, explained
from archstack.model.repository import RULES_FORMAT, ModuleRules
from archstack.plumbing import stored
from archstack.plumbing.files import write_atomically
from archstack.plumbing.locks import Busy, holding
from archstack.publishing import pack
from archstack.publishing.changes import Change, plan
from archstack.publishing.destination import Outcome
from archstack.publishing.manifest import Build, Unit
from archstack.publishing.rules import Refusal
from archstack.publishing.tarballs import Tarball, refuse_restricted
from archstack.stack.layout import INIT, RECORD_FILE, Place
from archstack.stack.records import RECORD_FORMAT

# So that a pull that has begun, or a web cache that still has the last index, finds what that names.
SECONDS_TO_KEEP_OLD_FILES = 7 * 86_400
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.zst|\.\d+\.partial")
_ABOUT_A_BUILD = ("description", "homepage", "spdx_license")


@dataclass
class Mirror:
    folder: Path
    key: Path
    allowed_signers: Path
    say: Callable[[str], object]
    wait_seconds: int = 600
    is_closed: bool = False  # the site's word that nobody outside it can read the mirror
    valid_days: int | None = None  # if the keeper names a new period

    def read(self) -> tuple[Index | None, Contents]:
        """Return what the mirror holds. Others may be able to write to a web folder, so all of it is verified."""
        try:
            content = (self.folder / INDEX_FILE).read_bytes()
        except FileNotFoundError:
            return None, Contents({})
        try:
            index = Index.verified(content, self.allowed_signers, own_key=self.key)
            contents = self._contents_of(index)
        except Refusal as error:
            raise Refusal(
                f"The mirror in {self.folder} is refused, and nothing was signed: {str(error).rstrip('.')}. "
                "If an earlier key of yours signed it, add that to the allowed signers. "
                "Otherwise restore the folder, or start afresh."
            ) from error
        return index, contents

    def _contents_of(self, index: Index) -> Contents:
        lists = (read_list(self.folder / blob.name, blob) for blob in index.lists.values())
        return Contents({place: entry for each in lists for place, entry in each.items()})

    def update(
        self,
        tarballs: list[Tarball],
        accepted: Collection[str] = (),
        removed: Collection[Place] = (),
        dry_run: bool = False,
    ) -> Outcome:
        """Add the tarballs' builds and remove those others, by the rules of `publish`: all of it, or none."""
        refuse_restricted(tarballs, "this mirror", self.is_closed)
        with contextlib.nullcontext() if dry_run else self._exclusive():
            index, contents = self.read()
            if not (index or tarballs):
                raise InputError(f"{self.folder} is not a mirror yet. Name the tarballs to start it with.")
            index = index or Index(tarballs[0].manifest.prefix)
            changes = plan(tarballs, contents, index.prefix, accepted, self.say, removed)
            if dry_run:
                return Outcome(index.revision, changes)
            before = _files_of(index, contents)
            self._apply(changes, tarballs, contents)
            if changes:
                index = index.followed_by(lists=self._written_lists(contents))
            return Outcome(self._switch(index, contents, before, bool(changes)), changes)

    def roll_back(self, number: int | None, dry_run: bool) -> Outcome:
        """Go back to a revision by signing a new one; by default to the one before that which is served."""
        with self._exclusive():
            index, contents = self._read_existing()
            if number is None:
                number = (index.restores or index.revision) - 1
            if not (old := next((each for each in index.earlier if each.revision == number), None)):
                kept = ", ".join(str(each.revision) for each in index.earlier) or "none"
                raise InputError(f"{self.folder} cannot go back to revision {number}. Its earlier revisions: {kept}.")
            lists = [self.folder / blob.name for blob in old.lists.values()]
            restored = self._contents_of(old) if all(map(Path.exists, lists)) else None
            if not (restored and all((self.folder / name).exists() for name in _files_of(old, restored))):
                raise InputError(f"The files of revision {number} are gone after a week. Rebuild it, and mirror that.")
            places = sorted(contents.entries.keys() | restored.entries.keys(), key=str)
            changes = [Change(place, contents.build_at(place), restored.build_at(place)) for place in places]
            changes = [change for change in changes if change.before != change.after]
            promoted = old.live_version if old.live_version != index.live_version else None
            if dry_run:
                return Outcome(index.revision, changes, promoted)
            new = index.followed_by(lists=old.lists, live=old.live_version, restores=old.restores or number)
            return Outcome(self._switch(new, restored, _files_of(index, contents), True), changes, promoted)

    def promote(self, version: str, dry_run: bool) -> tuple[str, int]:
        """Make a version the one that a first pull takes. Return the previous one, and the mirror's revision."""
        with self._exclusive():
            index, contents = self._read_existing()
            if version not in index.versions:
                raise InputError(f"The mirror has no version {version}. Choose one of {', '.join(index.versions)}.")
            if dry_run or version == index.live_version:
                return index.live_version, index.revision
            return index.live_version, self._switch(index.followed_by(live=version), contents, set(), True)

    def _read_existing(self) -> tuple[Index, Contents]:
        index, contents = self.read()
        if not index:
            raise InputError(f"{self.folder} is not a mirror. Check --to.")
        return index, contents

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        os.umask(0o022)
        pages.refuse_others_page(self.folder)
        try:
            (self.folder / "files").mkdir(parents=True, exist_ok=True)
            with holding(self.folder / ".lock", self.wait_seconds):
                yield
        except Busy as error:
            raise ArchstackError(f"Another command holds {self.folder}. Try again, or raise --wait.") from error
        except OSError as error:
            raise ArchstackError(f"{explained(error, self.folder)} The mirror is still complete and usable.") from error
        finally:
            with contextlib.suppress(OSError):
                self._partial.unlink()

    @property
    def _partial(self) -> Path:
        return self.folder / "files" / f".{os.getpid()}.partial"

    def _apply(self, changes: list[Change], tarballs: list[Tarball], contents: Contents) -> None:
        wanted: dict[str, Build] = {}
        for change in changes:
            old = contents.entries.pop(change.place, None)
            if old and change.after and change.keeps_files:
                contents.entries[change.place] = replace(old, unit=replace(old.unit, build=change.after))
            elif change.after:
                wanted[change.after.digest] = change.after
        for tarball in tarballs:
            if digests := wanted.keys() & {unit.build.digest for unit in tarball.manifest.units}:
                for unit, described in tarball.copy_builds(digests, self._new_archive, _describing_file):
                    unlisted = Unit(wanted.pop(unit.build.digest), [], unit.results, unit.extent)
                    entry = Entry(unlisted, self._keep_partial(), _about(unit.build.place, described))
                    contents.entries[unit.build.place] = entry

    @contextlib.contextmanager
    def _new_archive(self) -> Iterator[IO[bytes]]:
        compressor = zstandard.ZstdCompressor(level=pack.LEVEL, threads=pack.THREADS)
        with compressor.stream_writer(self._partial.open("wb")) as stream:
            yield stream

    def _keep_partial(self) -> Blob:
        """Give the file that has just been written its name, once it is on the disk."""
        blob = Blob.of(self._partial)
        path = self.folder / blob.name
        if not (path.exists() and Blob.of(path) == blob):
            with self._partial.open("rb") as file:
                os.fsync(file.fileno())
            self._partial.replace(path)
        return blob

    def _written_lists(self, contents: Contents) -> dict[tuple[str, str], Blob]:
        by_tree: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for place, entry in contents.entries.items():
            by_tree[place.version, place.tree].append(entry)
        lists = {}
        for tree, entries in by_tree.items():
            self._partial.write_bytes(encoded_list(entries))
            lists[tree] = self._keep_partial()
        return lists

    def _switch(self, index: Index, contents: Contents, files_before: set[str], has_changed: bool) -> int:
        """Sign and serve the index, and return its revision. With no change, this renews its period of validity."""
        if has_changed or self.valid_days or index.time < time.time_ns() - 86_400 * 10**9:
            index = replace(index, time=max(time.time_ns(), index.time + 1))
        index = replace(index, valid_days=self.valid_days or index.valid_days)
        write_atomically(self.folder / INDEX_FILE, index.signed(self.key))
        self._write_catalogue(index, contents)
        self._drop_old_files(files_before, _files_of(index, contents))
        return index.revision

    def _write_catalogue(self, index: Index, contents: Contents) -> None:
        listings = [_listing_of(version, contents) for version in index.versions]
        pages.write(self.folder, listings, index.live_version)

    def _drop_old_files(self, before: set[str], now: set[str]) -> None:
        for name in before - now:
            with contextlib.suppress(FileNotFoundError):
                os.utime(self.folder / name)
        for path in (self.folder / "files").iterdir():
            is_unused = _OWN_FILE.fullmatch(path.name) and f"files/{path.name}" not in now
            if is_unused and path.stat().st_mtime < time.time() - SECONDS_TO_KEEP_OLD_FILES:
                path.unlink()


def _listing_of(version: str, contents: Contents) -> Listing:
    entries = {build.place: contents.entries[build.place] for build in contents.builds(version)}
    table = entries.pop(Place(version, INIT, INIT)).about
    rules = ModuleRules.from_table(table)
    rules = replace(rules, hidden=(*rules.hidden, *table.get("hidden_by_hand", ())))
    offers = []
    for place, entry in entries.items():
        results = entry.unit.results
        proved = {"note": results.get("note"), "findings": results.get("findings", ())}
        offers.append(
            Offer(place.module, place.tree, str(results.get("state")), entry.unit.extent.size, **entry.about, **proved)
        )
    return Listing(version, offers, rules)


def _files_of(index: Index, contents: Contents) -> set[str]:
    return {blob.name for blob in (*index.lists.values(), *(entry.archive for entry in contents.entries.values()))}


def _describing_file(place: Place) -> str:
    if place.tree == INIT:
        return f"{place.folder}/lmod/rules.json"
    return f"{place.folder}/easybuild/{RECORD_FILE}"


def _about(place: Place, described: bytes) -> dict[str, Any]:
    """Return what the catalogue needs of that file. The first release's builds have less, or none."""
    try:
        fields = stored.parse(described, RULES_FORMAT if place.tree == INIT else RECORD_FORMAT, _describing_file(place))
        if place.tree == INIT:
            return dict(json.loads(ModuleRules.from_table(fields).as_json(fields.get("hidden_by_hand", ()))))
        return {name: fields[name] for name in _ABOUT_A_BUILD if isinstance(fields.get(name), str)}
    except stored.MALFORMED:
        return {}
