"""Take installations out of the root that they were built in."""

import contextlib
import os
from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from pathlib import Path

from archstack.build import failed
from archstack.errors import ArchstackError, InputError, StillNeeded
from archstack.plumbing.files import remove_tree
from archstack.publishing.overlay import NEW_FILES_VARIABLE
from archstack.stack import damage
from archstack.stack.graph import AfterChanges, Installation, Installed, module_named
from archstack.stack.layout import Stack, Tree, installed_trees_in
from archstack.stack.lmodcache import changing_modules
from archstack.stack.locks import InstallationLocks
from archstack.stack.transaction import Transaction, put_back_abandoned


def refuse_published(stack: Stack) -> None:
    if stack.is_published or os.environ.get(NEW_FILES_VARIABLE):
        raise InputError(f"{stack.root} is a published stack. Use `archstack unpublish`, with --to as for `publish`.")


def with_extensions(stack: Stack) -> Installed:
    """Return the stack's installations, and what the site and this user have built on them with archstack-extend."""
    folders = [os.environ.get(f"ARCHSTACK_{whose}_INSTALL") for whose in ("USER", "PROJECT")]
    folders.append(os.path.expanduser("~/.local/share/archstack-extend"))  # noqa: PTH111
    prefixes = {Stack(Path(folder), stack.version).prefix for folder in folders if folder} - {stack.prefix}
    prefixes.add(stack.host_injections / stack.version)
    return Installed(
        [*stack.installed_trees(), *(tree for each in prefixes for tree in installed_trees_in(each))], stack
    )


def chosen(stack: Stack, names: Sequence[str], trees: Collection[Tree], with_dependants: bool) -> list[Installation]:
    """Return what has to go, each before what it needs. Refuse to leave anything without what it needs."""
    installed = with_extensions(stack)
    candidates = [each for each in installed if each.tree in trees]
    where = "in the tree of that target"
    if len(trees) == len(stack.installed_trees()):
        where = f"in {stack.root}"
    modules = {module_named(name, (each.module for each in candidates), where) for name in names}
    named = [each for each in candidates if each.module in modules]
    dependants = installed.dependants_of(named)
    if dependants and not with_dependants:
        raise StillNeeded(modules, map(str, dependants), "remove")
    for each in dependants:
        if not each.tree.prefix.is_relative_to(stack.root):
            raise ArchstackError(f"Nothing was changed, because {each.tree.installation(each.module)} needs it.")
    going = [*named, *dependants]
    for breach in AfterChanges(installed, {each.place: None for each in going}).new_breaches():
        if any(each.module == breach.dependant.module for each in going):
            raise ArchstackError(
                f"Nothing was changed, because users would then get an earlier build that no longer fits: {breach}. "
                f"Remove {breach.dependant.module} from every tree too."
            )
    return installed.in_order(going)[::-1]


def remove(stack: Stack, installations: list[Installation], lmod: Path | None, tell: Callable[[str], object]) -> None:
    """Remove them in that order, so that whatever a crash leaves is whole and has all that it needs."""
    stack.open_for_writing()
    for tree in {each.tree for each in installations}:
        put_back_abandoned(tree, lmod)
    locks = InstallationLocks(tell)
    try:
        # Every reason to refuse is found before the first module goes.
        for each in installations:
            each.tree.pending(each.module).mkdir(parents=True, exist_ok=True)
            locks.write(each.tree, each.module)
            Transaction(each.tree, each.module).check_replaceable()
        if late := with_extensions(stack).dependants_of(installations):
            raise ArchstackError(f"{late[0]} has been built on it meanwhile, so nothing was removed. Run this again.")
        for tree, group in groupby(installations, key=lambda each: each.tree):
            _withdraw(tree, [each.module for each in group], lmod)
        for each in installations:
            _delete_files(stack, each)
    finally:
        locks.release()


def _withdraw(tree: Tree, modules: list[str], lmod: Path | None) -> None:
    with changing_modules(tree, lmod):
        for file in map(tree.module_file, modules):
            file.unlink(missing_ok=True)
            if (link := file.with_name("default")).is_symlink() and not link.exists():
                link.unlink()
            # Without its modules/all, an empty tree is offered to no host.
            with contextlib.suppress(OSError):
                file.parent.rmdir()
                tree.modules.rmdir()


def _delete_files(stack: Stack, installation: Installation) -> None:
    tree, module = installation.tree, installation.module
    # Unless a new build of it has begun, which takes the folder over.
    if not (tree.change_marker(module).exists() or tree.twin_uses_folder(module)):
        remove_tree(tree.installation(module))
        with contextlib.suppress(OSError):
            tree.installation(module).parent.rmdir()
    damage.clear(tree, module)
    tree.retest_file(module).unlink(missing_ok=True)
    failed.forget(stack, tree, module)
    tree.request_marker(module).unlink(missing_ok=True)
