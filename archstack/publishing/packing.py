"""Write a tree's installations, or the init files, as a tarball with signed metadata."""

import hashlib
import os
import stat
import tarfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO

import zstandard

from archstack.model import origin
from archstack.model.origin import Origin
from archstack.model.repository import site_repository
from archstack.plumbing.files import temporary_sibling, write_atomically
from archstack.publishing import rules, signing
from archstack.publishing.choosing import results_of
from archstack.publishing.manifest import (
    INIT,
    MAX_METADATA_BYTES,
    Build,
    Manifest,
    Member,
    Place,
    Unit,
    digest_of,
    metadata_of,
    signature_of,
)
from archstack.publishing.sbom import bill_of_materials
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import Record

LEVEL = 3
# The output is the same for any number, and each takes some 25 MB.
THREADS = min(4, os.cpu_count() or 1)
CHUNK = 2**20
# They hold the builder's whole environment, and whatever secrets were in it.
PRIVATE_IN_EASYBUILD_FOLDER = ("*.log", "*.log.*", "*_test_report.md", "reprod")
_TAR_TYPES = {"dir": tarfile.DIRTYPE, "file": tarfile.REGTYPE, "link": tarfile.SYMTYPE}


def pack(stack: Stack, tree: Tree | None, records: list[Record], out: Path, key: Path | None, max_gib: float) -> Path:
    """With no tree, the init files; with no key, unsigned. The metadata appears last: a tarball with it is whole."""
    subdir = tree.subdir if tree else INIT
    partial = temporary_sibling(out / "archstack.tar.zst")
    try:
        compressor = zstandard.ZstdCompressor(level=LEVEL, threads=THREADS, write_checksum=True)
        with partial.open("wb") as file, compressor.stream_writer(file) as stream:
            units = [_write_installation(stream, stack, tree, each) for each in records] if tree else []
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
        tarball = out / f"archstack-{stack.version}-{subdir.replace('/', '-')}-{sha256[:12]}.tar.zst"
        partial.replace(tarball)
    except rules.Refusal as refusal:
        raise rules.Refusal(f"{subdir} cannot be packed: {refusal}.") from refusal
    finally:
        partial.unlink(missing_ok=True)
    if signature:
        write_atomically(signature_of(tarball), signature)
    write_atomically(metadata_of(tarball), data)
    return tarball


def _write_installation(stream: IO[bytes], stack: Stack, tree: Tree, record: Record) -> Unit:
    place = Place(stack.version, tree.subdir, record.module)
    members, _ = _write_members(stream, stack.root, place)
    if not (now := Record.load(tree, record.module)) or now.key != record.key:
        raise rules.Refusal(f"{record.module} is being rebuilt. Wait for that build")
    dependencies = {module: record.inputs[f"dependency {module}"] for module in record.dependencies}
    built = tree.record_file(record.module).stat().st_mtime_ns
    commit = origin.of_both(
        Origin(record.commit, record.commit_time), Origin(record.repository_commit, record.repository_commit_time)
    )
    build = Build(place, digest_of(members), record.key, built, *commit, dependencies)
    return Unit(build, members, results_of(tree, record))


def _write_init(stream: IO[bytes], stack: Stack) -> Unit:
    place = Place(stack.version, INIT, INIT)
    members, newest = _write_members(stream, stack.root, place)
    digest = digest_of(members)
    commit = origin.current()
    if repository := site_repository():
        commit = origin.of_both(commit, origin.of_repository(repository.folder))
    return Unit(Build(place, digest, digest, newest, *commit), members, {})


def _write_members(stream: IO[bytes], root: Path, place: Place) -> tuple[list[Member], int]:
    """Return them, and the time of the newest. Files keep their times, by which Python and Julia judge their caches."""
    members, newest = [], 0
    for path, status in (each for top in place.paths for each in _walk(root, top, f"{place.folder}/easybuild")):
        kind = {stat.S_IFDIR: "dir", stat.S_IFREG: "file", stat.S_IFLNK: "link"}.get(stat.S_IFMT(status.st_mode))
        if kind is None:
            raise rules.Refusal(f"{path!r} is a special file. Remove it in the recipe")
        mode = 0o777 if kind == "link" else 0o755 if kind == "dir" or status.st_mode & stat.S_IXUSR else 0o644
        # A project's folders are setgid for their group's sake. On a file, the rules must see it.
        mode |= status.st_mode & (stat.S_ISUID | stat.S_ISGID) if kind == "file" else 0
        header = tarfile.TarInfo(path)
        header.type, header.mode = _TAR_TYPES[kind], mode
        if kind == "file":
            header.size, header.mtime, newest = status.st_size, int(status.st_mtime), max(newest, status.st_mtime_ns)
        elif kind == "link":
            header.linkname = os.readlink(f"{root}/{path}")  # noqa: PTH115 (a Path would tidy it)
        stream.write(header.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape"))
        content = _write_content(stream, root / path, header.size) if kind == "file" else header.linkname
        members.append(Member(path, kind, mode, header.size, content))
    return members, newest


def _walk(root: Path, top: str, easybuild_folder: str) -> Iterator[tuple[str, os.stat_result]]:
    pending = [top]
    while pending:
        path = pending.pop()
        yield path, (status := os.lstat(f"{root}/{path}"))
        if stat.S_ISDIR(status.st_mode):
            private = PRIVATE_IN_EASYBUILD_FOLDER if path == easybuild_folder else ()
            names = sorted((entry.name for entry in os.scandir(f"{root}/{path}")), reverse=True)
            pending += (f"{path}/{name}" for name in names if not any(fnmatchcase(name, each) for each in private))


def _write_content(stream: IO[bytes], path: Path, size: int) -> str:
    digest, written = hashlib.sha256(), 0
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
            stream.write(chunk)
            written += len(chunk)
    if written != size:
        raise rules.Refusal(f"{path} changed while it was read. Wait for the build that writes it")
    stream.write(bytes(-size % tarfile.BLOCKSIZE))
    return digest.hexdigest()
