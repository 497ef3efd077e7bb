"""Audit each installation before its module appears."""

import json
import os
import subprocess
import sys
from dataclasses import asdict, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from easybuild.tools.build_log import EasyBuildError, print_warning

from archstack import resources
from archstack.files import write_atomically
from archstack.records import Exceptions, audit_only_warns
from hooks import placement

FINDINGS_FILE = "easybuild/audit-findings.txt"

verdict = "skipped"  # of the latest audit


def exceptions_of(app: Any) -> Exceptions:
    return Exceptions(**{item.name: app.cfg[item.name] for item in fields(Exceptions)})


def audit(app: Any) -> None:
    global verdict
    verdict = "skipped"
    if app.dry_run:
        return
    # Through archstack-extend, these hooks may be running under a user's own EasyBuild.
    if not (find_spec("iced_x86") and find_spec("elftools")):
        print_warning("not audited: install iced-x86 and pyelftools beside EasyBuild for that", silent=app.silent)
        return
    request = {
        "path": app.installdir,
        "tree": placement.tree_for(app.cfg).subdir,
        "stack_folders": [str(folder) for folder in (placement.trees().prefix, *placement.stack().software_folders)],
        "exceptions": asdict(exceptions_of(app)),
    }
    command = [sys.executable, "-P", "-m", "archstack.audit"]
    # A dependency's module may have set these for another Python.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    if not resources.SHARE.is_relative_to(resources.PACKAGE):
        environment["PYTHONPATH"] = str(resources.SHARE)
    result = subprocess.run(command, input=json.dumps(request), env=environment, capture_output=True, text=True)
    verdict = "passed" if result.returncode == 0 else "failed"
    if verdict == "passed":
        return
    summary = f"The binaries do not match {request['tree']}."
    findings = (result.stdout + result.stderr).replace(f"{app.installdir}/", "")
    # What archstack-extend builds is not published.
    if audit_only_warns(by_default=placement.trees().prefix != placement.stack().prefix):
        print_warning(f"{summary}\n{findings}", silent=app.silent)
        return
    # EasyBuild's recipes declare no exceptions, and the ones that bootstrap a compiler must use the host's libraries.
    if audit_only_warns(by_default=resources.is_easybuilds_recipe(Path(app.cfg.path))):
        verdict = "warned"
        write_atomically(Path(app.installdir, FINDINGS_FILE), findings)
        print_warning(f"{summary}\n{findings}", silent=app.silent)
        return
    app.current_step = "audit"
    advice = "Correct the build, declare an exception in the recipe, or set ARCHSTACK_AUDIT=warn."
    raise EasyBuildError(f"{summary} {advice}\n{findings}")
