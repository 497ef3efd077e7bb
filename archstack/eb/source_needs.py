"""What a recipe relies on in its unpacked source, and the edits that it makes there."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import ERROR
from easybuild.tools.filetools import apply_regex_substitutions

from archstack.eb import patches

Edit = tuple[str, str]  # a regular expression, and its replacement
Expected = str | tuple[str, str]  # a regular expression, alone or with what its absence means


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
        return [f"There is no {name} to edit."] if must_match else []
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
