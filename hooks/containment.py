"""Fail a build that changes the stack outside its own installation, and mark what it has damaged."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError, print_msg

from archstack.eb import confinement, placement
from archstack.eb.failure import NOTE_PREFIX
from archstack.stack import damage, outside_changes
from archstack.stack.layout import Tree
from archstack.stack.outside_changes import OutsideChange
from archstack.stack.transaction import Transaction
from hooks import state

_ADVICE = "A recipe may write only to its own installation, %(installdir)s. Correct it."


def confine(command: list[str], environment: Mapping[str, str]) -> tuple[list[str], Mapping[str, str]]:
    """Return a shell command of the build as it is to be run, with its environment."""
    transaction = state.current().transaction
    if not (transaction and (bwrap := confinement.working_bubblewrap())):
        return command, environment
    stack = placement.stack()
    protected = [stack.prefix.parent, stack.host_injections, transaction.tree.prefix]
    return confinement.confined(bwrap, protected, transaction.directory, command, environment)


def begin(transaction: Transaction) -> None:
    """Note from when on the build may change files, and which modules had lost theirs by then."""
    current = state.current()
    current.unchecked_since = transaction.announce()
    if not confinement.working_bubblewrap():
        current.lost_before = {each for tree in placement.trees().visible for each in outside_changes.lost_in(tree)}


def check(app: EasyBlock) -> None:
    if lines := _found_and_marked():
        app.current_step = "containment"
        raise EasyBuildError("%s", "\n".join([f"It has changed files outside its installation. {_ADVICE}", *lines]))


def check_after_failure() -> None:
    app = state.current().app
    if app and (lines := _found_and_marked()):
        print_msg("%s", f"{NOTE_PREFIX}it has also changed {', '.join(lines[:5])}", silent=app.silent)


def advice_on(output: str) -> str:
    """Return a sentence for a command that was refused a write to the stack, or nothing."""
    is_refused = "Read-only file system" in output and confinement.working_bubblewrap()
    return f"During a build, the rest of the stack is read-only. {_ADVICE}" if is_refused else ""


def _found_and_marked() -> list[str]:
    """Return the changed paths, the first time that this is called for an installation."""
    current = state.current()
    since, current.unchecked_since = current.unchecked_since, None
    if since is None or not current.transaction:
        return []
    changes = list(_changes(current.transaction, since))
    by_owner: dict[tuple[Tree, str], list[str]] = defaultdict(list)
    for change in changes:
        if change.owner:
            by_owner[change.owner].append(str(change.path))
    for (tree, module), files in by_owner.items():
        damage.mark(tree, module, current.transaction.module, files)
    marked = [f"{module} is now marked as damaged, and the next build of it replaces it." for _, module in by_owner]
    return [*(str(change.path) for change in changes), *marked]


def _changes(transaction: Transaction, since: int) -> Iterator[OutsideChange]:
    dependencies = state.current().dependencies
    # Even under bubblewrap, since an easyblock's own Python runs outside it.
    for tree, module in dependencies:
        if os.access(tree.installation(module).parent, os.W_OK):
            yield from outside_changes.in_installation(tree, module, since)
    if confinement.working_bubblewrap():
        # Of the stack, only the folder that holds this software's versions was writable.
        yield from outside_changes.beside_versions(transaction.tree, transaction.directory.parent.name, since)
    else:
        for tree in placement.trees().visible:
            yield from outside_changes.in_tree(tree, since, {*dependencies, *state.current().lost_before})
        if not placement.is_extension():
            yield from outside_changes.in_init(placement.stack(), since)
