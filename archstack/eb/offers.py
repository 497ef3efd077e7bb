"""The files in a folder that `sources import` was given, and how each is recognised."""

import contextlib
import hashlib
import os
import re
from functools import cached_property
from pathlib import Path

from archstack.model import resources
from archstack.model.repository import own_easyconfigs

SHA256 = re.compile(r"\b[0-9a-f]{64}\b")


def files_in(folder: str | None) -> dict[str, Path]:
    """Map names to the files in a folder and its subfolders. A second file of one name goes by its whole path."""
    walked = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names) if folder else ()
    found: dict[str, Path] = {}
    for path in sorted(path for path in walked if path.is_file()):
        found[str(path) if path.name in found else path.name] = path
    return found


class Offers:
    def __init__(self, by_name: dict[str, Path]) -> None:
        self.by_name = by_name

    @cached_property
    def by_checksum(self) -> dict[str, Path]:
        found = {}
        for path in self.by_name.values():
            # A folder of downloads may hold other people's files.
            with contextlib.suppress(OSError), path.open("rb") as file:
                found[hashlib.file_digest(file, "sha256").hexdigest()] = path
        return found

    def with_checksum(self, checksum: object) -> Path | None:
        """Return the file that has a recipe's checksum, which may be nested in tuples and dictionaries."""
        return next(filter(None, map(self.by_checksum.get, SHA256.findall(repr(checksum)))), None)

    def with_name(self, name: str, addresses: list[str]) -> Path | None:
        """Return the file of that name, or of the name under which wget or a browser saved it."""
        patterns = [re.escape(name), *(re.escape(address.rpartition("/")[2]) for address in addresses)]
        for address in addresses:
            if found := re.search(r"/([^/]+)/archive/(?:refs/tags/)?v?([^/]+)\.tar\.gz$", address):
                patterns.append(rf"{re.escape(found[1])}-{re.escape(found[2])}[0-9a-f]*\.tar\.gz")
        matches = (path for pattern in patterns for each, path in self.by_name.items() if re.fullmatch(pattern, each))
        return next(matches, None)

    def recipes(self) -> list[str]:
        """Return one recipe for each software that pins one of the files, out of all of ours and EasyBuild's."""
        paths = [*own_easyconfigs(), *resources.BASE.glob("*/*/*.eb")]
        paths += [path for folder in set(resources.easybuilds_recipe_folders()) for path in folder.glob("?/*/*.eb")]
        chosen = {}
        for path in sorted(paths):
            for checksum in self.by_checksum.keys() & SHA256.findall(path.read_text(errors="replace")):
                # A patch comes with its recipe, and need not be imported.
                if not (path.parent / self.by_checksum[checksum].name).exists():
                    chosen[path.parent.name, checksum] = str(path)
        return list(dict.fromkeys(chosen.values()))
