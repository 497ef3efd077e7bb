"""Write a tree's installations, or the init files, as tarballs with signed metadata."""

import hashlib
import json
import os
import tarfile
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO

import zstandard

from archstack.eb.secrecy import PRIVATE_FILES
from archstack.model import origin
from archstack.model.audience import ANYONE
from archstack.model.origin import Origin
from archstack.model.repository import site_repository
from archstack.plumbing.files import temporary_sibling, write_atomically
from archstack.plumbing.redaction import without_credentials
from archstack.publishing import rules, signing
from archstack.publishing.choosing import results_of
from archstack.publishing.manifest import (
    INIT,
    MAX_MEMBERS,
    MAX_METADATA_BYTES,
    MODULE,
    Build,
    Manifest,
    MemberTally,
    Place,
    Unit,
    metadata_of,
    signature_of,
)
from archstack.publishing.sbom import bill_of_materials
from archstack.stack import inventory
from archstack.stack.inventory import Member
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import Record

LEVEL = 3
# The output is the same for any number, and each takes some 25 MB.
THREADS = min(4, os.cpu_count() or 1)
CHUNK = 2**20
# What one tarball's metadata is planned to take, which leaves room for an estimate that is too low.
METADATA_BUDGET = MAX_METADATA_BYTES * 3 // 4
MAX_NAMED_FILES = 10
_TAR_TYPES = {"dir": tarfile.DIRTYPE, "file": tarfile.REGTYPE, "link": tarfile.SYMTYPE}


@dataclass
class _Load:
    """What installations take of a tarball's limits."""

    members: int = 0
    size: int = 0
    metadata: int = 0

    def __add__(self, other: "_Load") -> "_Load":
        return _Load(self.members + other.members, self.size + other.size, self.metadata + other.metadata)

    @property
    def can_be_listed(self) -> bool:
        return self.members <= MAX_MEMBERS and self.metadata <= METADATA_BUDGET


def pack_tree(
    stack: Stack, tree: Tree, records: list[Record], out: Path, key: Path | None, max_gib: float, audience: str = ANYONE
) -> list[Path]:
    """Pack the installations into as many tarballs as the limits require."""
    groups: list[list[Record]] = []
    total = _Load()
    for record in records:
        load = _load_of(stack, tree, record)
        total += load
        if groups and total.can_be_listed and total.size <= max_gib * 2**30:
            groups[-1].append(record)
        else:
            groups.append([record])
            total = load
    return [pack(stack, tree, group, out, key, max_gib, audience) for group in groups]


def pack(
    stack: Stack,
    tree: Tree | None,
    records: list[Record],
    out: Path,
    key: Path | None,
    max_gib: float,
    audience: str = ANYONE,
) -> Path:
    """Write one tarball; with no tree, of the init files, and with no key, unsigned.

    The metadata appears last, so a tarball that has it is whole.
    """
    subdir = tree.subdir if tree else INIT
    partial = temporary_sibling(out / "archstack.tar.zst")
    try:
        if audience != ANYONE:
            partial.touch(0o600)
        compressor = zstandard.ZstdCompressor(level=LEVEL, threads=THREADS, write_checksum=True)
        with partial.open("wb") as file, compressor.stream_writer(file) as stream:
            units = [_write_installation(stream, stack, tree, each, audience) for each in records] if tree else []
            units = units or [_write_init(stream, stack)]
            stream.write(bytes(2 * tarfile.BLOCKSIZE))
        rules.check_units(units, str(stack.root), max_gib)
        with partial.open("rb") as written:
            sha256 = hashlib.file_digest(written, "sha256").hexdigest()
        data = Manifest(
            str(stack.root), subdir, units, partial.stat().st_size, sha256, bill_of_materials(records)
        ).encode()
        if len(data) > MAX_METADATA_BYTES:
            raise rules.Refusal(
                f"its metadata would exceed {MAX_METADATA_BYTES >> 20} MiB. Pack fewer modules at a time"
            )
        signature = signing.sign(data, key) if key else None
        mark = "" if audience == ANYONE else "-for-site"
        tarball = out / f"archstack-{stack.version}-{subdir.replace('/', '-')}{mark}-{sha256[:12]}.tar.zst"
        partial.replace(tarball)
    except rules.Refusal as refusal:
        raise rules.Refusal(f"{subdir} cannot be packed: {refusal}.") from refusal
    finally:
        partial.unlink(missing_ok=True)
    if signature:
        write_atomically(signature_of(tarball), signature)
    write_atomically(metadata_of(tarball), data)
    return tarball


def _load_of(stack: Stack, tree: Tree, record: Record) -> _Load:
    # The record's contents appear in the unit, and again in the bill of materials.
    load = _Load(metadata=2 * len(json.dumps(asdict(record))))
    for path, status in _walk(stack.root, Place(stack.version, tree.subdir, record.module)):
        member = inventory.described(stack.root, path, status)
        load += _Load(1, member.size, _listed_length(member))
    return load


def _listed_length(member: Member) -> int:
    """Return at least the bytes that the member takes in the metadata."""
    text = member.path if member.kind != "link" else member.path + member.content
    return 96 + (len(text) if text.isascii() else len(json.dumps(text)))


def _write_installation(stream: IO[bytes], stack: Stack, tree: Tree, record: Record, audience: str) -> Unit:
    if not MODULE.fullmatch(record.module):
        raise rules.Refusal(f"{record.module!r} has a character that no published module may have. Rename it")
    place = Place(stack.version, tree.subdir, record.module)
    writer = _MemberWriter(stream, stack.root, place)
    _check_against_inventory(tree, record.module, place, writer.write())
    if not (now := Record.load(tree, record.module)) or now.key != record.key:
        raise rules.Refusal(f"{record.module} is being rebuilt. Wait for that build")
    built = tree.record_file(record.module).stat().st_mtime_ns
    commit = origin.of_both(
        Origin(record.commit, record.commit_time), Origin(record.repository_commit, record.repository_commit_time)
    )
    build_only = tuple(record.build_only or ())
    build = Build(place, writer.tally.digest, record.key, built, *commit, record.dependency_keys, (), build_only)
    return writer.unit(replace(build, audience=audience), results_of(tree, record))


def _check_against_inventory(tree: Tree, module: str, place: Place, members: Iterator[Member]) -> None:
    """Go through the members, and refuse unless they are the files that were audited."""
    if not tree.inventory_file(module).exists():
        deque(members, maxlen=0)
        return
    inside = (member for member in members if member.path != place.module_file)
    relative = (member._replace(path="." + member.path.removeprefix(place.folder)) for member in inside)
    found = (member for member in relative if not inventory.is_unlisted(member.path))
    named = []
    for kind, path in inventory.differences(inventory.read_list(tree.inventory_file(module)), found):
        named.append(f"{path.removeprefix('./')} ({kind})")
        if len(named) == MAX_NAMED_FILES:
            break
    if named:
        raise rules.Refusal(f"{module} has changed since it was built and audited: {', '.join(named)}. Rebuild it")


def _write_init(stream: IO[bytes], stack: Stack) -> Unit:
    place = Place(stack.version, INIT, INIT)
    writer = _MemberWriter(stream, stack.root, place)
    deque(writer.write(), maxlen=0)
    commit = origin.current()
    if repository := site_repository():
        commit = origin.of_both(commit, origin.of_repository(repository.folder))
    return writer.unit(Build(place, writer.tally.digest, writer.tally.digest, writer.newest, *commit), {})


class _MemberWriter:
    """Writes the files of one place. It keeps their list only while the metadata has room for it."""

    def __init__(self, stream: IO[bytes], root: Path, place: Place) -> None:
        self._stream, self._root, self._place = stream, root, place
        self._members: list[Member] = []
        self._load = _Load()
        self.tally = MemberTally()
        self.newest = 0  # the time of the latest file

    def write(self) -> Iterator[Member]:
        """Yield each member once it is written. Files keep their times, by which Python and Julia judge caches."""
        checker = rules.MemberChecker(self._place, str(self._root))
        for path, status in _walk(self._root, self._place):
            member = inventory.described(self._root, path, status)
            checker.check(member)
            header = tarfile.TarInfo(path)
            header.type, header.mode = _TAR_TYPES[member.kind], member.mode
            if member.kind == "file":
                header.size, header.mtime = member.size, int(status.st_mtime)
                self.newest = max(self.newest, status.st_mtime_ns)
            elif member.kind == "link":
                header.linkname = member.content
            self._stream.write(header.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape"))
            if member.kind == "file":
                member = member._replace(content=_write_content(self._stream, f"{self._root}/{path}", member.size))
            self.tally.add(member)
            self._load += _Load(1, member.size, _listed_length(member))
            if self._load.can_be_listed:
                self._members.append(member)
            else:
                self._members.clear()
            yield member

    def unit(self, build: Build, results: dict[str, object]) -> Unit:
        return Unit(build, self._members, results, None if self._load.can_be_listed else self.tally.extent)


def _walk(root: Path, place: Place) -> Iterator[tuple[str, os.stat_result]]:
    easybuild_folder = f"{place.folder}/easybuild"
    # The metadata takes the place of the installation's own list of files.
    left_out = (*PRIVATE_FILES, place.tree_in(root).inventory_file(place.module).name)

    def is_left_out(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if folder != easybuild_folder:
            return False
        # An earlier release left the recipe's copy as it was.
        if name.endswith(".eb") and not (root / path).is_symlink():
            return without_credentials(recipe := (root / path).read_bytes()) != recipe
        return any(fnmatchcase(name, pattern) for pattern in left_out)

    for top in place.paths:
        yield from inventory.walk(root, top, is_left_out)


def _write_content(stream: IO[bytes], path: str, size: int) -> str:
    digest, written = hashlib.sha256(), 0
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each file costs time and memory)
        while chunk := file.read(CHUNK):
            digest.update(chunk)
            stream.write(chunk)
            written += len(chunk)
    if written != size:
        raise rules.Refusal(f"{path} changed while it was read. Wait for the build that writes it")
    stream.write(bytes(-size % tarfile.BLOCKSIZE))
    return digest.hexdigest()
