"""Write recipes of the prebuilt base into a repository: newer builds of some tools, or another generation's."""

import contextlib
import json
import re
from dataclasses import replace
from pathlib import Path

from archstack.errors import InputError, did_you_mean, trying_to
from archstack.model import resources
from archstack.model.repository import Repository, find_recipe
from archstack.plumbing.console import say
from archstack.plumbing.files import write_atomically
from archstack.site.base_recipes import TOOLS, Recipe, easybuilds_parameters, recipes_of, text_of
from archstack.site.conda_forge import SUBDIR_OF_FAMILY
from archstack.stack import base

_ESSENTIAL = (base.COMPILER, "binutils")


def lock(
    repository: Repository, family: str, names: list[str], generation: str | None, version: str | None
) -> list[Path]:
    """Lock the named tools, in every generation or in one; with no names, all of one. Return the changed files."""
    if family not in SUBDIR_OF_FAMILY or not (_is_ours(repository) or (resources.BASE / family).is_dir()):
        raise InputError(f"There is no prebuilt base for {family[:80]}. Choose x86_64 with --family.")
    if generation and not (names or version):
        texts = _texts_of_generation(repository, family, generation)
    else:
        texts = _texts_of_tools(repository, family, names, generation, version)
    # Only now that all is solved, since half a base is of no use.
    changed = [path for path, text in texts.items() if text != _text_in_effect(repository, path)]
    with trying_to(f"write to {repository.folder}", "Name a repository that you may change."):
        for path in changed:
            write_atomically(path, texts[path])
    return changed


def _texts_of_tools(
    repository: Repository, family: str, names: list[str], generation: str | None, version: str | None
) -> dict[Path, str]:
    known, subdir = base.generations(repository), SUBDIR_OF_FAMILY[family]
    if generation and generation not in known:
        raise InputError(f"{generation[:80]} has no base yet. Give only --generation, to lock all of it.")
    compilers = [gcc for name, gcc in known.items() if generation in (None, name)]
    recipes = [recipe for name in names for recipe in _recipes_named(name, compilers, subdir)]
    if version:
        recipes = [_of_version(recipes, version)]
    return {_path_of(repository, family, recipe): text_of(recipe, subdir) for recipe in recipes}


def _texts_of_generation(repository: Repository, family: str, generation: str) -> dict[Path, str]:
    """Return the recipes and the easystack of a whole base. What conda-forge cannot supply is left to be compiled."""
    known, subdir = base.generations(repository), SUBDIR_OF_FAMILY[family]
    gcc = known.get(generation) or _gcc_of(generation)
    texts: dict[Path, str] = {}
    listed = [f"GCC-{gcc}.eb"]
    for name, tool in TOOLS.items():
        # What stands in for the operating system serves every generation, and must stay as it is.
        if "versions" in tool and (resources.BASE / family / name).is_dir():
            continue
        try:
            own = {_path_of(repository, family, each): text_of(each, subdir) for each in recipes_of(name, gcc, subdir)}
        except InputError as error:
            if name in _ESSENTIAL:
                raise
            say(f"note: {name} will be compiled from EasyBuild's recipe. {str(error).splitlines()[0]}")
            continue
        texts |= own
        if "versions" not in tool and not tool.get("on_demand"):
            listed += [path.name for path in own]
    heading = f"# The compiler and build tools of generation {generation}. Written by `archstack site lock-base`."
    lines = [heading, "easyconfigs:", *(f"  - {name}" for name in listed)]
    texts[repository.folder / "easystacks" / f"{base.EASYSTACK_PREFIX}{generation}.yml"] = "\n".join(lines) + "\n"
    if generation not in known:
        added = {name: its_gcc for name, its_gcc in known.items() if name not in base.GENERATIONS} | {generation: gcc}
        texts[base.generations_file(repository)] = json.dumps({"format": base.FORMAT, "generations": added}) + "\n"
    return texts


def _gcc_of(generation: str) -> str:
    is_name = re.fullmatch(r"[0-9]{4}[\w.]{1,10}", generation)
    if not (is_name and find_recipe(f"gompi-{generation}.eb", resources.easybuilds_recipe_folders())):
        raise InputError(f"EasyBuild has no generation {generation[:80]!r}. `archstack search gompi-20` lists them.")
    dependencies = easybuilds_parameters("gompi", generation, "")["dependencies"]
    return str(next(version for name, version, *_ in dependencies if name == "GCC"))


def _recipes_named(name: str, compilers: list[str], subdir: str) -> list[Recipe]:
    """Return the recipes of a software, or the one of a module."""
    software, _, version = name.strip().partition("/")
    tool = next((each for each in TOOLS if each.lower() == software.lower()), None)
    if tool is None:
        suggestion = did_you_mean(software, TOOLS)
        raise InputError(f"The base has no {software[:80]!r}.{suggestion} It has {', '.join(TOOLS)}.")
    every: dict[str, Recipe] = {}
    for gcc in compilers:
        # That generation may have left the tool to be compiled.
        with contextlib.suppress(InputError):
            every |= {recipe.module: recipe for recipe in recipes_of(tool, gcc, subdir)}
    meant = [recipe for recipe in every.values() if version in ("", recipe.version, recipe.version + recipe.suffix)]
    if not meant:
        raise InputError(f"The base has no {name[:80]}. Choose from {', '.join(every) or 'another generation'}.")
    return meant


def _of_version(recipes: list[Recipe], version: str) -> Recipe:
    """Return the one recipe, with that version of conda-forge's under the module's own name."""
    if len(recipes) != 1 or recipes[0].name in _ESSENTIAL:
        choices = ", ".join(recipe.module for recipe in recipes[:10])
        raise InputError(
            f"--version is for one module, other than the compiler and binutils. These are named: {choices}."
        )
    if not re.fullmatch(r"[0-9][\w.]{0,40}", version):
        raise InputError(f"{version[:80]!r} is no version. Write it as conda-forge does, such as 3.6.1.")
    (recipe,) = recipes
    package = recipe.specs[0].partition("=")[0]
    return replace(recipe, specs=[f"{package}=={version}", *recipe.specs[1:]], real_version=version)


def _is_ours(repository: Repository) -> bool:
    return repository.folder == resources.SHARE


def _path_of(repository: Repository, family: str, recipe: Recipe) -> Path:
    folder = resources.BASE if _is_ours(repository) else repository.base_folder
    return folder / family / recipe.name / recipe.file_name


def _text_in_effect(repository: Repository, path: Path) -> str | None:
    """Return what the file says now. Without it, a recipe is what archstack's own of that name says."""
    candidates = [path]
    if path.is_relative_to(repository.base_folder):
        candidates.append(resources.BASE / path.relative_to(repository.base_folder))
    return next((each.read_text() for each in candidates if each.exists()), None)
