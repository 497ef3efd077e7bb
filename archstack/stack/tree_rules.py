"""What init and Lmod must know of a tree's modules: its defaults, aliases and twins, and the instructions it uses."""

import re
from collections.abc import Iterable
from pathlib import Path

from archstack.model import resources
from archstack.model.targets import CPUS
from archstack.plumbing.files import write_atomically
from archstack.plumbing.lua import lua_text
from archstack.stack.layout import Tree
from archstack.stack.module_index import Index

_DEFAULT = re.compile(r"""^\s*module_version\s*\(\s*["']([^"']+/[^"']+)["'].*["']default["']""")


def rules_file(tree: Tree) -> Path:
    return tree.lmod / "modulerc.lua"


def instructions_file(tree: Tree) -> Path:
    """Return the file that lists the optional instructions of the tree. Without it, a host must have them all."""
    return tree.lmod / "instructions"


def write(tree: Tree, index: Index, final_tree: Tree) -> None:
    """Write both files. They name `final_tree`, which is where users will find this one."""
    write_atomically(rules_file(tree), rules_of(tree, index, final_tree))
    used = {flag for entry in index.values() for flag in entry.get("instructions", ())}
    write_atomically(instructions_file(tree), " ".join(sorted(used)) + "\n")


def rules_of(tree: Tree, index: Index, final_tree: Tree) -> str:
    lines = []
    for name, entry in sorted(index.items()):
        aliases, versions = entry.get("aliases", {}), entry.get("versions", [])
        defaults = _defaults(name, [each for each in versions if each not in aliases], entry.get("by_hand", ()))
        for version in versions:
            if version in aliases:
                lines.append(f"alias({lua_text(name)}, {lua_text(version)}, {lua_text(aliases[version])})")
            else:
                lines.append(
                    f"add({lua_text(name)}, {lua_text(version)}, {'true' if version in defaults else 'false'})"
                )
    twins = ", ".join(lua_text(str(Tree(final_tree.prefix, path).modules)) for path in _companions(tree))
    head = (resources.INIT / "modulefiles" / "modulerc.lua").read_text()
    return head.replace("@TREE@", lua_text(str(final_tree.modules))).replace("@TWINS@", twins) + "\n".join(lines) + "\n"


def defaults_in(rules: Iterable[str]) -> list[str]:
    """Return the modules that these lines of Lmod's rules make the default."""
    return [found[1] for line in rules if (found := _DEFAULT.match(line))]


def _defaults(name: str, versions: list[str], by_hand: Iterable[str]) -> list[str]:
    """Return the versions to mark. Of several that are marked, in any of a host's trees, Lmod takes the highest."""
    if by_hand and (marked := defaults_in(by_hand)):
        return [version for version in versions if f"{name}/{version}" in marked]
    # Once both were marked, a word such as "main" would outrank every number.
    return [each for each in versions if each[0].isdigit()] or [each for each in versions if each[0] != "."]


def _companions(tree: Tree) -> list[str]:
    """Return the lesser CPU trees that a host may see beside this one: generic, and those with accelerator trees."""
    paths = [cpu.path for cpu in CPUS if tree.subdir.startswith(f"{cpu.family}/")]
    if tree.subdir not in paths[:-1]:
        return []
    lesser = paths[paths.index(tree.subdir) + 1 :]
    return [path for path in lesser if path == lesser[-1] or (Tree(tree.prefix, path).path / "accel").is_dir()]
