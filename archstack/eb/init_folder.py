"""Write a stack's init folder, with the copy of our recipes, hooks and settings that archstack-extend builds with."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from archstack.eb import configuration
from archstack.model import resources
from archstack.model.audience import ANYONE, RecipeText, decision_on
from archstack.model.repository import (
    SETTINGS_FILE,
    Repository,
    audience_decisions,
    bundled_module_rules,
    read_repository,
    site_repository,
)
from archstack.plumbing.redaction import without_credentials
from archstack.stack import base, module_rules
from archstack.stack.initfiles import Files, are_current, files_in, names_in, write_init_files
from archstack.stack.layout import Stack, Tree

PACKAGES_OF_HOOKS = ("archstack", "archspec")
# Not the sources that lie there.
_BESIDE_RECIPES = (".patch", ".diff", ".json", ".toml")


def write_init(stack: Stack, trees: Iterable[Tree] | None = None) -> None:
    """Bring the stack's init files up to date, and Lmod's caches of those trees or of all."""
    write_init_files(stack, _easybuild_files(stack), trees)


def init_is_current(stack: Stack) -> bool:
    return are_current(stack, _easybuild_files(stack))


def _easybuild_files(stack: Stack) -> Files:
    folders = [resources.SHARE / name for name in resources.RECIPE_FOLDERS]
    folders += [Path(spec.origin).parent for name in PACKAGES_OF_HOOKS if (spec := find_spec(name)) and spec.origin]
    for folder in folders:
        for name in names_in(folder):
            relative = f"{folder.name}/{name}"
            if not relative.startswith(("archstack/share/", "archspec/json/tests/")):
                yield f"easybuild/{relative}", (folder / name).read_bytes()
    repository = site_repository()
    copied = _copied(stack, repository)
    # An earlier release may have copied more.
    if source := repository or copied:
        for path, content in files_of(source, is_copy=repository is None):
            yield stack.repository_copy.name / path, content
    site_rules = repository.module_rules if repository else module_rules.site_rules_of(stack)
    yield from module_rules.init_files(stack, site_rules, bundled_module_rules())
    places = {name: f"{{{name}}}" for name in ("share", "root", "work", "prefix", "target", "family")}
    settings = configuration.settings(**places, base=base.chosen_base(stack), repository=copied, version=stack.version)
    rows = (
        [name, value, "user" if name in configuration.USER_CHOICES else "stack"]
        for name, value in settings.items()
        if value
    )
    yield "easybuild/settings.tsv", "".join("\t".join(row) + "\n" for row in rows)


def _copied(stack: Stack, repository: Repository | None) -> Repository | None:
    """Return the stack's copy of the repository. A command that is given none keeps the copy that is there."""
    folder = stack.repository_copy
    if repository is None:
        if (folder / SETTINGS_FILE).exists():
            return read_repository(folder)
        return None
    hooks = tuple(folder / path.relative_to(repository.folder) for path in repository.hooks)
    return replace(repository, folder=folder, hooks=hooks)


def files_of(repository: Repository, is_copy: bool) -> Iterator[tuple[Path, bytes]]:
    """Yield what builds need, without credentials, and without the recipes and patches of restricted software."""
    paths = list(files_in(repository.easyconfigs))
    recipes = [RecipeText(path) for path in paths if path.suffix == ".eb"]
    withheld = _withheld(recipes, audience_decisions(repository.folder), is_copy)
    chosen = [recipe.path for recipe in recipes if recipe not in withheld]
    closed_folders = {recipe.path.parent for recipe in withheld}
    # In a folder with a restricted recipe, a file is copied only if an open recipe names it.
    neighbours = [each for each in recipes if each not in withheld and not closed_folders.isdisjoint(each.path.parents)]
    named = {text for recipe in neighbours for text in recipe.texts_in("patches")}
    for path in paths:
        if path.suffix in _BESIDE_RECIPES and (path.name in named or closed_folders.isdisjoint(path.parents)):
            chosen.append(path)
    chosen += [path for name in ("easyblocks", "hooks", "toolchains") for path in files_in(repository.folder / name)]
    for path in (*chosen, repository.folder / SETTINGS_FILE):
        yield path.relative_to(repository.folder), without_credentials(path.read_bytes())


def _withheld(recipes: list[RecipeText], decisions: dict[str, str], is_copy: bool) -> set[RecipeText]:
    """Return the recipes of restricted software, and of all that is built with it."""
    withheld = set()
    decided = {name.partition("/")[0] for name in decisions}
    for recipe in recipes:
        decision = None
        if _mentions(recipe, decided):
            decision = decision_on(_module_of(recipe), decisions)
        if decision != ANYONE and (decision or recipe.restriction(is_copy=is_copy)):
            withheld.add(recipe)
    names = {name.partition("/")[0] for name, decision in decisions.items() if decision != ANYONE}
    while True:
        names |= {recipe.software for recipe in withheld}
        dependants = {recipe for recipe in recipes if recipe not in withheld and _depends_on(recipe, names)}
        if not dependants:
            return withheld
        withheld |= dependants


def _mentions(recipe: RecipeText, names: set[str]) -> bool:
    """Return whether any of the names stands in the recipe, which is much quicker to find than what it means."""
    return any(name in recipe.text for name in names)


def _depends_on(recipe: RecipeText, names: set[str]) -> bool:
    return _mentions(recipe, names) and not names.isdisjoint(recipe.texts_in("dependencies", "builddependencies"))


def _module_of(recipe: RecipeText) -> str:
    return re.sub(f"^{re.escape(recipe.software)}-", f"{recipe.software}/", recipe.path.stem)
