"""What a job's worker is told."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from archstack.plumbing.files import write_atomically
from archstack.stack.layout import Stack, Tree

ORDER_FILE = "order.json"
FAILURE_FILE = "failure.json"
EXIT_STATUS_FILE = "exit-status"


@dataclass(frozen=True)
class BuildInstructions:
    root: str
    version: str
    target: str
    subdir: str  # of the tree that gets the installation
    module: str
    inputs: dict[str, str]  # of its key, as it was planned
    dependencies: list[str]
    external_modules: list[str]
    arguments: list[str]
    forced: bool
    directory: str  # where the command was typed, against which relative paths in options are read
    variables: dict[str, str]  # for the hooks

    @property
    def stack(self) -> Stack:
        return Stack(Path(self.root), self.version)

    @property
    def tree(self) -> Tree:
        return Tree(self.stack.prefix, self.subdir)

    def save(self, folder: Path) -> None:
        write_atomically(folder / ORDER_FILE, json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> BuildInstructions:
        return cls(**json.loads((folder / ORDER_FILE).read_text()))
