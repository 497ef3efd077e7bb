"""Turn the names on a command line into recipes. docs/guides/repository.md states the order of look-up."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from archstack.build.easystack import Request, read_easystack
from archstack.build.failed import failed_builds
from archstack.eb import configuration
from archstack.errors import InputError, did_you_mean
from archstack.model import resources
from archstack.model.repository import (
    Repository,
    file_name_of,
    find_recipe,
    own_easyconfigs,
    repositories,
    site_repository,
    software_of,
)
from archstack.model.targets import build_family
from archstack.stack.base import DEFAULT_GENERATION, EASYSTACK_PREFIX, base_of, generations
from archstack.stack.graph import Installed, modules_meant
from archstack.stack.layout import Stack
from archstack.stack.records import Record

_FOLDER_OPTIONS = ("--robot=", "--robot-paths=")
# Where a software has a recipe for several, the first needs the least.
_TOOLCHAINS = ("GCCcore", "GCC", "gfbf", "gompi", "foss")
_TOOLCHAIN = re.compile(rf"-({'|'.join(_TOOLCHAINS)})-([0-9][^-]*)")
MAX_LISTED = 8


def easystacks() -> dict[str, Path]:
    """Map the easystacks' names to their files. The first that lists a software says what its bare name means."""
    found: dict[str, Path] = {}
    for repository in repositories():
        for path in sorted(repository.easystacks(), key=lambda path: (not path.stem.startswith("quick"), path.stem)):
            found.setdefault(path.stem.lower(), path)
    return found


def default_easystacks() -> list[str]:
    """Return what a command means when it is given no name: the site's easystacks, or else archstack's."""
    folder = repositories()[0].folder
    # A base is only there to build others on.
    return [
        name
        for name, path in easystacks().items()
        if path.parents[1] == folder and not (folder == resources.SHARE and name.startswith(EASYSTACK_PREFIX))
    ]


def lmod_easyconfig() -> Path:
    return max(resources.EASYCONFIGS.glob("l/Lmod/*.eb"))


def requests_for(name: str, generation: str = DEFAULT_GENERATION) -> list[Request]:
    """Return the recipes that a name stands for.

    `name` is an easystack, by name or path; an easyconfig, by file name or path; a software; or a module.
    """
    if name.lower().endswith((".yml", ".yaml")):
        return read_easystack(Path(name))
    if name.endswith(".eb"):
        return [Request.for_file(name, Path())]
    if easystack := easystacks().get(name.lower()):
        return read_easystack(easystack)
    if own := _own_requests(name):
        return own
    if file_name := recipe_for(name, generation):
        return [Request(file_name, is_chosen=True)]
    software, _, version = name.partition("/")
    if files := [path.name for path in own_easyconfigs() if version and software_of(path).lower() == software.lower()]:
        raise InputError(f"{software} has no recipe of version {version!r}. Name one of these: {', '.join(files)}.")
    own_software = sorted({software_of(path) for path in own_easyconfigs()})
    suggestion = did_you_mean(software, [*easystacks(), *own_software]) or did_you_mean(software, software_folders())
    raise InputError(
        f"Unknown name {name!r}.{suggestion} Give an easystack ({', '.join(easystacks())}), a .eb or .yml file, "
        "or a software such as zlib or zlib/1.2.13. `archstack search WORD` finds recipes."
    )


def _own_requests(name: str) -> list[Request]:
    """Return the recipes for a software or a module, from the first repository that has any."""
    candidates = next(filter(None, (_file_names(name, repository) for repository in repositories())), [])
    if len(candidates) <= 1:
        return [Request(candidate) for candidate in candidates]
    for easystack in easystacks().values():
        if listed := [request for request in read_easystack(easystack) if request.easyconfig in candidates]:
            return listed
    raise InputError(f"{name} has several recipes. Name one of them: {', '.join(candidates)}.")


def _file_names(name: str, repository: Repository) -> list[str]:
    software, _, version = name.partition("/")
    paths = [path for path in repository.recipes() if software_of(path).lower() == software.lower()]
    exact = [path.name for path in paths if not version or path.stem == f"{software_of(path)}-{version}"]
    return exact or [path.name for path in paths if path.stem.startswith(f"{software_of(path)}-{version}-")]


def folders_in(options: tuple[str, ...]) -> list[Path]:
    """Return the folders of recipes that eb options bring."""
    lists = (option.partition("=")[2] for option in options if option.startswith(_FOLDER_OPTIONS))
    return [Path(folder).absolute() for listed in lists for folder in listed.replace(",", ":").split(":") if folder]


def with_one_order(requests: list[Request]) -> list[Request]:
    """Give every request the folders that any of them brings, so that all find the same file for a dependency."""
    # An entry's own list keeps its order. The lists are sorted, so the order of the arguments does not count.
    lists = sorted(tuple(folders_in(options)) for options in {request.options for request in requests})
    folders = dict.fromkeys(str(folder) for listed in lists for folder in listed)
    if not folders:
        return requests
    shared = (f"--robot={':'.join(folders)}", "--ignore-index")
    replaced = (*_FOLDER_OPTIONS, "--ignore-index")
    return [
        replace(request, options=(*(each for each in request.options if not each.startswith(replaced)), *shared))
        for request in requests
    ]


def usual_folders(stack: Stack) -> list[Path]:
    """Return the folders that every command looks in, after those that its arguments bring."""
    ours = configuration.recipe_folders(str(resources.SHARE), base_of(stack), build_family(), site_repository())
    return [*map(Path, [*ours, *configuration.users_recipe_folders()]), *resources.easybuilds_recipe_folders()]


def installed_requests(stack: Stack) -> dict[str, Request]:
    """Map each installed module, and each that an overlay has hidden, to its recipe, where that can be found."""
    folders, found = usual_folders(stack), {}
    for tree in stack.installed_trees():
        for module in (each for each in (*tree.installed_modules(), *tree.hidden_modules()) if each not in found):
            record = Record.load(tree, module) or Record.read(tree.hidden_record_file(module))
            name = file_name_of(module)
            if record and record.recipe_file and Path(record.recipe_file).is_file():
                found[module] = Request.for_file(record.recipe_file, Path())
            elif find_recipe(name, folders):
                found[module] = Request(name)
    return found


def requests_in(stack: Stack, name: str, generation: str = DEFAULT_GENERATION) -> list[Request]:
    """Return the recipes that a name stands for. It may also be one that the stack was once given by its path."""
    try:
        return requests_for(name, generation)
    except InputError:
        files = {each.module: each.recipe_file for each in failed_builds(stack).values()}
        for each in Installed(stack.installed_trees()):
            if modules_meant(name, [each.module]) and each.record and each.record.recipe_file:
                files.setdefault(each.module, each.record.recipe_file)
        meant = [files[module] for module in modules_meant(name, files)]
        requests = [Request.for_file(file, Path()) for file in meant if Path(file).is_file()]
        if len(requests) != 1:
            raise
        return requests


@dataclass(frozen=True)
class _Candidate:
    file_name: str
    version: str
    generation: str | None  # None for the SYSTEM toolchain
    toolchain: str = ""
    suffix: str = ""


def generation_of(stack: Stack, names: Iterable[str] = ()) -> str:
    """Return that of a base which is among the names; otherwise the one that most installed modules are of."""
    known = generations(site_repository())
    for name in names:
        if name.lower().startswith(EASYSTACK_PREFIX) and name.lower()[len(EASYSTACK_PREFIX) :] in known:
            return name.lower()[len(EASYSTACK_PREFIX) :]
    modules = {each.module for each in Installed(stack.installed_trees())}
    counts = Counter(_generation_with(found[2], known) for module in modules if (found := _TOOLCHAIN.search(module)))
    return max(known, key=lambda generation: (counts[generation], generation == DEFAULT_GENERATION))


def _generation_with(version: str, known: dict[str, str]) -> str | None:
    """Return the generation that has a compiler or a toolchain of that version."""
    return next((generation for generation, gcc in known.items() if version in (generation, gcc)), None)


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
    known = generations(site_repository())
    candidates = [each for full, path in paths.items() if (each := _candidate(path, full, known))]
    if matching := [each for each in candidates if version in ("", each.version)]:
        newest_first = sorted(matching, key=lambda each: _sortable(each.version), reverse=True)
        return min(newest_first, key=lambda each: _rank(each, generation, list(known))).file_name
    if version in paths:
        return paths[version].name
    versions = sorted({each.version for each in candidates}, key=_sortable)
    if versions:
        raise InputError(f"{folder.name} has no recipe of version {version!r}. Choose one of {', '.join(versions)}.")
    files = ", ".join(path.name for path in list(paths.values())[-MAX_LISTED:])
    raise InputError(f"{folder.name} has no recipe for GCC in {', '.join(known)}. Name a file, such as {files}.")


def _candidate(path: Path, full_version: str, known: dict[str, str]) -> _Candidate | None:
    found = _TOOLCHAIN.search(full_version)
    if found and (generation := _generation_with(found[2], known)):
        version, suffix = full_version[: found.start()], full_version[found.end() :]
        return _Candidate(path.name, version, generation, found[1], suffix)
    if not re.search(r"^toolchain = SYSTEM", path.read_text(errors="replace"), re.MULTILINE):
        return None
    version, dash, suffix = full_version.partition("-")
    # A compiler or a toolchain belongs to the generation that its version names.
    generation = None
    if path.parent.name in _TOOLCHAINS:
        generation = _generation_with(version, known)
    return _Candidate(path.name, version, generation, "", dash + suffix)


def _rank(candidate: _Candidate, generation: str, order: list[str]) -> tuple[int, bool, int]:
    """Return a key that sorts the best recipe first.

    The stack's generation comes first, then the nearest other, and then what is tuned for no CPU.
    """
    if candidate.generation:
        distance = abs(order.index(candidate.generation) - order.index(generation))
    else:
        distance = len(order)
    toolchain = 0
    if candidate.toolchain:
        toolchain = _TOOLCHAINS.index(candidate.toolchain)
    return distance, bool(candidate.suffix), toolchain


def _sortable(version: str) -> list[tuple[bool, int, str]]:
    parts = re.findall(r"\d+|[a-zA-Z]+", version)
    return [(True, int(part), "") if part.isdigit() else (False, 0, part) for part in parts]
