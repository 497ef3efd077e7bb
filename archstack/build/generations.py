"""Choose one of EasyBuild's recipes for a software's name, from the generation of toolchains that a stack uses."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from archstack.errors import InputError
from archstack.model import resources
from archstack.stack.base import DEFAULT_GENERATION, EASYSTACK_PREFIX, GENERATIONS
from archstack.stack.layout import Stack

# Where a software has a recipe for several, the first needs the least.
_TOOLCHAINS = ("GCCcore", "GCC", "gfbf", "gompi", "foss")
_GENERATION_OF = {version: generation for generation, gcc in GENERATIONS.items() for version in (generation, gcc)}
_TOOLCHAIN = re.compile(rf"-({'|'.join(_TOOLCHAINS)})-({'|'.join(map(re.escape, _GENERATION_OF))})(?=-|$)")
MAX_LISTED = 8


@dataclass(frozen=True)
class _Candidate:
    file_name: str
    version: str
    generation: str | None  # None for the SYSTEM toolchain
    toolchain: str = ""
    suffix: str = ""


def generation_of(stack: Stack, names: Iterable[str] = ()) -> str:
    """Return that of a base which is among the names; otherwise the one that most installed modules are of."""
    for name in names:
        if name.lower().startswith(EASYSTACK_PREFIX) and name.lower()[len(EASYSTACK_PREFIX) :] in GENERATIONS:
            return name.lower()[len(EASYSTACK_PREFIX) :]
    modules = {module for tree in stack.installed_trees() for module in tree.installed_modules()}
    counts = Counter(_GENERATION_OF[found[2]] for module in modules if (found := _TOOLCHAIN.search(module)))
    return max(GENERATIONS, key=lambda generation: (counts[generation], generation == DEFAULT_GENERATION))


def generation_for(stack: Stack, names: Sequence[str]) -> str:
    """Return the generation in which to look these names up. Files need none, which saves listing the stack."""
    if all(name.lower().endswith((".eb", ".yml", ".yaml")) for name in names):
        return DEFAULT_GENERATION
    return generation_of(stack, names)


@cache
def software_folders() -> dict[str, Path]:
    """Map each software that EasyBuild or the base has a recipe for to a folder of its recipes."""
    folders = [path for top in resources.easybuilds_recipe_folders() for path in top.glob("?/*/")]
    return {path.name: path for path in (*resources.BASE.glob("*/*/"), *folders)}


def recipe_for(name: str, generation: str) -> str | None:
    """Return the file name of the recipe that `Software` or `Software/version` means; None for an unknown software."""
    software, _, version = name.partition("/")
    folders = software_folders()
    folder = folders.get(software) or next(
        (path for each, path in folders.items() if each.lower() == software.lower()), None
    )
    if folder is None:
        return None
    paths = {path.stem.removeprefix(f"{folder.name}-"): path for path in sorted(folder.glob(f"{folder.name}-*.eb"))}
    candidates = [each for full, path in paths.items() if (each := _candidate(path, full))]
    if matching := [each for each in candidates if version in ("", each.version)]:
        newest_first = sorted(matching, key=lambda each: _sortable(each.version), reverse=True)
        return min(newest_first, key=lambda each: _rank(each, generation)).file_name
    if version in paths:
        return paths[version].name
    versions = sorted({each.version for each in candidates}, key=_sortable)
    if versions:
        raise InputError(f"{folder.name} has no recipe of version {version!r}. Choose one of {', '.join(versions)}.")
    files = ", ".join(path.name for path in list(paths.values())[-MAX_LISTED:])
    raise InputError(f"{folder.name} has no recipe for GCC in {', '.join(GENERATIONS)}. Name a file, such as {files}.")


def _candidate(path: Path, full_version: str) -> _Candidate | None:
    if found := _TOOLCHAIN.search(full_version):
        version, suffix = full_version[: found.start()], full_version[found.end() :]
        return _Candidate(path.name, version, _GENERATION_OF[found[2]], found[1], suffix)
    if not re.search(r"^toolchain = SYSTEM", path.read_text(errors="replace"), re.MULTILINE):
        return None
    version, dash, suffix = full_version.partition("-")
    # A compiler or a toolchain belongs to the generation that its version names.
    generation = _GENERATION_OF.get(version) if path.parent.name in _TOOLCHAINS else None
    return _Candidate(path.name, version, generation, "", dash + suffix)


def _rank(candidate: _Candidate, generation: str) -> tuple[int, bool, int]:
    """Return a key that sorts the best recipe first.

    The stack's generation comes first, then the nearest other, and then what is tuned for no CPU.
    """
    order = list(GENERATIONS)
    distance = abs(order.index(candidate.generation) - order.index(generation)) if candidate.generation else len(order)
    toolchain = _TOOLCHAINS.index(candidate.toolchain) if candidate.toolchain else 0
    return distance, bool(candidate.suffix), toolchain


def _sortable(version: str) -> list[tuple[bool, int, str]]:
    parts = re.findall(r"\d+|[a-zA-Z]+", version)
    return [(True, int(part), "") if part.isdigit() else (False, 0, part) for part in parts]
