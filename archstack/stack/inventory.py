"""List an installation's files with their hashes, and compare such lists. No list is ever held in memory.

A list is a gzipped file of JSON lines: its format, and then its members in the order of `walk`.
"""

import contextlib
import gzip
import hashlib
import json
import os
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from archstack.errors import ArchstackError
from archstack.plumbing import stored
from archstack.plumbing.files import temporary_sibling
from archstack.stack.layout import Tree

FORMAT = 1
CATALOG_MARKER = ".cvmfscatalog"
_KINDS = {stat.S_IFDIR: "dir", stat.S_IFREG: "file", stat.S_IFLNK: "link"}


class Member(NamedTuple):
    path: str  # from the root of the stack; in an installation's own list, from that installation
    kind: str  # "dir", "file" or "link"
    mode: int
    size: int
    content: str  # a file's SHA-256, or a link's target


class Difference(NamedTuple):
    kind: str  # "missing", "changed" or "stray"
    path: str


def walk(root: Path, top: str, is_left_out: Callable[[str], bool]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and all under it, each folder before its entries, and those by name. Links are not followed."""
    pending = [top]
    while pending:
        path = pending.pop()
        yield path, (status := os.lstat(f"{root}/{path}"))
        if stat.S_ISDIR(status.st_mode):
            names = sorted((entry.name for entry in os.scandir(f"{root}/{path}")), reverse=True)
            pending += (each for name in names if not is_left_out(each := f"{path}/{name}"))


def described(root: Path, path: str, status: os.stat_result) -> Member:
    """Return the member, without a file's hash. Of its permissions, only those count that a recipe decides."""
    kind = _KINDS.get(stat.S_IFMT(status.st_mode), "special file")
    if kind == "link":
        return Member(path, kind, 0o777, 0, os.readlink(f"{root}/{path}"))  # noqa: PTH115 (a Path would tidy it)
    if kind != "file":
        return Member(path, kind, 0o755, 0, "")
    mode = 0o644
    if status.st_mode & stat.S_IXUSR:
        mode = 0o755
    return Member(path, kind, mode | status.st_mode & (stat.S_ISUID | stat.S_ISGID), status.st_size, "")


def members_on_disk(root: Path, top: str, is_left_out: Callable[[str], bool]) -> Iterator[Member]:
    if not os.path.lexists(root / top):
        return
    for path, status in walk(root, top, is_left_out):
        member = described(root, path, status)
        if member.kind == "file":
            with (root / path).open("rb") as file:
                member = member._replace(content=hashlib.file_digest(file, "sha256").hexdigest())
        yield member


@contextlib.contextmanager
def writing_list(path: Path) -> Iterator[Callable[[Member], object]]:
    """Yield a function that adds a member. The list appears when it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = temporary_sibling(path)
    try:
        with gzip.open(partial, "wt", compresslevel=1) as file:
            file.write(json.dumps({"format": FORMAT}) + "\n")
            yield lambda member: file.write(json.dumps(member) + "\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_list(path: Path) -> Iterator[Member]:
    try:
        with gzip.open(path, "rt") as file:
            stored.parse(file.readline(), FORMAT, path)
            for line in file:
                yield Member(*json.loads(line))
    except (gzip.BadGzipFile, zlib.error, EOFError, *stored.MALFORMED) as error:
        raise ArchstackError(f"The list of files {path} is damaged. Build its installation again.") from error


def differences(expected: Iterable[Member], found: Iterable[Member]) -> Iterator[Difference]:
    """Compare two lists that are in the order of `walk`."""
    olds, news = iter(expected), iter(found)
    old, new = next(olds, None), next(news, None)
    while old or new:
        if old and new and old.path == new.path:
            if old != new:
                yield Difference("changed", old.path)
            old, new = next(olds, None), next(news, None)
        elif old and (new is None or old.path.split("/") < new.path.split("/")):
            yield Difference("missing", old.path)
            old = next(olds, None)
        elif new:
            yield Difference("stray", new.path)
            new = next(news, None)


def is_by_product(path: str) -> bool:
    """Return whether the path is one that Python or CernVM-FS adds to software that is merely used or served."""
    return path.endswith(f"/{CATALOG_MARKER}") or "/__pycache__/" in f"{path}/"


def is_added_by_use(path: str) -> bool:
    """Return whether using, serving or testing a published installation may have written this."""
    return is_by_product(path) or path.endswith("/easybuild/archstack-test.json")


def is_unlisted(path: str) -> bool:
    """Return whether an installation's own list leaves this out. Its paths begin with `./`."""
    # Logs, records and the results of checks are written there after the build.
    return is_by_product(path) or f"{path}/".startswith("./easybuild/")


def save(tree: Tree, module: str) -> None:
    """List the installation's files as they are now."""
    with writing_list(tree.inventory_file(module)) as add:
        for member in members_on_disk(tree.installation(module), ".", is_unlisted):
            add(member)


def changes_since_build(tree: Tree, module: str) -> Iterator[Difference]:
    """Compare an installation that has a list with it."""
    found = members_on_disk(tree.installation(module), ".", is_unlisted)
    return differences(read_list(tree.inventory_file(module)), found)
