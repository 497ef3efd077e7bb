"""Lmod's files for a published tree. They name the final prefix, where the tree may not be yet."""

import shutil
from collections.abc import Callable
from pathlib import Path

from archstack.errors import ArchstackError
from archstack.plumbing.files import remove_tree
from archstack.publishing.changes import Change
from archstack.publishing.revision import Revision, is_empty
from archstack.stack import lmodcache
from archstack.stack.layout import INIT, Stack, Tree
from archstack.stack.lmodcache import Spider
from archstack.stack.module_index import RULES_FILE


def trees_of(revision: Revision) -> set[tuple[str, str]]:
    return {(stack.version, tree.subdir) for stack in revision.stacks() for tree in stack.installed_trees()}


def update(
    revision: Revision, changes: list[Change], trees_before: set[tuple[str, str]], prefix: str, spider: Spider | None
) -> None:
    """Bring the files of the changed trees up to date, and remove those of a tree that has lost its last module."""
    names: dict[tuple[str, str], set[str]] = {}
    for change in changes:
        if change.place.tree != INIT:
            names.setdefault((change.place.version, change.place.tree), set()).add(change.place.module.split("/")[0])
    for version, subdir in names:
        tree = Tree(Stack(revision.root, version).prefix, subdir)
        if not any(tree.modules.glob("*/")):
            remove_files(tree)
    trees = trees_of(revision)
    # Which twins a tree hides depends on the other trees, and new init files may read its rules in a new way.
    is_for_all = trees != trees_before or any(change.place.tree == INIT for change in changes)
    for version, subdir in trees if is_for_all else trees & names.keys():
        tree = Tree(Stack(revision.root, version).prefix, subdir)
        final_tree = Tree(Stack(Path(prefix), version).prefix, subdir)
        lmodcache.update(tree, spider, names.get((version, subdir), ()), final_tree)
        if spider and not lmodcache.cache_file(tree).exists():
            raise ArchstackError(f"{spider.lmod.with_name('spider')} failed on the modules of {subdir}.")


def remove_files(tree: Tree) -> None:
    """Without its modules/all, a tree is not offered to any host."""
    remove_tree(tree.lmod)
    remove_tree(tree.modules.parent)
    for folder in (tree.path, *tree.path.parents):
        if folder == tree.prefix or not is_empty(folder):
            return
        remove_tree(folder)


def copy(source: Tree, destination: Tree, link: Callable[[Path, Path], object] = shutil.copy2) -> None:
    """Give the destination the source's files. They are replaced and never edited, so `link` may share them."""
    if not source.is_installed:
        remove_files(destination)
        return
    # With what a killed publisher left half written.
    remove_tree(destination.lmod)
    (destination.modules / RULES_FILE).unlink(missing_ok=True)
    for path in (*source.lmod.rglob("*"), source.modules / RULES_FILE):
        if path.is_file():
            (copied := destination.path / path.relative_to(source.path)).parent.mkdir(parents=True, exist_ok=True)
            link(path, copied)
