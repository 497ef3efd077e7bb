"""Keep one live build of a module for each target, when its recipe moves between trees.

Twins are builds of one module in trees of which one lies under the other. The more specific one hides the other.
"""

import contextlib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from archstack.model.trees import TreeKind, is_common, kind_of, lies_under, without_accelerator
from archstack.plumbing.files import remove_tree, write_atomically
from archstack.stack.graph import Installed
from archstack.stack.layout import Tree, installed_trees_in
from archstack.stack.records import Record
from archstack.stack.transaction import Transaction


def superseded_by(newest: str, holders: Collection[str], trees: Iterable[str]) -> list[str]:
    """Return the trees whose build must go, given the tree of the newest build and those that hold the module.

    A more specific twin would hide it. A twin in `common` goes once every tree under it has another build.
    """
    hiding = [tree for tree in holders if lies_under(tree, newest)]
    for common in (tree for tree in holders if is_common(tree) and lies_under(newest, tree)):
        under = [tree for tree in trees if lies_under(tree, common)]
        has_cpu_tree = any(kind_of(tree) == TreeKind.CPU for tree in under)
        if has_cpu_tree and all(tree in holders or without_accelerator(tree) in holders for tree in under):
            hiding.append(common)
    return hiding


def retire_twins(tree: Tree, module: str, lmod: Path | None, tell: Callable[[str], object]) -> None:
    """Remove the builds that the one in this tree has superseded."""
    installed = {each.subdir: each for each in installed_trees_in(tree.prefix)}
    holders = [each.tree.subdir for each in Installed(installed.values()).builds_of(tree.prefix.name, module)]
    for subdir in superseded_by(tree.subdir, holders, installed):
        transaction = Transaction(installed[subdir], module, lmod, tell)
        transaction.begin(on_wait=lambda: tell("waiting for another build of this module..."))
        try:
            if tree.module_file(module).exists():
                record = Record.load(installed[subdir], module)
                write_atomically(installed[subdir].retired_file(module), record.key if record else "")
                transaction.withdraw()
                tell(f"it has replaced the build in {subdir}")
        finally:
            transaction.end()
    _remove_retired(list(installed.values()))


def _remove_retired(trees: list[Tree]) -> None:
    """Remove the folders of retired builds. One stays while the RPATH of something that was built on it leads there."""
    retired = [(tree, module) for tree in trees for module in tree.retired_modules()]
    if not retired:
        return
    needed = {pair for each in Installed(trees) for pair in each.dependencies.items()}
    for tree, module in retired:
        # A build of it may have begun again; and in an overlay, the folder may be the publisher's.
        with contextlib.suppress(OSError):
            if tree.module_file(module).exists():
                tree.retired_file(module).unlink()
            elif not ((module, tree.retired_file(module).read_text()) in needed or tree.change_marker(module).exists()):
                remove_tree(tree.installation(module))
                tree.retired_file(module).unlink()
