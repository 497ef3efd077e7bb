"""A folder of symlinks that running jobs see change in one step."""

import contextlib
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from archstack.errors import InputError
from archstack.plumbing.files import remove_tree, symlink_atomically


def replace_links(folder: Path, links: Mapping[str, Path]) -> None:
    """Make `folder` hold exactly these links, named relative to it. With none, remove it.

    A name may begin with `..`. Such a link lies in a folder of our own, in which `folder` is then nested.
    """
    depth = max((Path(name).parts.count("..") for name in links), default=0)
    inner = Path(*[".inner"] * depth)

    def fill(fresh: Path) -> None:
        (fresh / inner).mkdir(parents=True)
        for name, destination in links.items():
            (fresh / inner / name).parent.mkdir(parents=True, exist_ok=True)
            (fresh / inner / name).symlink_to(destination)

    replace_folder(folder, fill if links else None, inner)


def replace_folder(folder: Path, fill: Callable[[Path], None] | None, inner: Path = Path()) -> None:
    """Make `folder` hold what `fill` puts in a new one, or in its subfolder `inner`. With None, remove it."""
    if folder.exists() and not folder.is_symlink():
        raise InputError(f"{folder} was not made by archstack. Move it away, and run this again.")
    previous = None
    if folder.is_symlink():
        previous = folder.parent.joinpath(*folder.readlink().parts[:1])
    with _explaining_failure(folder):
        if fill:
            fresh = folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}")
            fill(fresh)
            symlink_atomically(folder, fresh.name / inner)
        else:
            folder.unlink(missing_ok=True)
        # A site's own symlink may lead anywhere; only a folder that was made here is deleted.
        if previous and previous.parent == folder.parent and previous.name.startswith(f".{folder.name}."):
            remove_tree(previous)


@contextlib.contextmanager
def _explaining_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Run this as the owner of host_injections, or of the folder that it links to."
        raise InputError(f"Cannot write {folder}: {error.strerror}. {remedy}") from error
