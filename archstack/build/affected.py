"""Choose the recipes of a build: those that it names, or those of them that a list of changed files affects."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from archstack.build.easystack import Request
from archstack.build.lookup import (
    easystacks,
    generation_for,
    generation_of,
    installed_requests,
    requests_for,
    requests_in,
    with_one_order,
)
from archstack.build.resolution import Resolution, resolve
from archstack.errors import InputError
from archstack.model import resources
from archstack.model.repository import SETTINGS_FILE, own_easyconfigs, repositories
from archstack.plumbing.console import say
from archstack.plumbing.files import read_limited
from archstack.stack.layout import Stack

MAX_LIST_BYTES = 16 * 2**20
# A change to one of these may change any key. The plan then finds out which ones it really did.
_RULES_FOR_KEYS = {
    f"archstack/{name}.py"
    for name in ("stack/digests", "stack/keys", "model/adaptations", "model/targets", "model/tuning")
}


def chosen_requests(stack: Stack, names: list[str], affected_by: Path | None) -> list[Request]:
    """Return the recipes that these names stand for. Given a list of changed files, only the affected ones."""
    if affected_by:
        requests = affected_requests(stack, names, read_changed(affected_by, names))
        if not requests:
            say("note: the listed files affect no recipe. Their paths must start at the top of the repository.")
        return requests
    generation = generation_for(stack, names)
    requests = []
    for name in names:
        for request in requests_in(stack, name, generation):
            if request.is_chosen:
                say(f"{name}: took {request.easyconfig} (this stack's generation is {generation})")
            requests.append(request)
    return requests


def read_changed(source: Path, names: Iterable[str]) -> set[Path]:
    """Read paths, one on each line and from the top of the repository, as `git diff --name-only` prints them."""
    if source == Path("-"):
        data = sys.stdin.buffer.read(MAX_LIST_BYTES + 1)
        if len(data) > MAX_LIST_BYTES:
            raise InputError(f"The input is larger than the limit of {MAX_LIST_BYTES >> 20} MiB. Build without it.")
    else:
        data = read_limited(source, MAX_LIST_BYTES, "Build without it.")
    lines = data.decode("utf-8-sig", errors="surrogateescape").splitlines()
    return {top / line.strip() for top in _tops(names) for line in lines if line.strip()}


def _tops(names: Iterable[str]) -> set[Path]:
    """Return the folders that git may have printed paths from: of the repository, and of each named file."""
    folders = {repositories()[0].folder}
    for name in names:
        if name.endswith((".yml", ".yaml", ".eb")) and os.access(name, os.F_OK):
            folder = Path(name).resolve().parent
            folders |= {Path.cwd(), folder.parent if folder.name == "easystacks" else folder}
    checkouts = (next((each for each in (top, *top.parents) if (each / ".git").exists()), top) for top in folders)
    return {*folders, *checkouts}


def affected_requests(stack: Stack, names: list[str], changed: set[Path]) -> list[Request]:
    """Return those of the named, changed and installed recipes that the changed files affect."""
    generation = generation_of(stack, names)
    listed = {name: requests_for(name, generation) for name in names}
    named = [request for requests in listed.values() for request in requests]
    candidates = {Path(request.easyconfig).name: request for request in installed_requests(stack).values()}
    candidates |= {path.name: Request(path.name) for path in own_easyconfigs() if path in changed}
    for request in named:
        candidates.pop(Path(request.easyconfig).name, None)
    requests = with_one_order([*named, *candidates.values()])

    rules = [*(resources.SHARE / path for path in _RULES_FOR_KEYS), repositories()[0].folder / SETTINGS_FILE]
    if changed.intersection(rules):
        return requests
    # A changed easystack affects all that it lists.
    affected_files = {
        request.easyconfig
        for name in names
        if easystacks().get(name.lower(), Path(name).resolve()) in changed
        for request in listed[name]
    }
    by_options: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for request in requests:
        by_options[request.plain_options].append(request.easyconfig)
    for options, files in by_options.items():
        resolution = resolve(stack, files, options)
        modules = _affected_modules(resolution, changed)
        affected_files |= {file for file, module in zip(files, resolution.requested, strict=True) if module in modules}
    return [request for request in requests if request.easyconfig in affected_files]


def _affected_modules(resolution: Resolution, changed: set[Path]) -> set[str]:
    touched = {path for file in changed for path in (file, *file.parents)}
    # A file that was removed may have hidden another of its name, which now takes its place.
    removed = {file.name for file in changed if file.suffix in (".eb", ".py", ".toml") and not os.access(file, os.F_OK)}
    affected: set[str] = set()
    for module, recipe in resolution.recipes.items():
        inputs = [Path(path) for paths in recipe.input_files.values() for path in paths]
        is_touched = any(path in touched or path.resolve() in touched or path.name in removed for path in inputs)
        if is_touched or affected.intersection(recipe.dependencies):
            affected.add(module)
    return affected
