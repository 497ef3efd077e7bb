"""Edit upstream's files, and stop if one is not as the recipe expects."""

import re
from pathlib import Path
from typing import Any

from easybuild.tools.build_log import EasyBuildError


def apply(app: Any) -> None:
    for name, edits in app.cfg["source_edits"].items():
        edit(app, Path(app.start_dir, name), edits)


def edit(app: Any, path: Path, edits: list[tuple[str, str]]) -> None:
    """Unlike EasyBuild's own substitutions, each pattern must match, and may span lines."""
    if app.dry_run:
        app.dry_run_msg("  editing %s: %s", path, ", ".join(pattern for pattern, _ in edits))
        return
    remedy = f"Upstream's file differs from what {Path(app.cfg.path).name} expects. Correct the edit."
    if not path.is_file():
        raise EasyBuildError(f"There is no {path} to edit. {remedy}")
    text = path.read_bytes().decode(errors="surrogateescape")
    for pattern, replacement in edits:
        text, count = re.subn(pattern, replacement, text, flags=re.MULTILINE)
        if not count:
            raise EasyBuildError("Nothing in %s matches %r. %s", path, pattern, remedy)
    path.write_bytes(text.encode(errors="surrogateescape"))
