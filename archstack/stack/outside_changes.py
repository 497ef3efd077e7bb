"""Find what has changed in a stack since a build began, apart from the work of other builds."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from archstack.stack import inventory
from archstack.stack.layout import Stack, Tree


@dataclass(frozen=True)
class OutsideChange:
    path: Path
    owner: tuple[Tree, str] | None = None  # the installed module that it belongs to


def in_installation(tree: Tree, module: str, since: int) -> Iterator[OutsideChange]:
    """Yield the changes to an installed module. Its files are hashed only if the time of one gives cause."""
    folder, owner = tree.installation(module), (tree, module)
    for path in (folder, tree.module_file(module), tree.record_file(module)):
        if not path.exists():
            # Its record may have been lost long ago.
            if not path.parent.exists() or _is_newer(path.parent.stat(), since):
                yield OutsideChange(path, owner)
                return
        elif path != folder and _is_newer(path.stat(), since):
            yield OutsideChange(path, owner)
    newer = set(_newer_paths(folder, since, inventory.is_unlisted))
    if newer and tree.inventory_file(module).exists():
        for kind, path_in_it in inventory.changes_since_build(tree, module):
            if (path_in_it.rpartition("/")[0] if kind == "missing" else path_in_it) in newer:
                yield OutsideChange(folder / path_in_it, owner)
    else:
        yield from (OutsideChange(path, owner) for path in _deepest(folder, newer, since))


def lost_in(tree: Tree) -> list[tuple[Tree, str]]:
    """Return the modules whose installation or record is missing, as after somebody has deleted it by hand."""
    return [(tree, module) for module in tree.installed_modules() if not tree.record_file(module).exists()]


def in_tree(tree: Tree, since: int, checked: set[tuple[Tree, str]]) -> Iterator[OutsideChange]:
    """Yield the changes to all of a tree but the `checked` modules, and those that a build has been working on."""
    modules = tree.installed_modules()
    for module in modules:
        if (tree, module) not in checked:
            found = _found(in_installation(tree, module, since))
            if found and not _was_worked_on(tree, module, since):
                yield from found
    for name in sorted(path.name for path in tree.software.glob("*")):
        yield from beside_versions(tree, name, since)
    module_files = set(map(tree.module_file, modules))
    for entry in tree.modules.glob("[!.]*"):
        found = _found(_beside(entry, module_files, since))
        if found and not _versions_worked_on(tree, entry.name, since):
            yield from found


def beside_versions(tree: Tree, name: str, since: int) -> Iterator[OutsideChange]:
    """Yield the changes in a software's folder that lie in none of its installations."""

    def busy_folders() -> set[Path]:
        return set(map(tree.installation, _versions_worked_on(tree, name, since)))

    folder = tree.software / name
    installed = set(map(tree.installation, tree.installed_versions_of(name)))
    found = _found(_beside(folder, installed | busy_folders(), since))
    # Again, since another build may have begun meanwhile. A build at work also accounts for the folder's own time.
    busy = busy_folders() if found else set()
    for change in found:
        if not any(change.path == folder or change.path.is_relative_to(each) for each in busy):
            yield change


def _versions_worked_on(tree: Tree, name: str, since: int) -> list[str]:
    modules = (f"{name}/{path.name}" for path in tree.pending(name).glob("*"))
    return [module for module in modules if _was_worked_on(tree, module, since)]


def _beside(folder: Path, known: set[Path], since: int) -> Iterator[OutsideChange]:
    newer = set(_newer_paths(folder, since, lambda path: folder / path in known or inventory.is_by_product(path)))
    yield from map(OutsideChange, _deepest(folder, newer, since))


def _found(changes: Iterator[OutsideChange]) -> list[OutsideChange]:
    """Return the changes; or none, if files vanish as they are read, which only a build at work does."""
    with contextlib.suppress(FileNotFoundError):
        return list(changes)
    return []


def in_init(stack: Stack, since: int) -> Iterator[OutsideChange]:
    """Yield the changes to the init files, unless another command has written them meanwhile."""
    found = _found(_beside(stack.init, set(), since))
    if not (stack.init_stamp.exists() and _is_newer(stack.init_stamp.stat(), since)):
        yield from found


def _was_worked_on(tree: Tree, module: str, since: int) -> bool:
    """A build creates its marker first and removes it last, and both change the time of the marker's folder."""
    marker = tree.change_marker(module)
    return marker.exists() or (marker.parent.exists() and marker.parent.stat().st_mtime_ns >= since)


def _is_newer(status: os.stat_result, since: int) -> bool:
    # A copy may keep an old mtime. But a new link elsewhere changes a file's ctime, and overlayfs changes a folder's.
    has_own_ctime = not stat.S_ISDIR(status.st_mode) and status.st_nlink == 1
    return (status.st_ctime_ns if has_own_ctime else status.st_mtime_ns) > since


def _newer_paths(top: Path, since: int, is_left_out: Callable[[str], bool]) -> Iterator[str]:
    if not top.is_dir():
        if os.path.lexists(top) and _is_newer(top.lstat(), since):
            yield "."
        return
    yield from (path for path, status in inventory.walk(top, ".", is_left_out) if _is_newer(status, since))


def _deepest(top: Path, newer: set[str], since: int) -> Iterator[Path]:
    """Leave out each folder that a new entry accounts for. One that remains has lost an entry."""
    for path in (top / each for each in sorted(newer)):
        if path.is_symlink() or not (path.is_dir() and any(_is_newer(each.lstat(), since) for each in path.iterdir())):
            yield path
