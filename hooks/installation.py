"""Send each installation to its tree, as one transaction that ends with its record."""

import atexit
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.easyconfig import EasyConfig
from easybuild.tools.build_log import EasyBuildError, print_msg
from easybuild.tools.config import build_option, build_path
from easybuild.tools.filetools import which
from easybuild.tools.hooks import PREPARE_STEP
from easybuild.tools.modules import ModulesTool, modules_tool
from easybuild.tools.version import VERSION

from archstack.eb import audience, inputs, placement, secrecy, site_software
from archstack.eb.compilers import compiler_of
from archstack.eb.configuration import build_folder_of
from archstack.eb.failure import NOTE_PREFIX
from archstack.eb.resumable import ResumableBuild
from archstack.errors import ArchstackError, explained
from archstack.model.targets import BUILD_HOST_VARIABLE, build_family
from archstack.plumbing.files import let_group_write
from archstack.stack import damage, inventory, keys, superseded
from archstack.stack import transaction as transactions
from archstack.stack.access import close_to_others, give_to_group, make_build_folder
from archstack.stack.audiences import audience_of
from archstack.stack.base import is_base_recipe
from archstack.stack.digests import digest, digests_of
from archstack.stack.graph import Installed
from archstack.stack.layout import Place, Tree
from archstack.stack.locks import building_in
from archstack.stack.records import IF_STALE_VARIABLE, KEEP_VARIABLE
from archstack.stack.transaction import Transaction, TransactionInSandbox
from hooks import compilers, containment, recording, state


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
        current.installed = Installed(_readable_trees(), placement.stack())
        needed = placement.dependency_files(app.cfg)
        current.dependencies = transaction.locks.read_with_dependencies(current.installed, needed)
    # Parsed anew, as the planner sees it: an easyblock may have changed its own copy by now.
    recipe = EasyConfig(app.cfg.path)
    current.wanted = _wanted(app, inputs.input_files(recipe))
    current.site_software = site_software.under(app.cfg, recording.dependency_records(app), lmod)
    with recipe.disable_templating():
        external = {"external modules": digest(current.site_software.module_files)}
        current.steps = ResumableBuild(app, recipe.asdict(), current.wanted.inputs | external)
    app.mod_filepath = str(transaction.staged_module_file)
    # EasyBuild would put its link beside the staged file.
    current.becomes_default, app.set_default_module = app.set_default_module, False
    if transaction.module_file.exists() and not _is_wanted_again(tree, app.full_mod_name, current.wanted):
        print_msg(f"{app.full_mod_name} is already installed", silent=app.silent)
        app.cfg["stop"] = "cfg"
        _forget_missing_modules(app)
        return
    for each in current.dependencies:
        if harm := damage.described(each.tree, each.module):
            raise EasyBuildError("%s", f"It needs {each.module}, which was {harm}. Rebuild that first.")
    with _as_easybuilds_error():
        if build_option("sanity_check_only"):
            _prepare_for_checks(app)
        else:
            transaction.check_replaceable()
        current.restrictions = audience.restrictions_of(app, current.installed)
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


def _wanted(app: EasyBlock, files: dict[str, list[str]]) -> keys.Wanted:
    dependency_keys = dict.fromkeys(placement.dependency_files(app.cfg), "")
    records = recording.dependency_records(app)
    dependency_keys |= {record.module: record.key for record in records}
    stand_ins = {record.module: record.stands_in_for for record in records}
    cpu = None
    if compiler_of(app.cfg):
        cpu = placement.cpu_for(app.cfg)
    digests = digests_of(files)
    key_inputs = keys.inputs_of(app.name, cpu, digests, compilers.flags(app), dependency_keys)
    return keys.Wanted(key_inputs, files, digests, str(VERSION), is_base_recipe(Path(app.cfg.path)), stand_ins)


def _prepare_for_checks(app: EasyBlock) -> None:
    """Have --sanity-check-only run the prepare step too, which gives a build's checks their environment."""
    skips = app.skip_step
    app.skip_step = lambda step, is_skippable: step != PREPARE_STEP and skips(step, is_skippable)
    # No source is unpacked.
    app.guess_start_dir = lambda: None


def stands_on_replaced_build(module: str) -> bool:
    """Return whether archstack-extend has built the module on a dependency that has been replaced since."""
    graph = Installed(_readable_trees(), placement.stack())
    built = graph.loaded(module)
    if not (built and built.place.extension):
        return False
    # A record of key scheme 1 may not know the key of a dependency in the stack.
    return any(
        breach.key and breach.found
        for each in graph.with_needs([built])
        if each.place.extension
        for breach in graph.breaches_of(each)
    )


def _is_wanted_again(tree: Tree, module: str, wanted: keys.Wanted) -> bool:
    # The worker of a sandbox has decided that.
    if state.outbox():
        return True
    if os.environ.get(KEEP_VARIABLE):
        return False
    if os.environ.get(IF_STALE_VARIABLE):
        graph = Installed(placement.stack().installed_trees())
        return bool(keys.judge(graph, graph.build_at(Place(tree.prefix.name, tree.subdir, module)), wanted).staleness)
    return stands_on_replaced_build(module) or any(
        build_option(option) for option in ("force", "rebuild", "sanity_check_only")
    )


@_as_easybuilds_error()
def commit(app: EasyBlock) -> None:
    current = state.current()
    if not ((transaction := current.transaction) and current.wanted):
        return
    if not transaction.staged_module_file.exists():
        raise EasyBuildError(f"The easyblock of {app.name} writes no module file of its own, which archstack needs.")
    transaction.keep_readers_out()
    # A new module file says nothing of how the software was built.
    if not (build_option("module_only") and transaction.module_file.exists()):
        recording.record_of(app, transaction, current.wanted).save(transaction.tree)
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
        recording.save_retest(transaction)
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
            superseded.retire_twins(transaction.tree, transaction.module, _lmod(current.app.modules_tool), _tell_user)


def _tell_user(text: str) -> None:
    if not text.endswith("..."):
        text = NOTE_PREFIX + text
    _tell(text)


def adapt_to_dry_run(app: EasyBlock) -> None:
    if app.dry_run:
        # Unless this scratch folder exists, EasyBuild reads the module file of each dependency.
        Path(app.installdir_mod).mkdir(parents=True, exist_ok=True)
        # This check insists on a loaded module, and a dry run loads none.
        if "sanity_pip_check" in app.cfg:
            app.cfg["sanity_pip_check"] = False
    elif build_family() != os.uname().machine and app.cfg["stop"] != "fetch":
        raise EasyBuildError(f"{BUILD_HOST_VARIABLE}={build_family()} is for dry runs. Unset it, or add -x.")
