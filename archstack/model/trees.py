"""The names of a stack's trees, such as `x86_64/common`, `x86_64/amd/zen3` and `x86_64/amd/zen3/accel/nvidia/cc80`."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache

_COMMON, _ACCELERATOR = "/common", "/accel/"


class TreeKind(IntEnum):
    """A recipe is at least as specific as the most specific of its dependencies."""

    COMMON = 0
    CPU = 1
    ACCELERATOR = 2


def common_tree(family: str) -> str:
    """Return the name of the tree for what is tuned for no CPU of that family."""
    return f"{family}{_COMMON}"


def accelerator_tree(cpu: str, accelerator: str = "*/*") -> str:
    """Return the name of the tree for `vendor/name` under a CPU's tree; by default, a pattern for all of them."""
    return f"{cpu}{_ACCELERATOR}{accelerator}"


def kind_of(tree: str) -> TreeKind:
    if tree.endswith(_COMMON):
        return TreeKind.COMMON
    if _ACCELERATOR in tree:
        return TreeKind.ACCELERATOR
    return TreeKind.CPU


def is_common(tree: str) -> bool:
    return kind_of(tree) == TreeKind.COMMON


def is_all_common(trees: Iterable[str], family: str) -> bool:
    """Return whether all of the family's software in these trees is common, so that each of its targets is served."""
    return {tree for tree in trees if family_of_tree(tree) == family} == {common_tree(family)}


def has_accelerator(tree: str) -> bool:
    return kind_of(tree) == TreeKind.ACCELERATOR


def family_of_tree(tree: str) -> str:
    return tree.partition("/")[0]


def without_accelerator(tree: str) -> str:
    """Return the CPU tree that an accelerator's lies under, or any other tree as it is."""
    return tree.partition(_ACCELERATOR)[0]


def accelerator_name(tree: str) -> str:
    """Return the name of the tree's accelerator, such as cc80; or nothing."""
    return tree.partition(_ACCELERATOR)[2].partition("/")[2]


def trees_seen_from(tree: str) -> list[str]:
    """Return the tree and the less specific ones of its family, in the order in which modules are looked for."""
    return list(dict.fromkeys([tree, without_accelerator(tree), common_tree(family_of_tree(tree))]))


@cache
def lies_under(tree: str, other: str) -> bool:
    """Return whether the tree is more specific than the other one, and sees its software."""
    return tree != other and other in trees_seen_from(tree)


@cache
def are_related(tree: str, other: str) -> bool:
    """Return whether one of the trees lies under the other."""
    return lies_under(tree, other) or lies_under(other, tree)


def short_name(tree: str) -> str:
    """Return a short form of the tree's name. Unless it is a common tree, --target takes it."""
    cpu, accelerator = without_accelerator(tree), accelerator_name(tree)
    short = cpu
    if not (is_common(cpu) or cpu.endswith("/generic")):
        short = cpu.rpartition("/")[2]
    if not accelerator:
        return short
    return f"{short}/{accelerator}"
