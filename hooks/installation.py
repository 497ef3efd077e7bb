"""Send each installation to its tree, as one transaction that ends with its record."""

import atexit
import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.easyconfig import EasyConfig
from easybuild.tools.build_log import EasyBuildError, print_msg
from easybuild.tools.config import build_option, build_path
from easybuild.tools.filetools import which
from easybuild.tools.modules import ModulesTool, modules_tool
from easybuild.tools.version import VERSION

from archstack.eb import audience, compilers, inputs, placement, provenance, secrecy, site_software
from archstack.eb.configuration import build_folder_of
from archstack.eb.failure import NOTE_PREFIX
from archstack.eb.resumable import ResumableBuild
from archstack.errors import ArchstackError, explained
from archstack.model import origin, resources
from archstack.plumbing.files import let_group_write, size_of
from archstack.plumbing.redaction import without_passwords
from archstack.stack import damage, inventory, keys, twins
from archstack.stack import transaction as transactions
from archstack.stack.access import close_to_others, give_to_group, make_build_folder
from archstack.stack.audiences import audience_of
from archstack.stack.installed import is_current
from archstack.stack.layout import Tree
from archstack.stack.locks import building_in
from archstack.stack.records import IF_STALE_VARIABLE, KEEP_VARIABLE, OPTIONS_VARIABLE, Record
from archstack.stack.transaction import Transaction, TransactionInSandbox
from hooks import auditing, compiler_flags, containment, evidence, runtime_needs, state


def begin(app: EasyBlock) -> None:
    current = state.current()
    tree = placement.tree_for(app.cfg)
    app.installdir = str(tree.installation(app.full_mod_name))
    app.mod_filepath = str(tree.module_file(app.full_mod_name))
    if app.dry_run or app.cfg["stop"] == "fetch":
        return
    lmod = _lmod(app.modules_tool)
    if outbox := state.outbox():
        transaction: Transaction = TransactionInSandbox(tree, app.full_mod_name, outbox)
    else:
        transaction = Transaction(tree, app.full_mod_name, lmod, _tell)
    with _as_easybuilds_error():
        transaction.begin(on_wait=lambda: _tell("waiting for another build of this module..."))
        current.transaction = transaction
        # Before the key is made, so that it names the very builds that this one uses.
        current.dependencies = transaction.locks.read_with_dependencies(
            _readable_trees(), placement.dependency_files(app.cfg)
        )
    # Parsed anew, as the planner sees it: an easyblock may have changed its own copy by now.
    recipe = EasyConfig(app.cfg.path)
    files = inputs.input_files(recipe)
    current.key_inputs, current.own_digests = _key_inputs(app, files), inputs.own_digests(files)
    with recipe.disable_templating():
        current.steps = ResumableBuild(app, recipe.asdict(), current.key_inputs)
    current.site_software = site_software.under(app.cfg, filter(None, _dependency_records(app).values()), lmod)
    app.mod_filepath = str(transaction.staged_module_file)
    # EasyBuild would put its link beside the staged file.
    current.becomes_default, app.set_default_module = app.set_default_module, False
    if transaction.module_file.exists() and not _is_wanted_again(tree, app.full_mod_name):
        print_msg(f"{app.full_mod_name} is already installed", silent=app.silent)
        app.cfg["stop"] = "cfg"
        _forget_missing_modules(app)
        return
    for dependency_tree, module in current.dependencies:
        if harm := damage.described(dependency_tree, module):
            raise EasyBuildError("%s", f"It needs {module}, which was {harm}. Rebuild that first.")
    with _as_easybuilds_error():
        transaction.check_replaceable()
        current.restrictions = audience.restrictions_of(app, _readable_trees())
        make_build_folder(build_folder_of(build_path(), app.name), _is_for_team())
        close_to_others(Path(app.logfile), _is_for_team())
        # These work on the installation where it is.
        if build_option("skip") or build_option("module_only") or "install" in app.cfg["skipsteps"]:
            transaction.keep_readers_out()
    containment.begin(transaction)


def _is_for_team() -> bool:
    return bool(build_option("group_writable_installdir"))


def _lmod(tool: ModulesTool) -> Path:
    return Path(which(tool.cmd)).resolve()


def _tell(text: str) -> None:
    print_msg("%s", text, silent=build_option("silent"))


@contextlib.contextmanager
def _as_easybuilds_error() -> Iterator[None]:
    """EasyBuild shows any other error as a crash of its own."""
    try:
        yield
    except ArchstackError as error:
        raise EasyBuildError("%s", error) from error
    except OSError as error:
        raise EasyBuildError("%s", explained(error)) from error


def _readable_trees() -> list[Tree]:
    """Return the trees that the build sees: its own, and under archstack-extend those of the stack too."""
    own = placement.trees()
    return list(dict.fromkeys([*own.visible, *placement.stack().trees(own.target).visible]))


def keep_clean_out() -> None:
    """Hold the root against `clean` until EasyBuild ends. A sandbox's worker holds it itself."""
    if not (state.outbox() or placement.is_extension()) and os.access(placement.stack().work, os.W_OK):
        held = contextlib.ExitStack()
        held.enter_context(building_in(placement.stack()))
        atexit.register(held.close)


def put_back_abandoned() -> None:
    """Restore what killed builds have set aside. EasyBuild would take their placeholders for installed modules."""
    if not (build_option("extended_dry_run") or build_option("dry_run") or state.outbox()):
        for tree in placement.trees().visible:
            if tree.set_aside_modules():
                transactions.put_back_abandoned(tree, _lmod(modules_tool()))


def _dependency_records(app: EasyBlock) -> dict[str, Record | None]:
    return {
        module: next(filter(None, (Record.load(tree, module) for tree in placement.trees().visible)), None)
        for module in placement.dependency_files(app.cfg)
    }


def _visible_record(module: str) -> Record | None:
    return next(filter(None, (Record.load(tree, module) for tree in _readable_trees())), None)


def _key_inputs(app: EasyBlock, files: dict[str, list[str]]) -> dict[str, str]:
    dependency_keys = {module: record.key if record else "" for module, record in _dependency_records(app).items()}
    cpu = placement.trees().target.cpu if compilers.compiler_of(app.cfg) else None
    return keys.inputs_of(app.name, cpu, inputs.digests(files), compiler_flags.flags(app), dependency_keys)


def _is_wanted_again(tree: Tree, module: str) -> bool:
    # The worker of a sandbox has decided that.
    if state.outbox():
        return True
    if os.environ.get(KEEP_VARIABLE):
        return False
    if os.environ.get(IF_STALE_VARIABLE):
        return not is_current(tree, module, state.current().key_inputs)
    return any(build_option(option) for option in ("force", "rebuild", "sanity_check_only"))


@_as_easybuilds_error()
def commit(app: EasyBlock) -> None:
    current = state.current()
    if not (transaction := current.transaction):
        return
    if not transaction.staged_module_file.exists():
        raise EasyBuildError(f"The easyblock of {app.name} writes no module file of its own, which archstack needs.")
    transaction.keep_readers_out()
    # A new module file says nothing of how the software was built.
    if not (build_option("module_only") and transaction.module_file.exists()):
        rehearsal = provenance.rehearsal_note(app, _dependency_records(app).values())
        level, note = evidence.level()
        note = "; ".join(filter(None, [note, provenance.origin_note(app)]))
        if rehearsal:
            level, note = "rehearsed", rehearsal
        record = Record(
            app.full_mod_name,
            transaction.tree.subdir,
            current.key_inputs,
            level,
            note,
            current.audit_verdict,
            auditing.exceptions_of(app),
            provenance.sources_of(app),
            app.cfg["spdx_license"],
            not current.restrictions,
            *origin.current(),
            easybuild_version=str(VERSION),
            own_digests=current.own_digests,
            options=json.loads(os.environ.get(OPTIONS_VARIABLE, "null")),
            prebuilt_by=provenance.prebuilt_by(app.cfg),
            glibc_floor=compilers.glibc_floor(app.cfg),
            glibc_needed=current.glibc_needed,
            resumed_at=current.resumed_at,
            recipe_file=_unfindable_recipe(app),
            site_parts=current.site_software.parts,
            build_only=runtime_needs.build_only(app, transaction.staged_module_file.read_bytes(), _visible_record),
            size=size_of(transaction.directory),
            description=" ".join(str(app.cfg["description"]).split()),
            homepage=without_passwords(str(app.cfg["homepage"])),
            restrictions={module: list(restriction) for module, restriction in current.restrictions.items()},
        )
        if repository := placement.repository():
            commit = origin.of_repository(repository.folder)
            record = replace(
                record,
                repository=repository.folder.name,
                repository_commit=commit.commit,
                repository_commit_time=commit.commit_time,
                repository_hooks=keys.hooks_digest(repository),
            )
        record.save(transaction.tree)
    inventory.save(transaction.tree, app.full_mod_name)
    _close_to_outsiders(transaction)
    transaction.commit(as_default=current.becomes_default)
    if current.steps:
        current.steps.finish()
    if not state.outbox():
        app.mod_filepath = str(transaction.module_file)
    _forget_missing_modules(app)


@_as_easybuilds_error()
def _close_to_outsiders(transaction: Transaction) -> None:
    # In a sandbox, a file can be given only to the user's primary group, so its worker does this.
    if not state.outbox():
        give_to_group(transaction.directory, audience_of(state.current().restrictions))


def _unfindable_recipe(app: EasyBlock) -> str | None:
    """Return the recipe's path if it lies outside the folders of look-up, so that `status` can still find it."""
    path = Path(app.cfg.path).absolute()
    folders = filter(None, os.environ.get("EASYBUILD_ROBOT_PATHS", "").split(":"))
    if resources.is_easybuilds_recipe(path) or any(map(path.is_relative_to, folders)):
        return None
    return str(path)


def _forget_missing_modules(app: EasyBlock) -> None:
    """Have EasyBuild look for modules again.

    EasyBuild caches `module avail` by MODULEPATH, which always holds its scratch folder.
    """
    app.invalidate_module_caches(app.module_generator.get_modules_path())


@_as_easybuilds_error()
def set_previous_aside() -> None:
    if transaction := state.current().transaction:
        transaction.set_previous_aside()


def end() -> None:
    """Release the installation's lock, and put the previous one back unless the new one was committed."""
    current = state.current()
    if not (transaction := current.transaction):
        return
    try:
        containment.check_after_failure()
        if transaction.is_committed:
            # EasyBuild has opened the installation to all, and has added its log and its recipe.
            _close_to_outsiders(transaction)
            secrecy.close_records_of_build(transaction.directory / "easybuild", _is_for_team())
        elif _is_for_team() and current.app:
            # So that a colleague's build can clear away what this one leaves.
            let_group_write(Path(current.app.builddir))
            let_group_write(transaction.directory)
    finally:
        current.transaction = None
        transaction.end()
    # Only now: a reader of a twin may have been waiting for this installation.
    if transaction.is_committed and current.app and not state.outbox():
        with _as_easybuilds_error():
            twins.retire_twins(transaction.tree, transaction.module, _lmod(current.app.modules_tool), _tell_user)


def _tell_user(text: str) -> None:
    _tell(text if text.endswith("...") else NOTE_PREFIX + text)
