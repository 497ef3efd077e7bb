"""Send each installation to its tree, as one transaction that ends with its record."""

import json
import os
from pathlib import Path
from typing import Any

from easybuild.framework.easyconfig.easyconfig import EasyConfig
from easybuild.tools.build_log import EasyBuildError, print_msg
from easybuild.tools.config import build_option
from easybuild.tools.filetools import which
from easybuild.tools.version import VERSION

from archstack import keys, origin
from archstack.records import IF_STALE_VARIABLE, KEEP_VARIABLE, OPTIONS_VARIABLE, Record
from archstack.transaction import Transaction
from hooks import auditing, compiler_flags, evidence, inputs, placement, prebuilt_base, provenance, resuming

_current: Transaction | None = None
_inputs: dict[str, str] = {}
_own_digests: dict[str, str] = {}


def begin(app: Any) -> None:
    global _current, _inputs, _own_digests
    tree = placement.tree_for(app.cfg)
    app.installdir = str(tree.installation(app.full_mod_name))
    app.mod_filepath = str(tree.module_file(app.full_mod_name))
    if app.dry_run or app.cfg["stop"] == "fetch":
        resuming.begin(app, None, {})
        return
    transaction = Transaction(tree, app.full_mod_name, lmod=Path(which(app.modules_tool.cmd)).resolve())
    transaction.begin(on_wait=lambda: print_msg("waiting for another build of this module...", silent=app.silent))
    _current = transaction
    # Parsed anew, as the planner sees it: an easyblock may have changed its own copy by now.
    recipe = EasyConfig(app.cfg.path)
    files = inputs.input_files(recipe)
    _inputs, _own_digests = _key_inputs(app, files), inputs.own_digests(files)
    with recipe.disable_templating():
        resuming.begin(app, recipe.asdict(), _inputs)
    app.mod_filepath = str(transaction.staged_module_file)
    if transaction.module_file.exists() and not _is_wanted_again(Record.load(tree, app.full_mod_name)):
        print_msg(f"{app.full_mod_name} is already installed", silent=app.silent)
        app.cfg["stop"] = "cfg"
        _forget_missing_modules(app)


def _dependency_records(app: Any) -> dict[str, Record | None]:
    return {
        module: next(filter(None, (Record.load(tree, module) for tree in placement.trees().visible)), None)
        for module in placement.dependency_files(app.cfg)
    }


def _key_inputs(app: Any, files: dict[str, list[str]]) -> dict[str, str]:
    dependency_keys = {module: record.key if record else "" for module, record in _dependency_records(app).items()}
    cpu = placement.trees().target.cpu if compiler_flags.compiler_of(app.cfg) else None
    return keys.inputs_of(app.name, cpu, inputs.digests(files), compiler_flags.flags(app), dependency_keys)


def _is_wanted_again(record: Record | None) -> bool:
    if os.environ.get(KEEP_VARIABLE):
        return False
    if os.environ.get(IF_STALE_VARIABLE):
        return record is None or record.staleness(_inputs) is not None
    return any(build_option(option) for option in ("force", "rebuild", "sanity_check_only"))


def set_previous_aside() -> None:
    if _current:
        _current.set_previous_aside()


def commit(app: Any) -> None:
    if not _current:
        return
    if not _current.staged_module_file.exists():
        raise EasyBuildError(f"The easyblock of {app.name} writes no module file of its own, which archstack needs.")
    # A new module file says nothing of how the software was built.
    if not (build_option("module_only") and _current.module_file.exists()):
        rehearsal = provenance.rehearsal_note(app, _dependency_records(app).values())
        level, note = ("rehearsed", rehearsal) if rehearsal else evidence.level()
        record = Record(
            app.full_mod_name,
            _current.tree.subdir,
            _inputs,
            level,
            note,
            auditing.verdict,
            auditing.exceptions_of(app),
            provenance.sources_of(app),
            app.cfg["spdx_license"],
            app.cfg["publishable"],
            *origin.current(),
            easybuild_version=str(VERSION),
            own_digests=_own_digests,
            options=json.loads(os.environ.get(OPTIONS_VARIABLE, "null")),
            prebuilt_by=provenance.prebuilt_by(app.cfg),
            glibc_floor=prebuilt_base.glibc_floor(app.cfg),
            glibc_needed=auditing.glibc_needed,
            resumed_at=resuming.resumed_at(),
        )
        record.save(_current.tree)
    _current.commit()
    resuming.finish()
    app.mod_filepath = str(_current.module_file)
    _forget_missing_modules(app)


def _forget_missing_modules(app: Any) -> None:
    """EasyBuild caches `module avail` by MODULEPATH, which always holds its scratch folder."""
    app.invalidate_module_caches(app.module_generator.get_modules_path())


def end() -> None:
    global _current
    if _current:
        transaction, _current = _current, None
        transaction.end()
