"""archstack's hooks, with stand-ins in place of upstream's archives. Only the tests give this file to EasyBuild."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from hooks import entry

globals().update({name: hook for name, hook in vars(entry).items() if name.endswith("_hook")})

LOGGING_SCRIPT = r"""#!/bin/sh
(IFS='	'; printf '%s\n' "$PWD	{name}	$*") >>"${{REHEARSAL_LOG:-/dev/null}}"
exec {program} "$@"
"""


def post_prepare_hook(app):
    """Note each call of the base's compilers and build tools in the log."""
    folder = Path(tempfile.mkdtemp())
    for name in ("gcc", "g++", "gfortran", "cmake", "ninja"):
        if program := shutil.which(name):
            (folder / name).write_text(LOGGING_SCRIPT.format(name=name, program=program))
            (folder / name).chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    entry.post_prepare_hook(app)


def pre_fetch_hook(app):
    """$REHEARSAL_PLAN maps the name of a recipe's first source to its substitute, and to other parameters."""
    entry.pre_fetch_hook(app)
    if (unedited := os.environ.get("REHEARSAL_WITHOUT_EDITS_OF")) and hasattr(app, "source_needs"):
        needs = app.source_needs()
        needs.edits.pop(unedited, None)
        needs.optional_edits.pop(unedited, None)
        app.source_needs = lambda: needs
    plan = json.loads(Path(os.environ["REHEARSAL_PLAN"]).read_text())
    # EasyBuild keeps a parsed recipe, with these changes, for its next use.
    plan |= {substitute["archive"]: substitute for substitute in plan.values()}
    first, *others = app.cfg["sources"] or [""]
    substitute = plan.get(first if isinstance(first, str) else first["filename"])
    if Path(app.cfg.path).parent.name == "dependencies":
        app.substitute_for_source = "conda-forge's build"
    elif substitute:
        app.substitute_for_source = substitute["description"]
        app.cfg["sources"] = [substitute["archive"], *others]
        app.cfg["checksums"] = [None, *app.cfg["checksums"][1:]]
        for name, value in substitute["parameters"].items():
            app.cfg[name] = value
