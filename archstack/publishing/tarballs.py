"""Verify a tarball, and unpack from it exactly what its metadata lists."""

from __future__ import annotations

import hashlib
import os
import tarfile
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

import zstandard

from archstack.errors import InputError
from archstack.model.audience import ANYONE, groups_of, in_words
from archstack.publishing import rules, signing
from archstack.publishing.manifest import (
    MAX_METADATA_BYTES,
    MEMBERS_FILE,
    Manifest,
    MemberTally,
    Unit,
    metadata_of,
    signature_of,
)
from archstack.publishing.rules import Refusal
from archstack.stack import inventory
from archstack.stack.access import give_to_group
from archstack.stack.inventory import Member
from archstack.stack.layout import Place

CHUNK = 2**20
CHUNKS_AHEAD = 32
MAX_KEPT_MEMBERS = 20_000
_KIND_OF_TYPE = {tarfile.DIRTYPE: "dir", tarfile.REGTYPE: "file", tarfile.SYMTYPE: "link"}


@dataclass(frozen=True)
class Tarball:
    path: Path
    manifest: Manifest
    signer: str

    @classmethod
    def verified(cls, path: Path, allowed_signers: Path, max_gib: float) -> Tarball:
        """Nothing is parsed before its signature has been checked."""
        try:
            with path.open("rb") as file:
                if not metadata_of(path).exists():
                    raise Refusal(f"it has no metadata, {metadata_of(path).name}. Copy all three files of `pack`")
                with metadata_of(path).open("rb") as metadata:
                    data = metadata.read(MAX_METADATA_BYTES + 1)
                if len(data) > MAX_METADATA_BYTES:
                    raise Refusal(f"its metadata is larger than the limit of {MAX_METADATA_BYTES >> 20} MiB")
                signer = signing.verify(data, signature_of(path), allowed_signers)
                manifest = Manifest.decode(data, metadata_of(path))
                rules.check_units(manifest.units, manifest.prefix, max_gib)
                if manifest.units[0].build.place.tree != manifest.target:
                    raise Refusal(f"it is for {manifest.target}, and holds {manifest.units[0].build.place}")
                is_whole = path.stat().st_size == manifest.size
                if not is_whole or hashlib.file_digest(file, "sha256").hexdigest() != manifest.sha256:
                    raise Refusal("its hash is not the one that was signed. Copy it again")
        except Refusal as refusal:
            raise Refusal(f"{path.name} is refused: {refusal}.") from refusal
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}. Name a tarball of `pack`.") from error
        return cls(path, manifest, signer)

    def without_lists(self) -> Tarball:
        """Return it without its longer lists of members, so that many can be held. Its digests still cover them."""
        if sum(len(unit.members) for unit in self.manifest.units) <= MAX_KEPT_MEMBERS:
            return self
        units = [replace(unit, members=[], unlisted=unit.extent) for unit in self.manifest.units]
        return replace(self, manifest=replace(self.manifest, units=units))

    def unpack(self, folder_of_digest: Mapping[str, Path]) -> None:
        """Write those builds, each under its folder as under a stack's root, and with the list of its members."""
        with self._reading() as (archive, stream):
            for unit in self._wanted_units(archive, folder_of_digest):
                root = folder_of_digest[unit.build.digest]
                if groups_of(unit.build.audience):
                    root.mkdir(0o700, parents=True)
                for top in unit.build.place.paths:
                    (root / top).parent.mkdir(parents=True, exist_ok=True)
                with inventory.writing_list(root / MEMBERS_FILE) as add_to_list:
                    for member in self._checked(unit, archive, partial(_write, stream, str(root))):
                        add_to_list(member)
                give_to_group(root / unit.build.place.folder, unit.build.audience)
                root.chmod(0o755)

    def copy_builds(
        self,
        digests: Collection[str],
        open_archive: Callable[[], AbstractContextManager[IO[bytes]]],
        file_to_read: Callable[[Place], str],
    ) -> Iterator[tuple[Unit, bytes]]:
        """Write each of those builds as a tar archive of its own. Then yield it, with the text of one of its files."""
        with self._reading() as (archive, stream):
            for unit in self._wanted_units(archive, digests):
                with open_archive() as output:
                    copier = _Copier(stream, output, file_to_read(unit.build.place))
                    deque(self._checked(unit, archive, copier.copy), maxlen=0)
                    output.write(bytes(2 * tarfile.BLOCKSIZE))
                yield unit, copier.text

    @contextmanager
    def _reading(self) -> Iterator[tuple[tarfile.TarFile, _ReadAhead]]:
        try:
            with self.path.open("rb") as file, ThreadPoolExecutor(1) as thread:
                stream = _ReadAhead(zstandard.ZstdDecompressor().stream_reader(file), thread)
                archive = tarfile.TarFile(fileobj=stream, encoding="utf-8")  # type: ignore[arg-type]
                yield archive, stream
                if extra := archive.next():
                    raise Refusal(f"it holds {extra.name!r}, which its metadata does not list")
        except (Refusal, tarfile.TarError, zstandard.ZstdError, RecursionError) as error:
            raise Refusal(f"{self.path.name} is refused: {error}.") from error

    def _wanted_units(self, archive: tarfile.TarFile, digests: Collection[str]) -> Iterator[Unit]:
        """Yield each when the archive stands at its start, and pass over the others."""
        for unit in self.manifest.units:
            if unit.build.digest in digests:
                yield unit
            else:
                deque(_headers(unit, archive), maxlen=0)

    def _checked(
        self, unit: Unit, archive: tarfile.TarFile, write: Callable[[Member, tarfile.TarInfo], Member]
    ) -> Iterator[Member]:
        """Yield each member once it is written, and refuse any that is not as it was signed."""
        place = unit.build.place
        checker, tally = rules.MemberChecker(place, self.manifest.prefix), MemberTally()
        for member, header in _headers(unit, archive):
            if unit.unlisted:
                checker.check(member)
                if tally.extent.size + member.size > unit.unlisted.size:
                    raise Refusal(f"{place} is larger than its metadata says")
            written = write(member, header)
            if unit.unlisted:
                tally.add(written)
            elif written != member:
                raise Refusal(f"the hash of {member.path!r} is not the one that was signed")
            yield written
        if unit.unlisted:
            checker.finish()
            if tally.digest != unit.build.digest:
                raise Refusal(f"the digest of {place} is not the one that was signed")


def verified_tarballs(paths: list[Path], allowed_signers: Path, max_gib: float) -> list[Tarball]:
    """Return the tarballs that a command names. As from `out/*`, metadata and signatures stand for their tarballs."""
    named = dict.fromkeys(Path(str(path).removesuffix(".json.sig").removesuffix(".json")) for path in paths)
    return [Tarball.verified(path, allowed_signers, max_gib).without_lists() for path in named]


def refuse_restricted(tarballs: list[Tarball], where: str, is_closed: bool) -> None:
    """Refuse what may not go to a place that has no groups, and that outsiders can read unless it is closed to them."""
    for tarball in tarballs:
        audience = tarball.manifest.audience
        refusal = f"{tarball.path.name} is refused: it is only for {in_words(audience)}"
        if groups_of(audience):
            raise Refusal(f"{refusal}, and {where} cannot keep others out. Publish it to a directory.")
        if audience != ANYONE and not is_closed:
            raise Refusal(f"{refusal}. Leave it out, or declare {where} closed to outsiders, if it is.")


@dataclass
class _Copier:
    stream: _ReadAhead
    output: IO[bytes]
    path_to_read: str
    text: bytes = b""

    def copy(self, member: Member, header: tarfile.TarInfo) -> Member:
        self.output.write(header.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape"))
        if member.kind != "file":
            return member
        digest = hashlib.sha256()
        for piece in self.stream.pieces(member.size):
            digest.update(piece)
            self.output.write(piece)
            if member.path == self.path_to_read and member.size <= CHUNK:
                self.text += piece
        self.output.write(bytes(-member.size % tarfile.BLOCKSIZE))
        return member._replace(content=digest.hexdigest())


class _ReadAhead:
    """What tarfile needs of a file. Another thread decompresses while this one hashes and writes."""

    def __init__(self, source: IO[bytes], thread: ThreadPoolExecutor) -> None:
        self._ask: Callable[[], Future[bytes]] = lambda: thread.submit(source.read, CHUNK)
        self._coming = deque(self._ask() for _ in range(CHUNKS_AHEAD))
        self._chunk, self._position = memoryview(b""), 0

    def pieces(self, size: int) -> Iterator[memoryview]:
        while size > 0:
            if not self._chunk:
                self._coming.append(self._ask())
                self._chunk = memoryview(self._coming.popleft().result())
            piece, self._chunk = self._chunk[:size], self._chunk[size:]
            if not piece:
                return
            size, self._position = size - len(piece), self._position + len(piece)
            yield piece

    def read(self, size: int) -> bytes:
        # tarfile would read an extended header of any size into memory.
        if not 0 <= size <= CHUNK:
            raise Refusal(f"it has a header of {size:,} bytes")
        return b"".join(self.pieces(size))

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        deque(self.pieces(position - self._position), maxlen=0)


def _headers(unit: Unit, archive: tarfile.TarFile) -> Iterator[tuple[Member, tarfile.TarInfo]]:
    """Yield the unit's members with their headers. An unlisted file is yielded without its hash."""
    for number in range(unit.extent.members):
        header = archive.next()
        archive.members.clear()  # type: ignore[attr-defined]
        if header is None:
            raise Refusal(f"it ends in the middle of {unit.build.place}")
        kind = _KIND_OF_TYPE.get(header.type, "special file")
        found = Member(header.name, kind, header.mode, header.size, header.linkname)
        member = found
        if not unit.unlisted:
            member = unit.members[number]
        expected = (*member[:3], member.size if kind == "file" else 0, member.content if kind == "link" else "")
        if found != expected or header.size < 0:
            raise Refusal(
                f"it holds {header.name!r} where, or in another form than, its metadata lists {member.path!r}"
            )
        yield member, header


def _write(stream: _ReadAhead, root: str, member: Member, header: tarfile.TarInfo) -> Member:
    """Write the member, and return it with the hash of what was written."""
    path = f"{root}/{member.path}"
    try:
        if member.kind == "dir":
            Path(path).mkdir()
            return member
        if member.kind == "link":
            Path(path).symlink_to(member.content)
            return member
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, member.mode)
    except FileExistsError as error:
        raise Refusal(f"it holds {member.path!r} twice") from error
    digest = hashlib.sha256()
    with os.fdopen(descriptor, "wb") as file:
        for piece in stream.pieces(member.size):
            digest.update(piece)
            file.write(piece)
        file.flush()
        os.utime(file.fileno(), (header.mtime, header.mtime))
        # This starts the writing to the disk, for which the switch to the new revision would otherwise wait.
        if member.size > CHUNK:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return member._replace(content=digest.hexdigest())
