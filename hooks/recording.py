"""Record how a build ended: the installation's record, or the report of its failure."""

import json
import mmap
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.config import build_option

from archstack.eb import placement
from archstack.eb.compilers import glibc_floor
from archstack.eb.failure_reports import save_failure
from archstack.eb.sources import provenance
from archstack.model import origin, resources
from archstack.plumbing.files import size_of
from archstack.plumbing.redaction import without_passwords
from archstack.stack import keys
from archstack.stack.digests import sha256_of
from archstack.stack.graph import Installation
from archstack.stack.records import LASTING_KEY_VARIABLE, OPTIONS_VARIABLE, STANDS_IN_VARIABLE, Record, Retest, key_of
from archstack.stack.transaction import Transaction
from hooks import auditing, checks, containment, state

# Up to the end of NAME/VERSION in the path of any installation.
_INSTALLATION = re.compile(rb"/software/linux/[\w./]{1,80}?/software/([\w+.-]{1,200}/[\w+.-]{1,200})")


def dependency_records(app: EasyBlock) -> list[Record]:
    """Return the records of the recipe's direct dependencies."""
    return [each.record for each in _loaded(placement.dependency_files(app.cfg)) if each.record]


def _loaded(modules: Iterable[str]) -> list[Installation]:
    return list(filter(None, map(state.current().installed.loaded, modules)))


def record_of(app: EasyBlock, transaction: Transaction, wanted: keys.Wanted) -> Record:
    """Return the record of the installation that has just been built."""
    current = state.current()
    level, note = checks.level()
    note = "; ".join(filter(None, [note, provenance.origin_note(app)]))
    if rehearsal := provenance.rehearsal_note(app, dependency_records(app)):
        level, note = "rehearsed", rehearsal
    record = Record(
        app.full_mod_name,
        transaction.tree.subdir,
        wanted.inputs,
        level,
        note,
        current.audit_verdict,
        auditing.exceptions_of(app),
        provenance.sources_of(app),
        app.cfg["spdx_license"],
        not current.restrictions,
        *origin.current(),
        easybuild_version=wanted.easybuild_version,
        own_digests=wanted.digests.own,
        options=json.loads(os.environ.get(OPTIONS_VARIABLE, "null")),
        prebuilt_by=provenance.prebuilt_by(app.cfg),
        glibc_floor=glibc_floor(app.cfg),
        glibc_needed=current.glibc_needed,
        resumed_at=current.resumed_at,
        recipe_file=_unfindable_recipe(app),
        site_parts=current.site_software.parts,
        build_only=_build_only(app, transaction.staged_module_file.read_bytes()),
        size=size_of(transaction.directory),
        description=" ".join(str(app.cfg["description"]).split()),
        homepage=without_passwords(str(app.cfg["homepage"])),
        restrictions={module: list(restriction) for module, restriction in current.restrictions.items()},
        external_files={path: sha256_of(Path(path)) for path in current.site_software.module_files},
        checks=wanted.digests.of_checks,
        inherited_key=json.loads(os.environ.get(LASTING_KEY_VARIABLE, "{}")).get(key_of(wanted.inputs)),
        stands_in_for=json.loads(os.environ.get(STANDS_IN_VARIABLE, "{}")).get(key_of(wanted.inputs), []),
    )
    if repository := placement.repository():
        commit, time = origin.of_repository(repository.folder)
        name, hooks = repository.folder.name, keys.hooks_digest(repository)
        return replace(
            record, repository=name, repository_commit=commit, repository_commit_time=time, repository_hooks=hooks
        )
    return record


def save_retest(transaction: Transaction) -> None:
    """Keep the result of --sanity-check-only. A sandbox's worker takes it from the outbox."""
    current = state.current()
    if not (build_option("sanity_check_only") and current.wanted and current.checks.have_passed is not None):
        return
    if record := Record.load(transaction.tree, transaction.module):
        path = transaction.tree.retest_file(transaction.module)
        retest = Retest(record.key, current.wanted.digests.of_checks, current.checks.have_passed, *checks.level())
        retest.save(outbox.folder / path.name if (outbox := state.outbox()) else path)


def _unfindable_recipe(app: EasyBlock) -> str | None:
    """Return the recipe's path if it lies outside the folders of look-up, so that `status` can still find it."""
    path = Path(app.cfg.path).absolute()
    folders = filter(None, os.environ.get("EASYBUILD_ROBOT_PATHS", "").split(":"))
    if resources.is_easybuilds_recipe(path) or any(map(path.is_relative_to, folders)):
        return None
    return str(path)


def _build_only(app: EasyBlock, module_text: bytes) -> list[str]:
    """Return the dependencies that the module does not load, and that no installed file leads to.

    A file may name the folder of one, or of what that one needs: in an RPATH, a link, a #! line or a setting.
    """
    dependencies = list(placement.dependency_files(app.cfg))
    for_building = {each["full_mod_name"] for each in app.cfg.dependencies(build_only=True)}
    for_building -= {each["full_mod_name"] for each in app.cfg.dependencies() if not each["build_only"]}
    candidates = [
        module for module in dependencies if module in for_building and f'"{module}"'.encode() not in module_text
    ]
    if not candidates:
        return []
    named = {os.fsdecode(found) for text in _texts_of(Path(app.installdir)) for found in _INSTALLATION.findall(text)}
    named.update(map(os.fsdecode, _INSTALLATION.findall(module_text)))
    named -= _folders_under([module for module in dependencies if module not in candidates])
    return [module for module in candidates if named.isdisjoint(_folders_under([module]))]


def _folders_under(modules: list[str]) -> set[str]:
    """Return the NAME/VERSION of the folders of those modules, and of all that they need to run."""
    needed = (each.module for each in state.current().installed.with_needs(_loaded(modules)))
    return {module.replace("/.", "/") for module in (*modules, *needed)}


def _texts_of(installation: Path) -> Iterator[bytes | mmap.mmap]:
    for folder, subfolders, files in os.walk(installation):
        if Path(folder) == installation and "easybuild" in subfolders:
            subfolders.remove("easybuild")
        for path in (Path(folder, name) for name in (*subfolders, *files)):
            if path.is_symlink():
                yield bytes(path.resolve())
            elif path.is_file() and path.stat().st_size and os.access(path, os.R_OK):
                with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    yield content


def note_command(details: dict[str, Any], command: str | list[str]) -> None:
    # EasyBuild runs all sanity check commands before it fails for any.
    if details["exit_code"] and (details["fail_on_error"] or checks.is_check_folder(details["work_dir"])):
        if not isinstance(command, str):
            command = shlex.join(command)
        state.current().failed_command = f"cd {shlex.quote(str(details['work_dir']))} && {command.strip()}"
    if details["exit_code"] and details["fail_on_error"]:
        state.current().failed_command_output = (details["output"] or "") + (details["stderr"] or "")


def report_failure(error: object) -> None:
    failed = state.current()
    if failed.app:
        step = None
        if failed.steps:
            step = failed.steps.resumable_at
        output = "\n".join([failed.failed_command_output, containment.advice_on(failed.failed_command_output)])
        save_failure(failed.app, error, failed.failed_command, output.strip(), step)
