"""One revision of a published stack: a folder that is the stack's root, and knows what it holds."""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from archstack.model.audience import groups_of
from archstack.plumbing import stored
from archstack.plumbing.files import remove_tree
from archstack.publishing.manifest import MEMBERS_FILE, Build
from archstack.stack.access import give_to_group
from archstack.stack.graph import Graph
from archstack.stack.inventory import CATALOG_MARKER
from archstack.stack.layout import PUBLISHERS_FOLDER, Place, Stack
from archstack.stack.promotion import point_latest_at

FORMAT = 1
STATE = PUBLISHERS_FOLDER


def read_state(path: Path) -> dict[str, Any] | None:
    return stored.read(path, FORMAT, dict, "Restore it from a backup.")


def write_state(path: Path, **content: Any) -> None:
    stored.write(path, FORMAT, content)


@dataclass(frozen=True)
class Revision(Graph[Build]):
    root: Path

    @property
    def head_file(self) -> Path:
        return self.root / STATE / "revision.json"

    @property
    def head(self) -> dict[str, Any]:
        """Return its `number`, from 1, and the `prefix` that it is for."""
        return read_state(self.head_file) or {"number": 0, "prefix": None}

    @property
    def has_index(self) -> bool:
        """Return whether it lists each module's dependants. What the first release published does not."""
        return bool(self.head.get("has_index"))

    def build_at(self, place: Place) -> Build | None:
        return _read_build(self._entry(place))

    def builds(self, version: str | None = None) -> Iterator[Build]:
        entries = Path(self.root, STATE, "builds", version or "").rglob("*.json")
        return filter(None, map(_read_build, sorted(filter(Path.is_file, entries))))

    def members_file(self, place: Place) -> Path:
        """Return the list of the files that were published there, unless the first release published them."""
        return self._entry(place).with_suffix(".members.gz")

    def trees(self, version: str) -> list[str]:
        return [tree.subdir for tree in Stack(self.root, version).installed_trees()]

    def built_on(self, version: str, modules: Collection[str]) -> set[Place]:
        if not self.has_index:
            return super().built_on(version, modules)
        lists = (Place(version, tree, module) for tree in self.trees(version) for module in modules)
        return {Place(version, each.tree, name) for each in lists for name in self._read_dependants(each)}

    def index(self, builds: Iterable[Build]) -> None:
        """Bring the lists of dependants up to date for these builds, each of which has just come or gone."""
        is_dependant: dict[Place, dict[str, bool]] = defaultdict(dict)
        for build in builds:
            place, now = build.place, self.build_at(build.place)
            for module in build.dependencies:
                listing = Place(place.version, place.tree, module)
                is_dependant[listing][place.module] = bool(now and module in now.dependencies)
        for listing, answers in is_dependant.items():
            names = {name for name in (*self._read_dependants(listing), *answers) if answers.get(name, True)}
            if names:
                write_state(self._dependants_file(listing), modules=sorted(names))
            else:
                self._dependants_file(listing).unlink(missing_ok=True)
                self._remove_empty_parents(self._dependants_file(listing))

    def put(self, place: Place, build: Build | None, source: Path, copy: Callable[[str, str], object]) -> None:
        """Replace all that is there with the build, whose files lie under `source`. Doing it again is harmless."""
        entry = self._entry(place)
        entry.unlink(missing_ok=True)
        self.members_file(place).unlink(missing_ok=True)
        if place.module_file:
            (self.root / place.module_file).unlink(missing_ok=True)
        remove_tree(self.root / place.folder)
        if build is None:
            for removed in (entry, *(self.root / each for each in place.paths)):
                self._remove_empty_parents(removed)
            return
        for path in (entry, *(self.root / each for each in place.paths)):
            path.parent.mkdir(parents=True, exist_ok=True)
        # A group's software is never open to others, not even for a moment.
        (self.root / place.folder).mkdir(0o750 if groups_of(build.audience) else 0o777)
        _copy_entries(f"{source}/{place.folder}", f"{self.root}/{place.folder}", copy)
        give_to_group(self.root / place.folder, build.audience)
        if place.module_file:
            copy(f"{source}/{place.module_file}", f"{self.root}/{place.module_file}")
        if (source / MEMBERS_FILE).exists():
            copy(str(source / MEMBERS_FILE), str(self.members_file(place)))
        self.write_entry(build)

    def write_entry(self, build: Build) -> None:
        write_state(self._entry(build.place), **build.as_json())

    def stacks(self) -> list[Stack]:
        """Return the versions that have init files, oldest first."""
        return Stack(self.root).versions()

    @property
    def live_version(self) -> str | None:
        return Stack(self.root).live_version

    def name_latest(self, version: str | None = None) -> None:
        """Make that version live. Without one, keep the live version; if there is none, take the newest."""
        stacks = {stack.version: stack for stack in self.stacks()}
        for stack in stacks.values():
            stack.mark_layout()
        for candidate in (version, self.live_version, *reversed(stacks)):
            if candidate in stacks:
                point_latest_at(stacks[candidate])
                return

    def _entry(self, place: Place) -> Path:
        return self.root / STATE / "builds" / place.version / place.tree / f"{place.module}.json"

    def _dependants_file(self, place: Place) -> Path:
        """Return the list of the modules in the place's tree that were built on the place's module."""
        return self.root / STATE / "dependants" / place.version / place.tree / f"{place.module}.json"

    def _read_dependants(self, place: Place) -> list[str]:
        return list((read_state(self._dependants_file(place)) or {}).get("modules", []))

    def _remove_empty_parents(self, path: Path) -> None:
        for parent in path.parents:
            if parent == self.root or not is_empty(parent):
                return
            remove_tree(parent)


def _read_build(entry: Path) -> Build | None:
    return stored.read(entry, FORMAT, Build.from_json, "Restore it from a backup.")


def is_empty(folder: Path) -> bool:
    """Return whether the folder is absent, or holds nothing but CernVM-FS's own marker."""
    if not folder.exists():
        return True
    with os.scandir(folder) as entries:
        return all(entry.name == CATALOG_MARKER for entry in entries)


def _copy_entries(source: str, destination: str, copy: Callable[[str, str], object]) -> None:
    """shutil.copytree takes several times as long, and this runs twice for every published file."""
    for entry in os.scandir(source):
        path = f"{destination}/{entry.name}"
        if entry.is_symlink():
            shutil.copy(entry.path, path, follow_symlinks=False)
        elif entry.is_dir():
            Path(path).mkdir()
            _copy_entries(entry.path, path, copy)
        else:
            copy(entry.path, path)
