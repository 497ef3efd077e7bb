"""Audit each installation before its module appears."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError, print_warning

from archstack.eb import compilers, placement
from archstack.eb.site_software import RUNTIME_OF_HOST_COMPILER
from archstack.eb.sources import provenance
from archstack.model import glibc, resources
from archstack.plumbing.files import write_atomically
from archstack.stack.base import is_base_recipe
from archstack.stack.module_index import INSTRUCTIONS_LABEL
from archstack.stack.records import FINDINGS_FILE, HOST_COMPILER, Exceptions, audit_only_warns
from hooks import state

# That of RHEL 7. What needs no more loads without a look at the host.
_OLDEST_GLIBC_IN_USE = "2.17"


def exceptions_of(app: EasyBlock) -> Exceptions:
    """Return what the recipe declares, and what follows from the site's software that it is built on."""
    declared = {item.name: app.cfg[item.name] for item in fields(Exceptions) if item.name != "external_folders"}
    site = state.current().site_software
    if HOST_COMPILER in site.parts:
        declared["host_libraries"] = [*declared["host_libraries"], *RUNTIME_OF_HOST_COMPILER]
    return Exceptions(**declared, external_folders=site.folders)


def begin() -> None:
    """Forget the result of an earlier audit."""
    state.current().audit_verdict, state.current().glibc_needed = "skipped", None
    state.current().optional_flags = None


def audit(app: EasyBlock) -> None:
    installation = state.current()
    begin()
    if app.dry_run:
        return
    # Through archstack-extend, these hooks may be running under a user's own EasyBuild.
    if not (find_spec("iced_x86") and find_spec("elftools")):
        print_warning("not audited: install iced-x86 and pyelftools beside EasyBuild for that", silent=app.silent)
        return
    floor = compilers.glibc_floor(app.cfg)
    result, report = _run(app, floor)
    installation.glibc_needed = glibc_needed = report.get("glibc_needed")
    installation.optional_flags = report.get("optional_flags")
    installation.audit_verdict = "passed" if result.returncode == 0 else "failed"
    if result.returncode == 0:
        return
    summary = report.get("heading") or "The audit did not come to its end."
    advice = "Correct the build, declare an exception in the recipe, or set ARCHSTACK_AUDIT=warn."
    if placement.support_of(app.cfg).is_shared:
        advice += f" If it must use a CPU's instructions, add {app.name} to `tuned` in archstack.toml."
    is_above_floor = glibc.exceeds(glibc_needed, floor)
    if is_above_floor:
        summary = f"The binaries need glibc {glibc_needed}, and this stack must run on {floor}."
        advice = "Compile them with a toolchain such as GCCcore, or build a stack for this host with --base source."
    findings = (result.stdout + result.stderr).replace(f"{app.installdir}/", "")
    # What archstack-extend builds is not published.
    if audit_only_warns(by_default=placement.is_extension()):
        print_warning(f"{summary}\n{findings}", silent=app.silent)
        return
    kinds = {finding["kind"] for finding in report.get("findings", [{"kind": "fault"}])}
    if kinds <= _tolerated_findings(app) and audit_only_warns(by_default=True):
        installation.audit_verdict = "warned"
        write_atomically(Path(app.installdir, "easybuild", FINDINGS_FILE), findings)
        print_warning(f"{summary}\n{findings}", silent=app.silent)
        return
    app.current_step = "audit"
    raise EasyBuildError(f"{summary} {advice}\n{findings}")


def _tolerated_findings(app: EasyBlock) -> set[str]:
    """Return the kinds of finding that are only recorded. What no compiler of the stack's made must use the host."""
    is_ours = compilers.has_prebuilt_compiler(app.cfg) or provenance.prebuilt_by(app.cfg)
    if compilers.uses_prebuilt_base() and (is_ours or not app.toolchain.is_system_toolchain()):
        return {"doubt"}
    return {"doubt", "host"}


def _run(app: EasyBlock, floor: str | None) -> tuple[subprocess.CompletedProcess[str], dict[str, Any]]:
    """Return the audit's process, and its report."""
    # A dependency's module may have set these for another Python.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    if not resources.SHARE.is_relative_to(resources.PACKAGE):
        environment["PYTHONPATH"] = str(resources.SHARE)
    with tempfile.NamedTemporaryFile("r") as report:
        request = {
            "path": app.installdir,
            "tree": placement.tree_for(app.cfg).subdir,
            "stack_folders": list(map(str, (placement.trees().prefix, *placement.stack().software_folders))),
            "exceptions": asdict(exceptions_of(app)),
            "glibc_floor": floor,
            "report_to": report.name,
        }
        command = [sys.executable, "-P", "-m", "archstack.audit"]
        result = subprocess.run(command, input=json.dumps(request), env=environment, capture_output=True, text=True)
        return result, json.loads(report.read() or "{}")


def module_lines(app: EasyBlock) -> str:
    """Return the Lua code with which the module says what it needs of a host, and refuses one that lacks it."""
    return _instruction_lines() + _glibc_lines()


def _instruction_lines() -> str:
    if (flags := state.current().optional_flags) is None:
        return ""
    template = (Path(__file__).parent / "lua" / "needs_instructions.lua").read_text()
    refusal = ""
    if flags:
        refusal = template.replace("@FLAGS@", " ".join(flags))
    return f'whatis("{INSTRUCTIONS_LABEL}: {" ".join(flags) or "none"}")\n{refusal}'


def _glibc_lines() -> str:
    glibc_needed = state.current().glibc_needed
    if not glibc_needed or not glibc.exceeds(glibc_needed, _OLDEST_GLIBC_IN_USE):
        return ""
    template = (Path(__file__).parent / "lua" / "needs_glibc.lua").read_text()
    return f'whatis("Needs glibc: {glibc_needed}")' + template.replace("@MINOR@", str(glibc.numbers(glibc_needed)[1]))


def tidy_search_paths(app: EasyBlock) -> None:
    """Drop the entries through which anyone could give a program a library.

    CMake leaves an empty one, which means the working directory, when it takes its build folder out of an RPATH that
    EasyBuild has added to. Some builds set a relative one, which starts from the working directory too.
    Some of conda-forge's packages name the folder that they were built in.
    """
    # Through archstack-extend, these hooks may be running under a user's own EasyBuild.
    if app.dry_run or not find_spec("elftools"):
        return
    from archstack.plumbing.elf import drop_from_search_paths

    if is_base_recipe(Path(app.cfg.path)):
        inside = ("$ORIGIN", str(placement.trees().prefix), str(placement.stack().prefix))
        drop_from_search_paths(Path(app.installdir), lambda entry: not entry.startswith(inside))
    elif not app.cfg.get("conda_subdir"):
        drop_from_search_paths(Path(app.installdir), lambda entry: not entry.startswith(("/", "$ORIGIN", "${ORIGIN}")))
