"""Remember which files of a root's source cache were downloaded, and so can be had again."""

from collections.abc import Iterator
from pathlib import Path

_ENDING = ".downloaded"


def mark(path: Path) -> None:
    _marker_of(path).write_text(_stamp(path))


def forget(path: Path) -> None:
    _marker_of(path).unlink(missing_ok=True)


def is_marked(path: Path) -> bool:
    """Return whether this very file was downloaded, and not one that a user has put in its place."""
    try:
        return _marker_of(path).read_text() == _stamp(path)
    except OSError:
        return False


def archives_in(cache: Path) -> Iterator[Path]:
    """Yield the files in a source cache, whether downloaded or not. No link is followed."""
    if cache.is_symlink():
        return
    for path in sorted(cache.glob("*")):
        if path.is_dir():
            yield from archives_in(path)
        elif not path.name.endswith(_ENDING):
            yield path


def _marker_of(path: Path) -> Path:
    return path.with_name(f".{path.name}{_ENDING}")


def _stamp(path: Path) -> str:
    status = path.lstat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}\n"
