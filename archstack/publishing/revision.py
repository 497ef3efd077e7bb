"""One revision of a published stack: a folder that is the stack's root, and knows what it holds."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from archstack.errors import InputError
from archstack.plumbing.files import remove_tree, write_atomically
from archstack.publishing.manifest import Build, Place
from archstack.stack.layout import PUBLISHERS_FOLDER, Stack
from archstack.stack.promotion import point_latest_at

FORMAT = 1
STATE = PUBLISHERS_FOLDER


def read_state(path: Path) -> dict[str, Any] | None:
    try:
        content: dict[str, Any] = json.loads(path.read_text())
        if content["format"] > FORMAT:
            raise InputError(f"{path} has format {content['format']}, from a later archstack. Upgrade archstack.")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it from a backup.") from error
    return content


def write_state(path: Path, **content: Any) -> None:
    write_atomically(path, json.dumps({"format": FORMAT, **content}, indent=1) + "\n")


@dataclass(frozen=True)
class Revision:
    root: Path

    @property
    def head_file(self) -> Path:
        return self.root / STATE / "revision.json"

    @property
    def head(self) -> dict[str, Any]:
        """Its `number`, from 1, and the `prefix` that it is for."""
        return read_state(self.head_file) or {"number": 0, "prefix": None}

    def build_at(self, place: Place) -> Build | None:
        content = read_state(self._entry(place))
        return Build.from_json(content) if content else None

    def put(self, place: Place, build: Build | None, source: Path, copy: Callable[[str, str], object]) -> None:
        """Replace all that is there with the build, whose files lie under `source`. Doing it again is harmless."""
        entry = self._entry(place)
        entry.unlink(missing_ok=True)
        if place.module_file:
            (self.root / place.module_file).unlink(missing_ok=True)
        remove_tree(self.root / place.folder)
        if build is None:
            for removed in (entry, *(self.root / each for each in place.paths)):
                self._remove_empty_parents(removed)
            return
        for path in place.paths:
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        _copy_tree(f"{source}/{place.folder}", f"{self.root}/{place.folder}", copy)
        if place.module_file:
            copy(f"{source}/{place.module_file}", f"{self.root}/{place.module_file}")
        write_state(entry, **build.as_json())

    def stacks(self) -> list[Stack]:
        """The versions that have init files, oldest first."""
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

    def _remove_empty_parents(self, path: Path) -> None:
        for parent in path.parents:
            if parent == self.root or (parent.exists() and any(parent.iterdir())):
                return
            remove_tree(parent)


def _copy_tree(source: str, destination: str, copy: Callable[[str, str], object]) -> None:
    """shutil.copytree takes several times as long, and this runs twice for every published file."""
    Path(destination).mkdir()
    for entry in os.scandir(source):
        path = f"{destination}/{entry.name}"
        if entry.is_symlink():
            shutil.copy(entry.path, path, follow_symlinks=False)
        elif entry.is_dir():
            _copy_tree(entry.path, path, copy)
        else:
            copy(entry.path, path)
