"""Choose which of a stack's installations go into tarballs, and pack all of them or none."""

import hashlib
import json
import os
import tarfile
import tempfile
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO

import zstandard

from archstack.build.lookup import usual_folders
from archstack.eb.init_folder import init_is_current, write_init
from archstack.eb.secrecy import PRIVATE_FILES
from archstack.errors import InputError
from archstack.model import origin
from archstack.model.audience import ANYONE, groups_of
from archstack.model.origin import Origin
from archstack.model.repository import SETTINGS_FILE, audience_decisions, site_repository
from archstack.model.targets import Target
from archstack.plumbing.files import temporary_sibling, write_atomically
from archstack.plumbing.redaction import without_credentials
from archstack.publishing import rules, signing
from archstack.publishing.manifest import (
    MAX_MEMBERS,
    MAX_METADATA_BYTES,
    MODULE,
    Build,
    Manifest,
    MemberTally,
    Unit,
    metadata_of,
    signature_of,
)
from archstack.publishing.overlay import refuse_outside_changes
from archstack.publishing.rules import Refusal, objection_to_results
from archstack.publishing.sbom import bill_of_materials
from archstack.stack import damage, inventory
from archstack.stack.audiences import Audiences, audience_of, explained
from archstack.stack.graph import Installation, Installed, modules_meant, suggestion_for
from archstack.stack.inventory import Member
from archstack.stack.layout import INIT, Place, Stack, Tree
from archstack.stack.locks import reading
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
class PackingList:
    records: dict[tuple[Tree, str], list[Record]] = field(default_factory=dict)  # by tree and audience
    left_out: list[str] = field(default_factory=list)

    @property
    def findings(self) -> dict[str, list[str]]:
        """Map each module of which the audit has warned to its findings."""
        found = {each.module: each.findings(tree) for (tree, _), listed in self.records.items() for each in listed}
        return {module: lines for module, lines in found.items() if lines}

    @property
    def site_only(self) -> dict[str, list[str]]:
        """Map each module that works only at the site that built it to what it needs there."""
        return {each.module: each.site_parts for listed in self.records.values() for each in listed if each.site_parts}


def named_installations(stack: Stack, target: Target, names: list[str], new_files: Path | None) -> list[Installation]:
    """Return the installations of the target's trees; if names are given, only those of that software."""
    if not (stack.has_software_for(target) or names or new_files):
        remedy = "Build it first, check --root, or name software of the common tree"
        raise InputError(f"Nothing is installed for {target.path} in {stack.root}. {remedy}.")
    installed = list(Installed(reversed(stack.trees(target).visible)))
    modules, named = {each.module for each in installed}, set()
    for name in names:
        if not (meant := modules_meant(name, modules)):
            raise InputError(f"{name} is not installed for {target.path}.{suggestion_for(name, modules)}")
        named.update(meant)
    return [each for each in installed if not names or each.module in named]


def choose(
    stack: Stack,
    target: Target,
    names: list[str],
    new_files: Path | None,
    among: Collection[str] | None = None,
    for_site: bool = False,
    accept_rehearsed: bool = False,
) -> PackingList:
    """Return the installations of the target's trees that can be packed; if given, only the named and the new ones."""
    graph = Installed(stack.trees(target).visible)
    selection, audiences = PackingList(), _audiences(stack, graph)
    if new_files:
        refuse_outside_changes(stack, new_files)
    for installation in named_installations(stack, target, names, new_files):
        tree, module, record = installation.tree, installation.module, installation.record
        if among is not None and module not in among:
            selection.left_out.append(f"{module}: it was installed after this command had begun")
            continue
        if new_files and not (new_files / tree.module_file(module).relative_to(stack.root)).is_file():
            if names:
                selection.left_out.append(f"{module}: it is published already")
            continue
        if later := list(filter(installation.is_older_than, graph.twins_of(installation.place))):
            selection.left_out.append(
                f"{module}: its build in {later[0].tree.subdir} supersedes the one in {tree.subdir}"
            )
            continue
        if harm := damage.described(tree, module):
            raise Refusal(f"{module} in {tree.subdir} was {harm}. Build it again.")
        if record is None:
            raise Refusal(f"{module} in {tree.subdir} has no record of its build. Build it again.")
        audience = audience_of(audiences.of(module))
        if audience != ANYONE and (not for_site or len(groups_of(audience)) > 1):
            selection.left_out.append(f"{module}: {explained(module, audiences.of(module))}")
            continue
        if unlocked := [source.name for source in record.sources if not source.is_locked]:
            raise Refusal(
                f"{module} was built from {unlocked[0]}, with no checksum. Run `archstack sources lock` first."
            )
        if objection := objection_to_results(results_of(tree, record)):
            raise Refusal(f"{module} in {tree.subdir} {objection}.")
        if record.evidence == "rehearsed" and not accept_rehearsed:
            raise Refusal(
                f"{module} in {tree.subdir} is only rehearsed ({record.evidence_note}). "
                "Build it from the source that its recipe pins, or for a trial add --accept-rehearsed."
            )
        selection.records.setdefault((tree, audience), []).append(record)
    return selection


def results_of(tree: Tree, record: Record) -> dict[str, object]:
    standing = record.standing(tree)
    results: dict[str, object] = {"audit": record.audit, "state": standing.state, "note": standing.record.evidence_note}
    origin = {"glibc_floor": record.glibc_floor, "glibc_needed": record.glibc_needed, "prebuilt_by": record.prebuilt_by}
    if findings := record.findings(tree):
        results["findings"] = findings
    if record.site_parts:
        results["site_parts"] = record.site_parts
    return results | {name: value for name, value in origin.items() if value}


def _audiences(stack: Stack, graph: Installed) -> Audiences:
    """Return the audiences by the given repository's word, or else by that of the stack's copy of one."""
    repository = site_repository()
    folder = repository.folder if repository else stack.repository_copy
    decisions = {}
    if (folder / SETTINGS_FILE).exists():
        decisions = audience_decisions(folder)
    return Audiences(graph, usual_folders(stack), decisions)


def pack_target(
    stack: Stack,
    target: Target,
    names: list[str],
    new_files: Path | None,
    out: Path,
    key: Path,
    max_gib: float,
    for_site: bool = False,
    accept_rehearsed: bool = False,
) -> tuple[PackingList, list[Path]]:
    """Return what was chosen, and its tarballs. Unless software is named, the init files are packed too."""
    modules = {each.module for each in named_installations(stack, target, names, new_files)}
    # They are signed as this archstack's, so they must be. They also carry the rules that were written by hand.
    if not names and os.access(stack.prefix, os.W_OK) and not stack.is_published:
        write_init(stack)
    elif not names and not init_is_current(stack):
        if not os.access(stack.prefix, os.W_OK):
            raise InputError(
                f"The init files of {stack.root} are not this archstack's, and the root is read-only. "
                "Run `archstack init` where it is writable, or name the software to pack without them."
            )
        write_init(stack)
    has_new_init = not new_files or any(map(Path.is_file, Stack(new_files, stack.version).init.rglob("*")))
    out.mkdir(parents=True, exist_ok=True)
    with reading(stack.trees(target).visible, modules), tempfile.TemporaryDirectory(prefix=".", dir=out) as folder:
        selection = choose(stack, target, names, new_files, modules, for_site, accept_rehearsed)
        staged = []
        for (tree, audience), records in selection.records.items():
            staged += pack_tree(stack, tree, records, Path(folder), key, max_gib, audience)
        if not names and has_new_init:
            staged.append(write_tarball(stack, None, [], Path(folder), key, max_gib))
        for path in (each for tarball in staged for each in (tarball, signature_of(tarball), metadata_of(tarball))):
            path.replace(out / path.name)
    return selection, [out / tarball.name for tarball in staged]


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
    return [write_tarball(stack, tree, group, out, key, max_gib, audience) for group in groups]


def write_tarball(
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
    subdir = INIT
    if tree:
        subdir = tree.subdir
    partial = temporary_sibling(out / "archstack.tar.zst")
    try:
        if audience != ANYONE:
            partial.touch(0o600)
        compressor = zstandard.ZstdCompressor(level=LEVEL, threads=THREADS, write_checksum=True)
        with partial.open("wb") as file, compressor.stream_writer(file) as stream:
            units = []
            if tree:
                units = [_write_installation(stream, stack, tree, each, audience) for each in records]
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
        signature = None
        if key:
            signature = signing.sign(data, key)
        mark = "-for-site"
        if audience == ANYONE:
            mark = ""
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
    build = Build(
        place,
        writer.tally.digest,
        record.key,
        built,
        *commit,
        record.dependency_keys,
        stands_in_for=tuple(record.stands_in_for),
        build_only=tuple(record.build_only or ()),
        audience=audience,
        builder=stack.identity,
    )
    return writer.unit(build, results_of(tree, record))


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
