"""How each case ended, and the file in which a node says so."""

from __future__ import annotations

import json
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from archstack.plumbing.files import write_atomically
from archstack.testing.cases import Case

RESULTS_FILE = "results.json"
LINES_OF_OUTPUT = 20
_BYTES_OF_OUTPUT = 8000


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    ERROR = "error"  # it did not run, which says nothing about the module


@dataclass(frozen=True)
class Result:
    case: Case
    verdict: Verdict
    detail: str  # the values that were seen, what was wrong, or why it did not run
    node: str = ""
    seconds: float = 0.0
    output: str = ""  # the end of it, unless the case passed

    def as_json(self) -> dict[str, object]:
        ending = {"result": self.verdict, "detail": self.detail, "node": self.node, "seconds": self.seconds}
        return {**self.case.as_json(), **ending, "output": self.output}


@dataclass(frozen=True)
class TreeResults:
    results: list[Result]
    stand_in: str | None = None  # the variable that made the node pass for another

    def write(self, folder: Path) -> None:
        content = {"format": 1, "stand_in": self.stand_in, "results": [each.as_json() for each in self.results]}
        write_atomically(folder / RESULTS_FILE, json.dumps(content))

    @classmethod
    def read(cls, folder: Path, cases: list[Case]) -> TreeResults:
        content = json.loads((folder / RESULTS_FILE).read_text())
        results = [
            Result(case, Verdict(row["result"]), row["detail"], row["node"], row["seconds"], row["output"])
            for case, row in zip(cases, content["results"], strict=True)
        ]
        return cls(results, content["stand_in"])


def end_of(*files: Path) -> str:
    lines: list[str] = []
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _BYTES_OF_OUTPUT))
            lines += filter(str.strip, file.read().decode(errors="replace").splitlines())
    return "\n".join(lines[-LINES_OF_OUTPUT:])
