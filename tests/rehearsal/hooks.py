"""The hooks of the rehearsals' repository, which put stand-ins in place of upstream's archives."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from scripts.registries.hooks import substituting
from scripts.registries.table import entry_for

# No registry has TensorFlow's source, and SciPy-bundle stands on FlexiBLAS. Only one variant of ComprEx needs them.
LEFT_OUT = ("SciPy-bundle", "TensorFlow")
LOGGING_SCRIPT = r"""#!/bin/sh
(IFS='	'; printf '%s\n' "$PWD	{name}	$*") >>"${{REHEARSAL_LOG:-/dev/null}}"
exec {program} "$@"
"""


def parse_hook(easyconfig):
    # The one test of a recipe on foss stands in for its FlexiBLAS.
    if easyconfig.name != "foss":
        substituting.adapt_dependencies(easyconfig)
    easyconfig["dependencies"] = [each for each in easyconfig["dependencies"] if each[0] not in LEFT_OUT]


def post_prepare_hook(app):
    """Note each call of the base's compilers and build tools in the log."""
    folder = Path(tempfile.mkdtemp())
    for name in ("gcc", "g++", "gfortran", "cmake", "ninja"):
        if program := shutil.which(name):
            (folder / name).write_text(LOGGING_SCRIPT.format(name=name, program=program))
            (folder / name).chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"


def pre_fetch_hook(app):
    """$REHEARSAL_PLAN maps the name of a recipe's first source to its stand-in."""
    if (unedited := os.environ.get("REHEARSAL_WITHOUT_EDITS_OF")) and hasattr(app, "source_needs"):
        needs = app.source_needs()
        needs.edits.pop(unedited, None)
        needs.optional_edits.pop(unedited, None)
        app.source_needs = lambda: needs
    plan = json.loads(Path(os.environ["REHEARSAL_PLAN"]).read_text())
    # EasyBuild keeps a parsed recipe, with these changes, for its next use.
    plan |= {archive: archive for archive in plan.values()}
    first, *others = app.cfg["sources"] or [""]
    stand_in = plan.get(first if isinstance(first, str) else first["filename"])
    if Path(app.cfg.path).is_relative_to(os.environ["ARCHSTACK_REPO"]):
        app.substitute_for_source = "conda-forge's build"
    elif stand_in:
        app.substitute_for_source = "a stand-in"
        app.cfg["sources"] = [stand_in, *others]
        app.cfg["checksums"] = [None, *app.cfg["checksums"][1:]]
    elif (entry := entry_for(app.cfg.path)) and entry.debian:
        # Otherwise `sources fetch` would ask upstream for the libraries that were built from Debian's archives.
        substituting.pre_fetch_hook(app)
