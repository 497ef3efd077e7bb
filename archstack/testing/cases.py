"""One check of one installation, and the file in which a node is told which to run."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path

from archstack.model.targets import Target, parse_target
from archstack.model.trees import family_of_tree, is_common
from archstack.plumbing import stored
from archstack.stack.layout import Stack, Tree
from archstack.testing.catalogue import Check, checks_of

FORMAT = 1
ORDER_FILE = "order.json"
# Names its folder to the ReFrame test, which then has only those cases.
ORDER_VARIABLE = "ARCHSTACK_TEST_ORDER"


def target_of(subdir: str) -> Target | None:
    """Return the tree's target; None for a common tree."""
    if is_common(subdir):
        return None
    return parse_target(subdir)


def generic_tree(stack: Stack, subdir: str) -> Tree:
    return Tree(stack.prefix, f"{family_of_tree(subdir)}/generic")


@dataclass(frozen=True)
class Case:
    tree: str
    module: str
    check: Check

    @property
    def name(self) -> str:
        """Unique within its tree."""
        return f"{self.module}:{self.check.name}"

    def as_json(self) -> dict[str, object]:
        kind = "load"
        if self.check.judges_values:
            kind = "value"
        return {"tree": self.tree, "module": self.module, "check": self.check.name, "kind": kind}


def cases_of(stack: Stack, tree: Tree, module: str) -> list[Case]:
    """Return the checks of one installation. What is built for the generic target is not compared with itself."""
    is_generic = is_common(tree.subdir) or tree == generic_tree(stack, tree.subdir)
    return [
        Case(tree.subdir, module, check) for check in checks_of(module) if not (check.against_generic and is_generic)
    ]


@dataclass(frozen=True)
class TreeChecks:
    """The cases of one tree."""

    stack: Stack
    cases: list[Case]
    seconds: int  # for each case
    nodes: int = 1
    launcher: str = "mpirun"

    @property
    def tree(self) -> str:
        return self.cases[0].tree

    def write(self, folder: Path) -> None:
        stored.write(
            folder / ORDER_FILE,
            FORMAT,
            {**asdict(self), "stack": {"root": str(self.stack.root), "version": self.stack.version}},
        )

    @classmethod
    def read(cls, folder: Path) -> TreeChecks:
        return stored.checked_as(cls)(stored.parse((folder / ORDER_FILE).read_bytes(), FORMAT, folder / ORDER_FILE))
