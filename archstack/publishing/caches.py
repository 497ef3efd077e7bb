"""Lmod's files for a published tree. They name the final prefix, where the tree may not be yet."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from archstack.errors import ArchstackError
from archstack.plumbing.files import remove_tree, write_atomically
from archstack.publishing.changes import Change
from archstack.publishing.manifest import INIT
from archstack.publishing.revision import Revision, is_empty
from archstack.stack import lmodcache
from archstack.stack.layout import Stack, Tree

_CACHE, _SETTINGS, _RULES = ".lmod/cache/spiderT.lua", ".lmod/lmodrc.lua", "modules/all/.modulerc.lua"
_TIMESTAMP = ".lmod/cache/timestamp"
_ADDITION = Path(__file__).with_name("cache_addition.lua")
_START_OF_ADDITION = "\n-- Software that was published later"


@dataclass(frozen=True)
class Spider:
    """Lmod, which runs the module files that it lists."""

    lmod: Path
    sandbox: Callable[[Path], list[str]] | None = None  # the start of a command that can read that folder


def trees_of(revision: Revision) -> set[tuple[str, str]]:
    return {(stack.version, tree.subdir) for stack in revision.stacks() for tree in stack.installed_trees()}


def update(
    revision: Revision, changes: list[Change], trees_before: set[tuple[str, str]], prefix: str, spider: Spider
) -> None:
    """Lmod reads only the software that changed, so the work does not grow with the tree."""
    names: dict[tuple[str, str], set[str]] = {}
    for change in changes:
        if change.place.tree != INIT:
            names.setdefault((change.place.version, change.place.tree), set()).add(change.place.module.split("/")[0])
    trees = trees_of(revision)
    # Which twins a tree hides depends on the other trees.
    is_whole = trees != trees_before or any(change.after is None for change in changes)
    for version, subdir in trees_before - trees:
        remove_files(Tree(Stack(revision.root, version).prefix, subdir))
    for version, subdir in trees if is_whole else names:
        stack = Stack(revision.root, version)
        tree = Tree(stack.prefix, subdir)
        installed = [path.name for path in tree.modules.iterdir() if path.is_dir()] if is_whole else None
        if installed == []:
            remove_files(tree)
        else:
            _write(stack, tree, None if is_whole else names[version, subdir], prefix, spider)


def remove_files(tree: Tree) -> None:
    """Without its modules/all, a tree is not offered to any host."""
    remove_tree(tree.lmod)
    remove_tree(tree.modules.parent)
    for folder in (tree.path, *tree.path.parents):
        if folder == tree.prefix or not is_empty(folder):
            return
        remove_tree(folder)


def copy(source: Tree, destination: Tree) -> None:
    if not source.is_installed:
        remove_files(destination)
    # With what a killed publisher left half written.
    remove_tree(destination.lmod)
    for path in destination.modules.glob(".*"):
        path.unlink()
    for name in (_CACHE, _SETTINGS, _RULES, _TIMESTAMP):
        if (source.path / name).exists():
            (destination.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source.path / name, destination.path / name)


def _write(stack: Stack, tree: Tree, changed: set[str] | None, prefix: str, spider: Spider) -> None:
    old = {name: (tree.path / name).read_text() for name in (_CACHE, _RULES) if changed and (tree.path / name).exists()}
    # Starting afresh once the additions outweigh the rest keeps both the file and the average cost small.
    if _CACHE not in old or 0 <= 2 * old[_CACHE].find(_START_OF_ADDITION) < len(old[_CACHE]):
        changed, old = {path.name for path in tree.modules.iterdir() if path.is_dir()}, {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Stack(Path(folder).resolve(), stack.version)
        part = Tree(scratch.prefix, tree.subdir)
        for name in changed or ():
            shutil.copytree(tree.modules / name, part.modules / name)
        for other in stack.installed_trees():
            Tree(scratch.prefix, other.subdir).path.mkdir(parents=True, exist_ok=True)
        lmodcache.refresh(part, spider.lmod, spider.sandbox(scratch.root) if spider.sandbox else ())
        if not (part.path / _CACHE).exists():
            raise ArchstackError(f"{spider.lmod.with_name('spider')} failed on the modules of {tree.subdir}.")
        new = {
            name: (part.path / name).read_text().replace(str(scratch.root), prefix)
            for name in (_CACHE, _SETTINGS, _RULES)
            if (part.path / name).exists()
        }
        if old:
            new[_CACHE] = old[_CACHE] + _ADDITION.read_text().replace("@CACHE@", new[_CACHE])
        if _RULES in old:
            new[_RULES] = "".join(dict.fromkeys((old[_RULES] + new[_RULES]).splitlines(keepends=True)))
        for name, text in new.items():
            write_atomically(tree.path / name, text)
        shutil.copy2(part.path / _TIMESTAMP, tree.path / _TIMESTAMP)
