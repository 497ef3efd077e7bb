"""Record checksums that a recipe lacks."""

import json
import re
from pathlib import Path

from archstack.eb.source_reports import SourceReport
from archstack.errors import InputError
from archstack.model import resources
from archstack.plumbing.console import say
from archstack.plumbing.files import write_atomically

MAX_LINE_LENGTH = 120  # of EasyBuild's style check


def record_checksum(easyconfig: Path, name: str, sha256: str) -> Path:
    """Replace the recipe's `'name': None`; without one, use EasyBuild's checksums.json. Return the changed file."""
    text = easyconfig.read_bytes().decode()
    gap = re.search(rf"""^([^#\n]*?)(['"]){re.escape(name)}\2:\s*None""", text, flags=re.MULTILINE)
    if gap:
        rest_of_line = text[gap.end() :].partition("\n")[0]
        start, checksum = f"{gap[1]}{gap[2]}{name}{gap[2]}:", f"'{sha256}'"
        fits = len(f"{start} {checksum}{rest_of_line}") <= MAX_LINE_LENGTH
        entry = f"{start} {checksum}" if fits else f"{start}\n{' ' * len(gap[1])}{checksum}"
        return _write(easyconfig, text[: gap.start()] + entry + text[gap.end() :])
    table = easyconfig.with_name("checksums.json")
    known = json.loads(table.read_text()) if table.exists() else {}
    return _write(table, json.dumps({**known, name: sha256}, indent=2, sort_keys=True) + "\n")


def _write(path: Path, text: str) -> Path:
    try:
        write_atomically(path, text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Run this in a clone that you own.") from error
    return path


def lock_sources(surveys: list[SourceReport]) -> None:
    """Record the checksum of each file that has none, unless its recipe is EasyBuild's."""
    for survey in surveys:
        for file in survey.files:
            if file.sha256 and not resources.is_easybuilds_recipe(Path(survey.easyconfig)):
                changed = record_checksum(Path(survey.easyconfig), file.name, file.sha256)
                file.is_locked = True
                say(f"locked {file.name} to {file.sha256} in {changed}")
