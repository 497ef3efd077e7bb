"""Run the resolver, and remember its answer for as long as every file that it read is unchanged."""

import contextlib
import hashlib
import json
import shutil
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from archstack.build.helper import ask_helper
from archstack.build.lookup import folders_in
from archstack.eb import configuration
from archstack.eb.build_environment import SYSTEM_PATH
from archstack.eb.recipe import Recipe
from archstack.errors import InputError
from archstack.model import resources
from archstack.model.repository import (
    RECIPE_PATTERNS,
    SETTINGS_FILE,
    base_easyconfigs,
    own_easyconfigs,
    recipes_in,
    site_repository,
)
from archstack.model.targets import build_family
from archstack.plumbing.files import write_atomically
from archstack.stack.base import base_of, generations_file
from archstack.stack.digests import digest
from archstack.stack.layout import Stack
from archstack.stack.sharing import rule_of


@dataclass(frozen=True)
class Resolution:
    requested: list[str]  # modules, in the order of the names
    recipes: dict[str, Recipe]  # by module; each comes after its dependencies
    problems: dict[str, str] = field(default_factory=dict)  # why a name was left out


def resolve(stack: Stack, names: list[str], options: tuple[str, ...]) -> Resolution:
    """Return the named recipes and all that they need. Refuse them all if one cannot be resolved."""
    resolution = resolve_what_can_be(stack, names, options)
    if resolution.problems:
        raise InputError(described(resolution.problems))
    return resolution


def described(problems: dict[str, str]) -> str:
    """Return a line for each recipe that cannot be planned, which names it."""
    lines = []
    for name, problem in problems.items():
        file_name = Path(name).name
        lines.append(problem if file_name in problem else f"{file_name}: {problem}")
    return "\n".join(lines)


def resolve_what_can_be(stack: Stack, names: list[str], options: tuple[str, ...]) -> Resolution:
    settings = [build_family(), base_of(stack), rule_of(stack).as_json()]
    question = json.dumps([names, options, *settings, _candidate_files(options)])
    cache_file = stack.work / "resolved" / f"{hashlib.sha256(question.encode()).hexdigest()}.json"
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        remembered = _parse(json.loads(cache_file.read_text()))
        if _is_current(remembered):
            return remembered
    answer = ask_helper(stack, "resolver", names, options, files=names)
    # A dry run creates no root, and `status` may be looking at a read-only one.
    if stack.work.is_dir() and not answer["problems"]:
        with contextlib.suppress(OSError):
            write_atomically(cache_file, json.dumps(answer))
    return _parse(answer)


def _candidate_files(options: tuple[str, ...]) -> list[str]:
    """Return what could change the answer without being an input file: new recipes, and another resolver."""
    folders = [*folders_in(options), *map(Path, configuration.users_recipe_folders())]
    files = [*own_easyconfigs(), *base_easyconfigs(), *resources.SHARE.glob("easyblocks/**/*.py")]
    files += [path for folder in folders for path in recipes_in(folder)]
    easybuild = find_spec("easybuild")
    programs = [resources.PACKAGE / "eb", resources.PACKAGE / "model", resources.KNOWN_PROBLEMS, resources.HOOKS]
    programs += [resources.PACKAGE / "stack/digests.py", resources.PACKAGE / "stack/sharing.py"]
    programs += [Path(option.partition("=")[2]) for option in options if option.startswith("--hooks=")]
    if site := site_repository():
        # Its hooks may read the files beside them.
        programs += [site.folder / SETTINGS_FILE, site.folder / "hooks", *site.python_files(), *site.known_problems()]
        programs += [*site.data_files(), generations_file(site)]
        folders.append(site.easyconfigs)
    # A patch that was missing may have turned up in any of these.
    files += [
        path
        for folder in folders
        for pattern in RECIPE_PATTERNS
        for path in folder.glob(pattern.replace(".eb", ".patch"))
    ]
    # The host's compiler may be a toolchain.
    programs += map(Path, filter(None, [shutil.which("gcc", path=SYSTEM_PATH)]))
    if easybuild and easybuild.origin:
        programs += [Path(easybuild.origin).parent / "tools" / "version.py"]
    return [*map(str, [*folders, *sorted(files)]), digest(map(str, programs))]


def _is_current(resolution: Resolution) -> bool:
    digest_once = cache(digest)
    return all(
        digest_once(tuple(paths)) == recipe.digests.of_bytes[name]
        for recipe in resolution.recipes.values()
        for name, paths in recipe.input_files.items()
    )


def _parse(answer: dict[str, Any]) -> Resolution:
    recipes = map(Recipe.from_json, answer["recipes"])
    return Resolution(answer["requested"], {recipe.module: recipe for recipe in recipes}, answer["problems"])
