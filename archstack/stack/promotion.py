"""Make one of a stack's versions the one that users get."""

from collections.abc import Callable

from archstack.errors import ArchstackError, InputError, first_of, trying_to
from archstack.model.trees import family_of_tree, is_common, without_accelerator
from archstack.plumbing.files import symlink_atomically
from archstack.stack.layout import Stack

MAX_LISTED = 10


def point_latest_at(stack: Stack) -> None:
    """Switch the link in one step, so that a login gets either version whole."""
    symlink_atomically(stack.latest, stack.prefix.relative_to(stack.root))


def promote_if_first(stack: Stack) -> None:
    """Make the version live if users have no other: the root has no live version, or nothing is installed in it."""
    live = stack.live_version
    if live is None or (live != stack.version and not Stack(stack.root, live).installed_trees()):
        point_latest_at(stack)


def promote_in_root(stack: Stack, force: bool, dry_run: bool, say: Callable[[str], None]) -> None:
    """Make the version live in the root that it was built in."""
    if stack.is_published:
        raise InputError(f"{stack.root} is a published stack. Name it with --to, as you do for `publish`.")
    for note in check_promotion(stack, force):
        say(f"note: {note}")
    if not dry_run:
        with trying_to(f"replace {stack.latest}", "Check the root's permissions."):
            point_latest_at(stack)


def check_promotion(stack: Stack, force: bool) -> list[str]:
    """Refuse a version that would fail logins. Return sentences on what users would lose with it."""
    versions = [each.version for each in stack.versions()]
    if stack.version not in versions:
        remedy = "It has none: check the path."
        if versions:
            remedy = f"Choose from {', '.join(versions)}."
        raise InputError(f"The stack has no version {stack.version}. {remedy}")
    if not stack.installed_trees():
        raise ArchstackError(f"Nothing is installed in {stack.version}, so every login would fail. Fill it first.")
    live = Stack(stack.root, stack.live_version or stack.version)
    notes = []
    if unserved := _unserved_trees(live, stack):
        notes.append(f"Hosts that now get {', '.join(unserved)} may find no tree of theirs in {stack.version}.")
    if _has_own_lmod(live) and not _has_own_lmod(stack):
        notes.append(f"{live.version} has its own Lmod and {stack.version} has none, so hosts without one would fail.")
    if notes and not force:
        raise ArchstackError(f"{' '.join(notes)} Build what is lacking, or add --force.")
    if lost := sorted(_software(live) - _software(stack), key=str.lower):
        notes.append(f"{stack.version} lacks this software of {live.version}: {', '.join(first_of(lost, MAX_LISTED))}.")
    return notes


def _unserved_trees(live: Stack, new: Stack) -> list[str]:
    """Return the live trees of which the new version has neither the same, nor one that all those hosts run."""
    offered = {tree.subdir for tree in new.installed_trees()}
    unserved = []
    for tree in (each.subdir for each in live.installed_trees()):
        serving = {tree, without_accelerator(tree), f"{family_of_tree(tree)}/generic"}
        has_family = any(family_of_tree(each) == family_of_tree(tree) for each in offered)
        if serving.isdisjoint(offered) and not (is_common(tree) and has_family):
            unserved.append(tree)
    return unserved


def _software(stack: Stack) -> set[str]:
    return {module.partition("/")[0] for tree in stack.installed_trees() for module in tree.installed_modules()}


def _has_own_lmod(stack: Stack) -> bool:
    return "Lmod" in _software(stack)
