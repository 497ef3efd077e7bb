"""A tarball's metadata: what it holds, file by file, and what is known of each build."""

from __future__ import annotations

import hashlib
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from archstack.errors import InputError
from archstack.model.audience import ANYONE, AUDIENCE, narrowest
from archstack.model.targets import is_tree
from archstack.plumbing import stored
from archstack.stack.inventory import Member
from archstack.stack.layout import INIT, Place

FORMAT = 1
# Of metadata in which an installation has too many members to list. Its digest still covers each of them.
UNLISTED_FORMAT = 2
# Of metadata for software that is not for anyone. An earlier archstack would not know to keep that closed.
RESTRICTED_FORMAT = 3
MAX_METADATA_BYTES = 32 * 2**20
MAX_MEMBERS = 200_000  # that are listed
MAX_UNLISTED_MEMBERS = 5_000_000
_SECONDS_OF_SKEW = 3600
MAX_FILE_NAME = 255
MAX_PATH = 2048
# Beside the unpacked files of a build.
MEMBERS_FILE = "members.jsonl.gz"

# Printable ASCII, as for EasyBuild, without the quote and the backslash, which break its module files.
_PART = r"(?!\.)[ !#-.0-\[\]-~]+"
MODULE = re.compile(rf"(?!-){_PART}/(?!\.modulerc$)\.?{_PART}")


class Extent(NamedTuple):
    members: int
    size: int  # of their files, in bytes


class MemberTally:
    """Works out the digest and the extent of members that pass by one at a time."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256(b"[")
        self.extent = Extent(0, 0)

    def add(self, member: Member) -> None:
        self._hash.update(f"{', ' if self.extent.members else ''}{json.dumps(member)}".encode())
        self.extent = Extent(self.extent.members + 1, self.extent.size + member.size)

    @property
    def digest(self) -> str:
        """Return what `digest_of` would for the list of them."""
        closed = self._hash.copy()
        closed.update(b"]")
        return closed.hexdigest()


@dataclass(frozen=True)
class Build:
    """One state of a place."""

    place: Place
    digest: str  # of its members
    key: str
    built: int  # nanoseconds since 1970; within one root, a rebuild always has more
    commit: str | None
    commit_time: int | None
    dependencies: dict[str, str] = field(default_factory=dict)  # module: key
    stands_in_for: tuple[str, ...] = ()  # the keys of the builds that it was proved or declared compatible with
    build_only: tuple[str, ...] = ()  # those of its dependencies that it runs without
    audience: str = ANYONE
    builder: str | None = None  # the identity of the root that built it
    supersedes: tuple[str, ...] = ()  # the names of the builds that were published in its place before it

    @property
    def name(self) -> str:
        return f"{self.digest[:12]}-{self.built}"

    def is_older_than(self, other: Build) -> bool:
        """Return whether the other is known to be later. A late build of an early commit is older too."""
        if self.commit_time and other.commit_time and self.commit_time != other.commit_time:
            return self.commit_time < other.commit_time <= time.time() + _SECONDS_OF_SKEW
        return self.came_before(other)

    def came_before(self, other: Build) -> bool:
        """Return whether the other has replaced it, in the published stack or in the root that built both."""
        if self.name in other.supersedes:
            return True
        if self.builder and other.builder:
            return self.builder == other.builder and self.built < other.built
        # The bot and earlier releases name no root. A time that has not come yet proves nothing.
        return self.built < other.built <= (time.time() + _SECONDS_OF_SKEW) * 10**9

    def as_json(self) -> dict[str, Any]:
        content = {**vars(self), "place": [self.place.version, self.place.tree, self.place.module]}
        if self.audience == ANYONE:
            del content["audience"]
        if not self.builder:
            del content["builder"]
        return {name: value for name, value in content.items() if value != ()}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Build:
        version, tree, module = content["place"]
        build = stored.checked_as(cls)({**content, "place": (version, tree, module)})
        is_named_well = module == INIT if tree == INIT else is_tree(tree) and MODULE.fullmatch(module)
        if not (re.fullmatch(r"[0-9][0-9.]*", version) and is_named_well):
            raise ValueError(f"{content['place']} is no version, tree and module of a stack")
        if not re.fullmatch("[0-9a-f]{64}", build.digest):
            raise ValueError(f"{build.digest!r} is no digest")
        if strange := [module for module in build.dependencies if not MODULE.fullmatch(module)]:
            raise ValueError(f"{strange[0]!r} is no module")
        if not AUDIENCE.fullmatch(build.audience):
            raise ValueError(f"{build.audience!r} is no audience")
        return build


@dataclass(frozen=True)
class Unit:
    build: Build
    members: list[Member]
    results: dict[str, Any]  # of the audit and the tests
    unlisted: Extent | None = None  # in place of the members, if they are known only from the tarball

    @property
    def extent(self) -> Extent:
        return self.unlisted or Extent(len(self.members), sum(member.size for member in self.members))

    def as_json(self) -> dict[str, Any]:
        content = {**self.build.as_json(), "results": self.results, "members": self.members}
        if self.unlisted:
            content["unlisted"] = self.unlisted._asdict()
        return content

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Unit:
        members, unlisted = list(map(_member, content.pop("members"))), None
        if "unlisted" in content:
            unlisted = Extent(int(content["unlisted"]["members"]), int(content["unlisted"]["size"]))
            if members or min(unlisted) < 0:
                raise ValueError(f"{unlisted} is no extent of unlisted members")
        return cls(Build.from_json(content), members, dict(content["results"]), unlisted)


@dataclass(frozen=True)
class Manifest:
    prefix: str
    target: str
    units: list[Unit]
    size: int  # of the tarball
    sha256: str
    sbom: dict[str, Any] = field(default_factory=dict)

    @property
    def members(self) -> Iterator[Member]:
        return (member for unit in self.units for member in unit.members)

    @property
    def audience(self) -> str:
        return narrowest(unit.build.audience for unit in self.units)

    def encode(self) -> bytes:
        units = [unit.as_json() for unit in self.units]
        version = FORMAT
        if any(unit.unlisted for unit in self.units):
            version = UNLISTED_FORMAT
        if self.audience != ANYONE:
            version = RESTRICTED_FORMAT
        content = {"format": version, "prefix": self.prefix, "target": self.target}
        content |= {"tarball": {"size": self.size, "sha256": self.sha256}, "sbom": self.sbom, "units": units}
        return json.dumps(content, separators=(",", ":")).encode() + b"\n"

    @classmethod
    def decode(cls, data: bytes, name: Path) -> Manifest:
        try:
            content = stored.parse(data, RESTRICTED_FORMAT, name)
            units = [Unit.from_json(unit) for unit in content["units"]]
            tarball = content["tarball"]
            return cls(str(content["prefix"]), str(content["target"]), units, int(tarball["size"]), tarball["sha256"])
        except stored.MALFORMED as error:
            raise InputError(
                f"{name} is no metadata of `archstack pack` ({stored.cause_of(error)}). Pack it again."
            ) from error


def _member(row: list[Any]) -> Member:
    if list(map(type, row)) != [str, str, int, int, str] or row[3] < 0:
        raise ValueError(f"{str(row)[:200]} is no member")
    return Member(*row)


def digest_of(members: list[Member]) -> str:
    return hashlib.sha256(json.dumps(members).encode()).hexdigest()


def metadata_of(tarball: Path) -> Path:
    return tarball.with_name(f"{tarball.name}.json")


def signature_of(tarball: Path) -> Path:
    return tarball.with_name(f"{tarball.name}.json.sig")
