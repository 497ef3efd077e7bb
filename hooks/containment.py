"""Fail a build that changes the stack outside its own installation, and mark what it has damaged."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError, print_msg
from easybuild.tools.config import build_option, build_path

from archstack.eb import confinement, placement
from archstack.eb.configuration import build_folder_of
from archstack.eb.failure import NOTE_PREFIX
from archstack.eb.showing import show
from archstack.plumbing.sandbox import Sandbox, usable_bubblewrap
from archstack.stack import damage, outside_changes
from archstack.stack.layout import Tree
from archstack.stack.outside_changes import OutsideChange
from archstack.stack.transaction import Transaction
from hooks import state

_ADVICE = "A recipe may write only to its own installation, %(installdir)s. Correct it."


def confine(
    command: list[str], environment: Mapping[str, str], folder: str | None
) -> tuple[list[str], Mapping[str, str]]:
    """Return a shell command of a plain `eb` as it is to be run in a sandbox, with its environment."""
    current = state.current()
    if not (current.transaction and current.app) or state.outbox() or not usable_bubblewrap():
        return command, environment
    if current.sandbox is None:
        current.sandbox = _sandbox_of_commands(current.app, current.transaction)
        installation = current.transaction.directory
        installation.parent.mkdir(parents=True, exist_ok=True)
        confinement.replace_versions(current.sandbox, installation, installation.parent)
    return current.sandbox.command(command, environment, Path(folder or Path.cwd()))


def _sandbox_of_commands(app: EasyBlock, transaction: Transaction) -> Sandbox:
    stack = placement.stack()
    # Users build their own software on whatever they have, so only the stack is kept from them.
    if placement.is_extension():
        return Sandbox([stack.prefix.parent, stack.host_injections, transaction.tree.prefix], empty=[], is_open=True)
    sandbox = confinement.sandbox_for(stack, os.environ, [app.cfg.path], Path.cwd())
    confinement.let_download(sandbox, os.environ)
    confinement.let_compile(sandbox, os.environ, app.name)
    for folder in state.current().site_software.folders:
        show(sandbox, Path(folder))
    sandbox.readable += map(Path, build_option("robot_path") or ())
    sandbox.writable += [build_folder_of(build_path(), app.name), Path(tempfile.gettempdir())]
    return sandbox


def _is_confined() -> bool:
    return bool(state.outbox() or usable_bubblewrap())


def begin(transaction: Transaction) -> None:
    """Note from when on the build may change files, and which modules had lost theirs by then."""
    current = state.current()
    current.unchecked_since = transaction.announce()
    if not _is_confined():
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
    """Return a sentence for a command that may have failed because of the sandbox, or nothing."""
    missing = re.findall(r"(/[\w./+-]+)\W?: (?:No such file|Directory nonexistent|not found)", output)
    is_outside = any(not path.startswith((str(placement.stack().root), build_path())) for path in missing)
    if ("Read-only file system" in output or is_outside) and _is_confined():
        return confinement.ADVICE
    return ""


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
    dependencies = [(each.tree, each.module) for each in state.current().dependencies]
    # Under a plain `eb`, an easyblock's own Python runs outside the sandbox.
    for tree, module in dependencies:
        if not state.outbox() and os.access(tree.installation(module).parent, os.W_OK):
            yield from outside_changes.in_installation(tree, module, since)
    if _is_confined():
        # Of the stack, only the folder that holds this software's versions was writable.
        yield from outside_changes.beside_versions(transaction.tree, transaction.directory.parent.name, since)
    else:
        for tree in placement.trees().visible:
            yield from outside_changes.in_tree(tree, since, {*dependencies, *state.current().lost_before})
        if not placement.is_extension():
            yield from outside_changes.in_init(placement.stack(), since)
