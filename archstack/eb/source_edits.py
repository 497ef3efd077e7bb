"""Edit upstream's files, and stop if one is not as the recipe expects."""

from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError

from archstack.eb.source_needs import SourceNeeds, edit_file

_EDITS_FORM = "{'src/main.c': [('old', 'new')]}"
_FILES_FORM = "{'src/main.c': ['text'], 'data/*': []}"


def needs_of(app: EasyBlock) -> SourceNeeds:
    """Return what the easyblock relies on, together with what the recipe adds."""
    needs: SourceNeeds = app.source_needs() if hasattr(app, "source_needs") else SourceNeeds()
    needs.edits = _with_parameter(app, needs.edits, "source_edits", _EDITS_FORM)
    needs.optional_edits = _with_parameter(app, needs.optional_edits, "optional_source_edits", _EDITS_FORM)
    needs.files = _with_parameter(app, needs.files, "expected_files", _FILES_FORM)
    needs.optional_cmake_options = [*needs.optional_cmake_options, *app.cfg["optional_cmake_options"]]
    return needs


def _with_parameter(app: EasyBlock, own: dict[str, list[Any]], parameter: str, form: str) -> dict[str, list[Any]]:
    added = app.cfg[parameter]
    if not _has_form(added, form):
        raise EasyBuildError("%s in %s must have the form %s.", parameter, Path(app.cfg.path).name, form)
    return {name: [*own.get(name, []), *added.get(name, [])] for name in {**own, **added}}


def _has_form(value: Any, form: str) -> bool:
    if not isinstance(value, dict) or not all(isinstance(listed, list | tuple) for listed in value.values()):
        return False
    entries = [entry for listed in value.values() for entry in listed]
    if form == _FILES_FORM:
        if any(name[:1] in "/" for name in value):
            return False
        entries = [entry for entry in entries if not isinstance(entry, str)]
    return all(isinstance(entry, list | tuple) and list(map(type, entry)) == [str, str] for entry in entries)


def apply(app: EasyBlock) -> None:
    needs = needs_of(app)
    if app.dry_run:
        for name, edits in (*needs.edits.items(), *needs.optional_edits.items()):
            edit(app, Path(app.start_dir, name), edits)
    elif needs != SourceNeeds():
        _refuse(app, needs.apply(Path(app.start_dir)))


def edit(app: EasyBlock, path: Path, edits: list[tuple[str, str]]) -> None:
    """Edit one file. Each pattern must match."""
    if app.dry_run:
        app.dry_run_msg("  editing %s: %s", path, ", ".join(pattern for pattern, _ in edits))
    else:
        _refuse(app, edit_file(Path(), str(path), edits))


def _refuse(app: EasyBlock, mismatches: list[str]) -> None:
    if mismatches:
        summary = f"Upstream's files differ from what {Path(app.cfg.path).name} expects. Correct the recipe."
        raise EasyBuildError("%s", "\n".join([summary, *mismatches]))
