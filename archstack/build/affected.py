"""Narrow a build to the recipes that a list of changed files affects."""

import sys
from collections import defaultdict
from pathlib import Path

from archstack.build.easystack import Request
from archstack.build.generations import generation_of
from archstack.build.names import easystacks, requests_for
from archstack.build.resolution import Resolution, resolve
from archstack.errors import InputError
from archstack.model import resources
from archstack.model.repository import own_easyconfigs
from archstack.stack.layout import Stack

MAX_LIST_BYTES = 16 * 2**20
# A change to one of these may change any key. The plan then finds out which ones it really did.
_RULES_FOR_KEYS = {
    f"archstack/{name}.py" for name in ("stack/keys", "model/adaptations", "model/targets", "model/tuning")
}


def read_changed(source: Path) -> set[Path]:
    """Read paths, one on each line and from the top of the repository, as `git diff --name-only` prints them."""
    try:
        with sys.stdin.buffer if source == Path("-") else source.open("rb") as file:
            data = file.read(MAX_LIST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_LIST_BYTES:
        raise InputError(f"{source} is larger than the limit of {MAX_LIST_BYTES >> 20} MiB. Build without it.")
    lines = data.decode("utf-8-sig", errors="surrogateescape").splitlines()
    return {resources.SHARE / line.strip() for line in lines if line.strip()}


def affected_requests(stack: Stack, names: list[str], changed: set[Path]) -> list[Request]:
    """Return those of the named, changed and installed recipes that the changed files affect."""
    installed = {
        f"{module.replace('/', '-')}.eb" for tree in stack.installed_trees() for module in tree.installed_modules()
    }
    generation = generation_of(stack, names)
    listed = {name: requests_for(name, generation) for name in names}
    named = {request.easyconfig for requests in listed.values() for request in requests}
    others = (
        path for path in own_easyconfigs() if path.name not in named and (path in changed or path.name in installed)
    )
    candidates = [
        *(request for requests in listed.values() for request in requests),
        *(Request(path.name) for path in others),
    ]
    if any(resources.SHARE / path in changed for path in _RULES_FOR_KEYS):
        return candidates
    affected = {request for name in names if easystacks().get(name.lower()) in changed for request in listed[name]}

    by_options: dict[tuple[str, ...], list[Request]] = defaultdict(list)
    for request in candidates:
        by_options[request.plain_options].append(request)
    for options, requests in by_options.items():
        resolution = resolve(stack, [request.easyconfig for request in requests], options)
        modules = _affected_modules(resolution, changed)
        affected |= {
            request for request, module in zip(requests, resolution.requested, strict=True) if module in modules
        }
    return [request for request in candidates if request in affected]


def _affected_modules(resolution: Resolution, changed: set[Path]) -> set[str]:
    touched = {str(path) for file in changed for path in (file, *file.parents)}
    affected: set[str] = set()
    for module, recipe in resolution.recipes.items():
        inputs = (path for paths in recipe.input_files.values() for path in paths)
        if touched.intersection(inputs) or affected.intersection(recipe.dependencies):
            affected.add(module)
    return affected
