"""Verify a tarball, and unpack from it exactly what its metadata lists."""

from __future__ import annotations

import hashlib
import os
import tarfile
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import zstandard

from archstack.errors import InputError
from archstack.publishing import rules, signing
from archstack.publishing.manifest import MAX_METADATA_BYTES, Manifest, Member, metadata_of, signature_of
from archstack.publishing.rules import Refusal

CHUNK = 2**20
CHUNKS_AHEAD = 32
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

    def unpack(self, folder_of_digest: Mapping[str, Path]) -> None:
        """Write those builds, each under its folder as under a stack's root."""
        try:
            with self.path.open("rb") as file, ThreadPoolExecutor(1) as thread:
                stream = _ReadAhead(zstandard.ZstdDecompressor().stream_reader(file), thread)
                archive = tarfile.TarFile(fileobj=stream, encoding="utf-8")  # type: ignore[arg-type]
                for unit in self.manifest.units:
                    root = folder_of_digest.get(unit.build.digest)
                    for top in unit.build.place.paths if root else ():
                        Path(str(root), top).parent.mkdir(parents=True, exist_ok=True)
                    for member in unit.members:
                        header = _next_header(archive, member)
                        if root:
                            _write(member, header, stream, f"{root}/{member.path}")
                if extra := archive.next():
                    raise Refusal(f"it holds {extra.name!r}, which its metadata does not list")
        except (Refusal, tarfile.TarError, zstandard.ZstdError, RecursionError) as error:
            raise Refusal(f"{self.path.name} is refused: {error}.") from error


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


def _next_header(archive: tarfile.TarFile, member: Member) -> tarfile.TarInfo:
    header = archive.next()
    archive.members.clear()  # type: ignore[attr-defined]
    if header is None:
        raise Refusal(f"it ends before {member.path!r}")
    found = header.name, _KIND_OF_TYPE.get(header.type), header.mode, header.size, header.linkname
    if found != (*member[:4], member.content if member.kind == "link" else ""):
        raise Refusal(f"it holds {header.name!r} where, or in another form than, its metadata lists {member.path!r}")
    return header


def _write(member: Member, header: tarfile.TarInfo, stream: _ReadAhead, path: str) -> None:
    if member.kind == "dir":
        Path(path).mkdir()
    elif member.kind == "link":
        Path(path).symlink_to(member.content)
    else:
        digest = hashlib.sha256()
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, member.mode), "wb") as file:
            for piece in stream.pieces(member.size):
                digest.update(piece)
                file.write(piece)
            file.flush()
            os.utime(file.fileno(), (header.mtime, header.mtime))
        if digest.hexdigest() != member.content:
            raise Refusal(f"the hash of {member.path!r} is not the one that was signed")
