"""What a job found. All text in it may come from a pull request."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from archstack.eb.failure import MAX_LINE_LENGTH, MAX_LINES
from archstack.plumbing import stored
from archstack.plumbing.files import write_atomically

FORMAT = 1
MAX_PROBLEMS = 10


@dataclass
class Row:
    module: str
    tree: str
    build: str = "planned"
    audit: str = ""
    test: str = ""
    note: str = ""
    is_retest: bool = False  # so the published build stays, and only its checks are run


@dataclass
class Problem:
    step: str
    message: str
    lines: list[str] = field(default_factory=list)
    module: str = ""

    @classmethod
    def clipped(cls, step: object, message: object, lines: Any = (), module: object = "") -> Problem:
        shown = [_text(line, MAX_LINE_LENGTH) for line in lines[:MAX_LINES]]
        return cls(_text(step, 60), _text(message, 1000), shown, _text(module, 200))


@dataclass
class RuleChange:
    """An entry of the table [modules] that a pull request adds or takes away."""

    kind: str  # default, hidden or deprecated
    module: str
    notice: str
    is_added: bool

    def __str__(self) -> str:
        return f"{self.module} is {'now' if self.is_added else 'no longer'} {self.kind}. {self.notice}".strip()


@dataclass
class Result:
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    artefacts: dict[str, str] = field(default_factory=dict)  # a tarball's name: the SHA-256 of its metadata
    version: str | None = None  # of the stack, as the plan names it
    revision: int | None = None  # of the published stack, when the stage began
    replaces: dict[str, str] = field(default_factory=dict)  # each published build that would go, and its key
    removes: dict[str, list[str]] = field(default_factory=dict)  # each module that a deploy unpublishes, and its trees
    changed_checks: list[str] = field(default_factory=list)  # and exceptions to the audit; only a plan has them
    rule_changes: list[RuleChange] = field(default_factory=list)

    def encode(self) -> str:
        return json.dumps(
            {"format": FORMAT, **asdict(self), "problems": list(map(asdict, self.problems[:MAX_PROBLEMS]))}
        )

    @classmethod
    def decode(cls, text: str) -> Result:
        return stored.checked_as(cls)(stored.parse(text, FORMAT, "A job's result"))

    def save(self, path: Path) -> None:
        write_atomically(path, self.encode())


def _text(value: object, length: int) -> str:
    """JSON can hold halves of characters, which no file or database takes."""
    return str(value)[:length].encode(errors="replace").decode()
