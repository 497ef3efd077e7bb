"""archstack's hooks, with stand-ins in place of upstream's archives. Only the tests give this file to EasyBuild."""

import json
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from hooks import entry

globals().update({name: hook for name, hook in vars(entry).items() if name.endswith("_hook")})


def pre_fetch_hook(app):
    """$REHEARSAL_PLAN maps the name of a recipe's first source to its substitute, and to other parameters."""
    entry.pre_fetch_hook(app)
    plan = json.loads(Path(os.environ["REHEARSAL_PLAN"]).read_text())
    # EasyBuild keeps a parsed recipe, with these changes, for its next use.
    plan |= {substitute["archive"]: substitute for substitute in plan.values()}
    first, *others = app.cfg["sources"] or [""]
    substitute = plan.get(first if isinstance(first, str) else first["filename"])
    if Path(app.cfg.path).parent.name == "dependencies":
        app.substitute_for_source = "what this host and conda-forge have"
    elif substitute:
        app.substitute_for_source = substitute["description"]
        app.cfg["sources"] = [substitute["archive"], *others]
        app.cfg["checksums"] = [None, *app.cfg["checksums"][1:]]
        for name, value in substitute["parameters"].items():
            app.cfg[name] = value
