"""Decide which of a mirror's builds a host needs."""

import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from archstack.binaries.index import Contents
from archstack.errors import InputError, did_you_mean
from archstack.model.repository import ModuleRules
from archstack.model.targets import Target
from archstack.model.trees import trees_seen_from
from archstack.publishing.closure import Holdings
from archstack.publishing.manifest import INIT, Place
from archstack.stack.layout import Stack, Tree, tree_of_module_folder, version_order
from archstack.stack.selection import select


def trees_of_this_host(version: str, offered: Collection[str]) -> list[str]:
    """Return the trees that this host would get if it had them all, the most specific first."""
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder), version)
        for subdir in offered:
            Tree(stack.prefix, subdir).modules.mkdir(parents=True)
        selection = select(stack)
    if selection.value("nothing_installed"):
        raise InputError(f"This host can run none of the mirror's trees. Choose with --target: {', '.join(offered)}.")
    if selection.error:
        raise InputError(selection.error)
    folders = selection.pairs("path")["MODULEPATH"].split(":")
    return [tree.subdir for tree in map(tree_of_module_folder, folders) if tree]


def trees_of_target(target: Target, offered: Collection[str]) -> list[str]:
    if target.path not in offered:
        raise InputError(f"The mirror has no tree for {target.path}. It has these: {', '.join(offered)}.")
    *own, common = trees_seen_from(target.path)
    return [tree for tree in dict.fromkeys([*own, f"{target.cpu.family}/generic", common]) if tree in offered]


def named_places(contents: Contents, version: str, trees: list[str], names: Sequence[str]) -> list[Place]:
    """Return what `module load` would give for each name among those trees; with no names, for every module."""
    seen: dict[str, Place] = {}
    for tree in reversed(trees):
        seen |= {each.module: each for each in contents.entries if (each.version, each.tree) == (version, tree)}
    if not names:
        return list(seen.values())
    rules = ModuleRules.from_table(contents.entries[Place(version, INIT, INIT)].about)
    return [seen[_module_for(name, seen, rules)] for name in names]


def _module_for(name: str, modules: Collection[str], rules: ModuleRules) -> str:
    wanted = name.strip().rstrip("/")
    if wanted in modules:
        return wanted
    matching = [each for each in modules if wanted.lower() in (each.lower(), each.partition("/")[0].lower())]
    if not matching:
        known = modules if "/" in wanted else {each.partition("/")[0] for each in modules}
        suggestion = did_you_mean(wanted, known)
        raise InputError(f"The mirror has no {wanted[:200]!r} for this target.{suggestion} Its catalogue lists all.")

    def rank(module: str) -> tuple[object, ...]:
        is_hidden = module in rules.hidden or "/." in module
        order = version_order(module.partition("/")[2])
        return module in rules.default, not is_hidden, rules.notice_for(module) is None, order, module

    return max(matching, key=rank)


def with_needs(contents: Contents, places: Iterable[Place]) -> list[Place]:
    """Return those builds, and all that they need in order to run."""
    holdings, found = Holdings(contents, {}), list(dict.fromkeys(places))
    seen = set(found)
    for place in found:
        build = contents.entries[place].build
        for module in (each for each in build.dependencies if each not in build.build_only):
            if (needed := holdings.resolved(place.version, place.tree, module)) and needed.place not in seen:
                seen.add(needed.place)
                found.append(needed.place)
    return found
