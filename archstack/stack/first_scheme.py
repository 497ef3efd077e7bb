"""Read a record of key scheme 1, which hashed the bytes of recipes and easyblocks, in the terms of today's scheme.

The text that was hashed is found in today's files, in the copies that EasyBuild keeps in an installation, or, for
archstack's own easyblocks, by the hashes in first_scheme.json. That file describes past releases, and is never edited.
A published installation has no copy of its easyblock, so a comment in a site's easyblock does make such a build stale.
"""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from archstack.stack.digests import CODE_GROUPS, ELSEWHERE, Digests, digest, meaning_of, own_files, sha256_of
from archstack.stack.layout import Tree
from archstack.stack.records import Record

# What that scheme wrote for the first epoch, under the name "hooks".
_FIRST_EPOCH = "40d334360f91f4633c1d50136ad81c12f404332a84063239ef42191fcdb93c15"


def translated(
    record: Record, tree: Tree, files: dict[str, list[str]], today: Digests, wanted: dict[str, str]
) -> Record:
    """Return the record with today's kind of digest for each group of files whose text can still be told.

    Any other keeps its digest of bytes, and so counts as changed. The key stays what it was.
    """
    inputs, checks, own = dict(record.inputs), {}, record.own_digests and dict(record.own_digests)
    if inputs.pop("hooks", None) == _FIRST_EPOCH:
        inputs["epoch"] = "1"
    # The first epoch stood for the settings of model/adaptations.py.
    if "adaptation" in wanted:
        inputs.setdefault("adaptation", wanted["adaptation"])
    folder = tree.record_file(record.module).parent
    # That scheme did not cover these two groups, but a record has the hashes of its sources and patches.
    hashes = {source.name: source.sha256 for source in record.sources}
    is_same = {
        ELSEWHERE: lambda path: hashes.get(path.name) in (None, sha256_of(path)),
        CODE_GROUPS[2]: lambda path: fingerprint_of(path) == fingerprint_of(_copy_of(path, folder)),
    }
    for group in is_same.keys() & files.keys():
        if all(is_same[group](path) for path in map(Path, own_files(files[group])) if path.is_file()):
            inputs[group] = today.of_build[group]
            if own:
                own[group] = today.own[group]
    for group in CODE_GROUPS[:2]:
        paths, own_paths = tuple(files[group]), tuple(own_files(files[group]))
        if inputs.get(group) == today.of_bytes[group]:
            inputs[group], checks[group] = today.of_build[group], today.of_checks[group]
        elif (earlier := _as_built(paths, inputs.get(group), folder)) is not None:
            inputs[group] = meaning_of(list(earlier.values()))[0]
            checks[group] = meaning_of([earlier[path] for path in own_paths])[1]
        if own and (earlier := _as_built(own_paths, own.get(group), folder)) is not None:
            own[group], checks[group] = meaning_of(list(earlier.values()))
    return replace(record, inputs=inputs, own_digests=own, checks=checks, inherited_key=record.key)


def _as_built(paths: tuple[str, ...], recorded: str | None, folder: Path) -> dict[str, str] | None:
    """Map each path to a file that says what it said when that digest was recorded, if all of them have one."""
    if recorded in _digests_without_copies(paths):
        return {path: path for path in paths}
    copies = {path: _copy_of(path, folder) for path in map(Path, paths)}
    if recorded == digest(paths, lambda file: sha256_of(copies.get(file, file))):
        return {str(path): str(copy) for path, copy in copies.items()}
    return None


def _copy_of(path: Path, folder: Path) -> Path:
    """Return the copy of a recipe or an easyblock that EasyBuild keeps in an installation, or else the file itself."""
    copy = next(folder.glob("*.eb"), path) if path.suffix == ".eb" else folder / "reprod/easyblocks" / path.name
    return copy if copy.is_file() else path


@cache
def _digests_without_copies(paths: tuple[str, ...]) -> list[str]:
    """Return the digests of the files as they are, and as the releases had those of ours that still say the same."""
    released = json.loads(Path(__file__).with_name("first_scheme.json").read_text())
    return [digest(paths), digest(paths, lambda file: released.get(fingerprint_of(file)) or sha256_of(file))]


def fingerprint_of(file: Path) -> str:
    """Return the name under which first_scheme.json has the hash of a released easyblock or toolchain."""
    build, checks = meaning_of([str(file)])
    return build[:32] + checks[:32]
