"""Send each installation to its tree, as one transaction that ends with its record."""

import json
import os
from dataclasses import replace
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.easyconfig import EasyConfig
from easybuild.tools.build_log import EasyBuildError, print_msg
from easybuild.tools.config import build_option
from easybuild.tools.filetools import which
from easybuild.tools.version import VERSION

from archstack.eb import compilers, inputs, placement, provenance, site_software
from archstack.eb.resumable import ResumableBuild
from archstack.model import origin, resources
from archstack.stack import keys
from archstack.stack.records import IF_STALE_VARIABLE, KEEP_VARIABLE, OPTIONS_VARIABLE, Record
from archstack.stack.transaction import Transaction
from hooks import auditing, compiler_flags, evidence, state


def begin(app: EasyBlock) -> None:
    current = state.current()
    tree = placement.tree_for(app.cfg)
    app.installdir = str(tree.installation(app.full_mod_name))
    app.mod_filepath = str(tree.module_file(app.full_mod_name))
    if app.dry_run or app.cfg["stop"] == "fetch":
        return
    lmod = Path(which(app.modules_tool.cmd)).resolve()
    transaction = Transaction(tree, app.full_mod_name, lmod=lmod)
    transaction.begin(on_wait=lambda: print_msg("waiting for another build of this module...", silent=app.silent))
    current.transaction = transaction
    # Parsed anew, as the planner sees it: an easyblock may have changed its own copy by now.
    recipe = EasyConfig(app.cfg.path)
    files = inputs.input_files(recipe)
    current.key_inputs, current.own_digests = _key_inputs(app, files), inputs.own_digests(files)
    with recipe.disable_templating():
        current.steps = ResumableBuild(app, recipe.asdict(), current.key_inputs)
    current.site_software = site_software.under(app.cfg, filter(None, _dependency_records(app).values()), lmod)
    app.mod_filepath = str(transaction.staged_module_file)
    if transaction.module_file.exists() and not _is_wanted_again(Record.load(tree, app.full_mod_name)):
        print_msg(f"{app.full_mod_name} is already installed", silent=app.silent)
        app.cfg["stop"] = "cfg"
        _forget_missing_modules(app)


def _dependency_records(app: EasyBlock) -> dict[str, Record | None]:
    return {
        module: next(filter(None, (Record.load(tree, module) for tree in placement.trees().visible)), None)
        for module in placement.dependency_files(app.cfg)
    }


def _key_inputs(app: EasyBlock, files: dict[str, list[str]]) -> dict[str, str]:
    dependency_keys = {module: record.key if record else "" for module, record in _dependency_records(app).items()}
    cpu = placement.trees().target.cpu if compilers.compiler_of(app.cfg) else None
    return keys.inputs_of(app.name, cpu, inputs.digests(files), compiler_flags.flags(app), dependency_keys)


def _is_wanted_again(record: Record | None) -> bool:
    if os.environ.get(KEEP_VARIABLE):
        return False
    if os.environ.get(IF_STALE_VARIABLE):
        return record is None or record.staleness(state.current().key_inputs) is not None
    return any(build_option(option) for option in ("force", "rebuild", "sanity_check_only"))


def commit(app: EasyBlock) -> None:
    current = state.current()
    if not (transaction := current.transaction):
        return
    if not transaction.staged_module_file.exists():
        raise EasyBuildError(f"The easyblock of {app.name} writes no module file of its own, which archstack needs.")
    # A new module file says nothing of how the software was built.
    if not (build_option("module_only") and transaction.module_file.exists()):
        rehearsal = provenance.rehearsal_note(app, _dependency_records(app).values())
        level, note = ("rehearsed", rehearsal) if rehearsal else evidence.level()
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
            app.cfg["publishable"],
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
    transaction.commit()
    if current.steps:
        current.steps.finish()
    app.mod_filepath = str(transaction.module_file)
    _forget_missing_modules(app)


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


def set_previous_aside() -> None:
    if transaction := state.current().transaction:
        transaction.set_previous_aside()


def end() -> None:
    """Release the installation's lock, and put the previous one back unless the new one was committed."""
    current = state.current()
    if transaction := current.transaction:
        current.transaction = None
        transaction.end()
