"""The files of a mirror: one signed index, which names a list for each tree, which names an archive for each build.

Lists and archives are named by their hashes and never change, so the index alone switches from one state to the next.
"""

from __future__ import annotations

import hashlib
import io
import json
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from archstack.model.targets import is_tree
from archstack.plumbing import stored
from archstack.publishing import signing
from archstack.publishing.manifest import Build, Manifest, Unit
from archstack.publishing.rules import Refusal
from archstack.stack.graph import Graph
from archstack.stack.layout import INIT, Place, version_order

FORMAT = 1
VALID_DAYS = 365
KEPT_REVISIONS = 10
INDEX_FILE = "index.signed"
MAX_INDEX_BYTES = 2**20
MAX_LIST_BYTES = 64 * 2**20
_END_OF_SIGNATURE = b"-----END SSH SIGNATURE-----\n"
_MALFORMED = (*stored.MALFORMED, zstandard.ZstdError)


class Blob(NamedTuple):
    """A list or an archive."""

    sha256: str
    size: int

    @property
    def name(self) -> str:
        return f"files/{self.sha256}.zst"

    @classmethod
    def from_json(cls, row: list[Any]) -> Blob:
        sha256, size = row
        if not re.fullmatch("[0-9a-f]{64}", sha256) or int(size) < 0:
            raise ValueError(f"{row} is no hash and size")
        return cls(sha256, int(size))

    @classmethod
    def of(cls, path: Path) -> Blob:
        with path.open("rb") as file:
            return cls(hashlib.file_digest(file, "sha256").hexdigest(), path.stat().st_size)


@dataclass(frozen=True)
class Entry:
    """One build. Its members are not listed, but its digest covers each of them."""

    unit: Unit
    archive: Blob
    about: dict[str, Any]  # for the catalogue: a part of its record, or the init files' rules for modules

    @property
    def build(self) -> Build:
        return self.unit.build

    def manifest(self, prefix: str) -> Manifest:
        return Manifest(prefix, self.build.place.tree, [self.unit], self.archive.size, self.archive.sha256)


@dataclass(frozen=True)
class Index:
    prefix: str
    revision: int = 0
    time: int = 0  # nanoseconds since 1970; it grows with each revision, even if the mirror is made afresh
    lists: dict[tuple[str, str], Blob] = field(default_factory=dict)  # by version and tree
    live: str | None = None  # the version that a first pull takes
    valid_days: int = VALID_DAYS  # from its time on
    restores: int | None = None  # the revision that a rollback has brought back
    earlier: list[Index] = field(default_factory=list)  # the last few revisions

    @property
    def versions(self) -> list[str]:
        return sorted({version for version, tree in self.lists if tree == INIT}, key=version_order)

    @property
    def live_version(self) -> str:
        """An index of an earlier release names none, and stood for its latest."""
        return self.live if self.live in self.versions else max(self.versions, key=version_order, default="")

    def followed_by(self, **changes: Any) -> Index:
        """Return the next revision."""
        earlier = [*self.earlier, replace(self, earlier=[])][-KEPT_REVISIONS:] if self.revision else []
        usual: dict[str, Any] = {
            "revision": self.revision + 1,
            "earlier": earlier,
            "restores": None,
            "live": self.live_version or None,
        }
        return replace(self, **usual | changes)

    def as_json(self) -> dict[str, Any]:
        rows = [[*place, list(blob)] for place, blob in sorted(self.lists.items())]
        return {**vars(self), "lists": rows, "earlier": [each.as_json() for each in self.earlier]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Index:
        lists = {(version, tree): Blob.from_json(blob) for version, tree, blob in fields["lists"]}
        if not all(
            re.fullmatch(r"[0-9][0-9.]*", version) and (tree == INIT or is_tree(tree)) for version, tree in lists
        ):
            raise ValueError("it names something that is no version and tree")
        return stored.checked_as(cls)(
            {**fields, "lists": lists, "earlier": list(map(cls.from_json, fields.get("earlier", [])))}
        )

    def signed(self, key: Path) -> bytes:
        data = json.dumps({"format": FORMAT, **self.as_json()}).encode() + b"\n"
        return signing.sign(data, key) + data

    @classmethod
    def verified(cls, content: bytes, allowed_signers: Path, own_key: Path | None = None) -> Index:
        """Return the index, once its signature has been checked. It may also be that of the keeper's own key."""
        signature, end, data = content.partition(_END_OF_SIGNATURE)
        if not end:
            raise Refusal("it has no signature, so this may be no mirror of archstack's")
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(signature + end)
            try:
                signing.verify(data, Path(file.name), allowed_signers)
            except Refusal:
                if not (own_key and signing.is_by(own_key, data, Path(file.name))):
                    raise
        try:
            return cls.from_json(stored.parse(data, FORMAT, "The mirror"))
        except _MALFORMED as error:
            raise Refusal(f"it is malformed ({error!r})") from error


def encoded_list(entries: Iterable[Entry]) -> bytes:
    rows = [{**each.unit.as_json(), "archive": each.archive, "about": each.about} for each in entries]
    data = json.dumps(sorted(rows, key=lambda row: row["place"]), separators=(",", ":"), sort_keys=True).encode()
    if len(data) > MAX_LIST_BYTES:
        raise Refusal(f"A tree's list would exceed the limit of {MAX_LIST_BYTES >> 20} MiB. Use several mirrors.")
    return zstandard.compress(data)


def read_list(path: Path, blob: Blob) -> dict[Place, Entry]:
    """Return the entries of a list, if the very bytes that were read are those that the index names."""
    with path.open("rb") as stored:
        content = stored.read(min(blob.size, MAX_LIST_BYTES) + 1)
    if hashlib.sha256(content).hexdigest() != blob.sha256:
        raise Refusal(f"The list {path.name} is not the one that was signed.")
    try:
        with zstandard.open(io.BytesIO(content)) as file:
            data = file.read(MAX_LIST_BYTES + 1)
        if len(data) > MAX_LIST_BYTES:
            raise Refusal(
                f"The list {path.name} is refused: it is larger than the limit of {MAX_LIST_BYTES >> 20} MiB."
            )
        entries = (
            Entry(Unit.from_json(row), Blob.from_json(row["archive"]), dict(row["about"])) for row in json.loads(data)
        )
        return {entry.build.place: entry for entry in entries}
    except _MALFORMED as error:
        raise Refusal(f"The list {path.name} is refused: it is malformed ({error!r}).") from error


@dataclass
class Contents(Graph[Build]):
    """A mirror's builds, or some of them."""

    entries: dict[Place, Entry]

    def build_at(self, place: Place) -> Build | None:
        if place in self.entries:
            return self.entries[place].build
        return None

    def trees(self, version: str) -> list[str]:
        return sorted({place.tree for place in self.entries if place.version == version} - {INIT})

    def builds(self, version: str | None = None) -> list[Build]:
        return [entry.build for place, entry in self.entries.items() if version in (None, place.version)]
