"""Decide which of a mirror's builds a host needs."""

import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from archstack.binaries.index import Contents
from archstack.errors import InputError
from archstack.model.repository import ModuleRules
from archstack.model.targets import Target
from archstack.model.trees import is_all_common, trees_seen_from
from archstack.stack.graph import default_among, modules_meant, suggestion_for
from archstack.stack.layout import INIT, Place, Stack, Tree, tree_of_module_folder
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
    if target.path not in offered and not is_all_common(offered, target.cpu.family):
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
    if matching := modules_meant(name, modules):
        return default_among(matching, rules)
    suggestion = suggestion_for(name, modules)
    raise InputError(f"The mirror has no {name[:200]!r} for this target.{suggestion} Its catalogue lists all.")
