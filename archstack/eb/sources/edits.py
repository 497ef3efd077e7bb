"""What a recipe relies on in its unpacked source, and the edits that it makes there."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from shutil import ignore_patterns
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import ERROR
from easybuild.tools.filetools import apply_regex_substitutions, copy_dir

from archstack.eb import patches
from archstack.model import resources
from archstack.stack.digests import BUILD_LEFTOVERS

Edit = tuple[str, str]  # a regular expression, and its replacement
Expected = str | tuple[str, str]  # a regular expression, alone or with what its absence means
_EDITS_FORM = "{'src/main.c': [('old', 'new')]}"
_FILES_FORM = "{'src/main.c': ['text'], 'data/*': []}"


@dataclass
class SourceNeeds:
    """An easyblock returns one from its method `source_needs`. Paths are relative to the start folder."""

    edits: dict[str, list[Edit]] = field(default_factory=dict)
    optional_edits: dict[str, list[Edit]] = field(default_factory=dict)  # neither file nor text need be there
    files: dict[str, list[Any]] = field(default_factory=dict)  # shell patterns, each with a list of `Expected`
    cmake_folder: str = ""
    cmake_targets: list[str] = field(default_factory=list)
    optional_cmake_options: list[str] = field(default_factory=list)  # shell patterns of those that it may not read

    def apply(self, folder: Path) -> list[str]:
        """Look for the files and make the edits. Return a sentence for each one that does not fit the source."""
        mismatches = []
        for pattern, expressions in self.files.items():
            mismatches += _look_for(folder, pattern, expressions)
        for name, edits in self.edits.items():
            mismatches += edit_file(folder, name, edits)
        for name, edits in self.optional_edits.items():
            mismatches += edit_file(folder, name, edits, must_match=False)
        return mismatches


def edit_file(folder: Path, name: str, edits: list[Edit], must_match: bool = True) -> list[str]:
    """Make every edit that can be made, and return a sentence for each of the others. A pattern may span lines."""
    path = folder / name
    if not path.is_file():
        if not must_match:
            return []
        return [f"There is no {name} to edit."]
    mismatches = []
    for pattern, replacement in edits:
        try:
            # EasyBuild would find a bad replacement only after it has emptied the file.
            re.sub(pattern, replacement, "")
            with patches.keeping_bytes():
                apply_regex_substitutions(
                    str(path), [(pattern, replacement)], backup=False, on_missing_match=ERROR, single_line=False
                )
        except re.error as error:
            mismatches.append(f"The edit {pattern!r} of {name} is not a valid substitution: {error}.")
        except EasyBuildError as error:
            if isinstance(error.__context__, OSError):
                raise
            if must_match:
                mismatches.append(f"Nothing in {name} matches {pattern!r}.")
    return mismatches


def read_source(path: Path) -> str:
    """Return the text with its line endings, and any bytes that are not UTF-8, as they are."""
    return path.read_bytes().decode(errors="surrogateescape")


def _look_for(folder: Path, pattern: str, expressions: list[Expected]) -> list[str]:
    paths = list(folder.glob(pattern))
    if not paths:
        return [f"There is no {pattern}."]
    mismatches = []
    for expected in expressions:
        expression, meaning = (expected, "") if isinstance(expected, str) else expected
        try:
            compiled = re.compile(expression, re.MULTILINE)
        except re.error as error:
            mismatches.append(f"{expression!r}, expected in {pattern}, is not a regular expression: {error}.")
            continue
        if not any(compiled.search(read_source(path)) for path in paths if path.is_file()):
            mismatches.append(f"{pattern} does not hold {expression!r}. {meaning}".strip())
    return mismatches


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


def copy_bundled_source(app: EasyBlock) -> None:
    if folder := app.cfg["bundled_source"]:
        leftovers = ignore_patterns(*(f"*{suffix}" for suffix in BUILD_LEFTOVERS))
        copy_dir(str(resources.BENCHMARKS / folder), app.builddir, dirs_exist_ok=True, ignore=leftovers)
