"""The copy of a site's repository in the init files, with which archstack-extend builds. Anyone may read it."""

import re
from collections.abc import Iterator
from pathlib import Path

from archstack.model.audience import ANYONE, RecipeText, decision_on
from archstack.model.repository import SETTINGS_FILE, Repository, audience_decisions
from archstack.plumbing.redaction import without_credentials
from archstack.stack.initfiles import files_in

# Not the sources that lie there.
_BESIDE_RECIPES = (".patch", ".diff", ".json", ".toml")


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
        decision = decision_on(_module_of(recipe), decisions) if _mentions(recipe, decided) else None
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
