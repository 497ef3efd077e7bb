"""Record the checksums that a recipe lacks, and the whole of a commit that it abbreviates."""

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


def record_commit(easyconfig: Path, commit: str) -> bool:
    """Replace an abbreviated `source_commit` with the whole one. Return False if it is not written as plain text."""
    text = easyconfig.read_bytes().decode()
    pin = re.search(r"""^source_commit\s*=\s*(['"])([0-9a-f]+)\1""", text, flags=re.MULTILINE)
    if not pin or not commit.startswith(pin[2]):
        return False
    # If the archive's name is made from it, the checksum would then be recorded under another name.
    if re.search(r"""(?<!download_)filename['"]:[^,}]*source_commit|^sources\s*=\s*\[[^{]*source_commit""", text, re.M):
        return False
    _write(easyconfig, text[: pin.start(2)] + commit + text[pin.end(2) :])
    return True


def _write(path: Path, text: str) -> Path:
    try:
        write_atomically(path, text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Run this in a clone that you own.") from error
    return path


def lock_sources(surveys: list[SourceReport]) -> None:
    """Record the checksum of each file that has none, and each whole commit, unless its recipe is EasyBuild's."""
    for survey in surveys:
        easyconfig = Path(survey.easyconfig)
        if resources.is_easybuilds_recipe(easyconfig):
            continue
        for file in survey.files:
            if file.sha256:
                changed = record_checksum(easyconfig, file.name, file.sha256)
                file.is_locked = True
                say(f"locked {file.name} to {file.sha256} in {changed}")
            if file.commit and record_commit(easyconfig, file.commit):
                say(f"locked {file.name} to commit {file.commit} in {easyconfig}")
