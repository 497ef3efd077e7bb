"""What a job's worker is told."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path

from archstack.plumbing import stored
from archstack.stack.digests import Digests
from archstack.stack.keys import Wanted
from archstack.stack.layout import Stack, Tree

FORMAT = 1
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
    wanted: Wanted  # as it was planned
    dependencies: list[str]
    external_modules: list[str]
    arguments: list[str]
    forced: bool
    directory: str  # where the command was typed, against which relative paths in options are read
    variables: dict[str, str]  # for the hooks
    # The libraries and symbols that a replacement must have; see `Uses` in audit/interface.py.
    used: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def stack(self) -> Stack:
        return Stack(Path(self.root), self.version)

    @property
    def tree(self) -> Tree:
        return Tree(self.stack.prefix, self.subdir)

    def save(self, folder: Path) -> None:
        stored.write(folder / ORDER_FILE, FORMAT, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> BuildInstructions:
        # Without pydantic, which would take longer to import than all else in a worker.
        content = stored.parse((folder / ORDER_FILE).read_bytes(), FORMAT, folder / ORDER_FILE)
        content["wanted"]["digests"] = Digests(**content["wanted"]["digests"])
        return cls(**{**content, "wanted": Wanted(**content["wanted"])})
