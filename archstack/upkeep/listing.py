"""List what a stack holds, and search the recipes for what it could hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from archstack.build.lookup import usual_folders
from archstack.model import resources
from archstack.model.repository import ModuleRules, file_name_of, recipes_in, site_repository
from archstack.stack.graph import Installed
from archstack.stack.layout import Stack, Tree
from archstack.stack.module_rules import rules_of


@dataclass(frozen=True)
class Listed:
    module: str
    sizes: dict[str, int]  # in bytes, by tree
    marks: list[str]  # of default, hidden and deprecated


@dataclass(frozen=True)
class Found:
    recipe: str
    path: str
    origin: str  # site, archstack, base, easybuild, or yours for a folder of EASYBUILD_ROBOT_PATHS
    installed_in: list[str]


def listed(stack: Stack, trees: list[Tree], words: Sequence[str]) -> list[Listed]:
    """Return the installed modules whose names have any of the words, or all."""
    rules = rules_of(stack)
    found: dict[str, Listed] = {}
    for each in Installed(trees):
        if not words or any(_matches(word, each.module) for word in words):
            found.setdefault(each.module, Listed(each.module, {}, marks_of(each.module, rules)))
            found[each.module].sizes[each.tree.subdir] = each.size
    return sorted(found.values(), key=lambda each: each.module.lower())


def marks_of(module: str, rules: ModuleRules) -> list[str]:
    applies = {
        "default": module in rules.default,
        "hidden": module in rules.hidden or "/." in module,
        "deprecated": rules.notice_for(module) is not None,
    }
    return [mark for mark in applies if applies[mark]]


def search(stack: Stack, words: Sequence[str]) -> list[Found]:
    """Return the recipes whose file names have all of the words. Of two with one name, a build takes only the first."""
    trees: dict[str, list[str]] = {}
    for installation in Installed(stack.installed_trees()):
        trees.setdefault(file_name_of(installation.module), []).append(installation.tree.subdir)
    found: dict[str, Found] = {}
    for folder in recipe_folders(stack):
        for path in recipes_in(folder):
            # A module's name may stand for its recipe's.
            if path.name not in found and all(_matches(word.replace("/", "-"), path.name) for word in words):
                found[path.name] = Found(path.name, str(path), _origin_of(folder, stack), trees.get(path.name, []))
    return sorted(found.values(), key=lambda each: each.recipe.lower())


def recipe_folders(stack: Stack) -> list[Path]:
    """Return the folders of look-up. Without --repo, the stack's copy of its site's recipes stands in for those."""
    if site_repository():
        return usual_folders(stack)
    return [_copied_recipes(stack), *usual_folders(stack)]


def _copied_recipes(stack: Stack) -> Path:
    return stack.init / "repository" / "easyconfigs"


def _origin_of(folder: Path, stack: Stack) -> str:
    site = site_repository()
    if folder == (site.easyconfigs if site else _copied_recipes(stack)):
        return "site"
    if folder == resources.EASYCONFIGS:
        return "archstack"
    if folder.is_relative_to(resources.BASE) or (site and folder.is_relative_to(site.base_folder)):
        return "base"
    if folder in resources.easybuilds_recipe_folders():
        return "easybuild"
    return "yours"


def _matches(word: str, name: str) -> bool:
    """Return whether the name has the word, in any case. A word with * or ? is a pattern for the whole name."""
    word, name = word.strip().lower(), name.lower()
    if "*" in word or "?" in word:
        return any(fnmatchcase(each, word) for each in (name, name.partition("/")[0], name.removesuffix(".eb")))
    return word in name
