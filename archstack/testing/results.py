"""How each case ended, and the file in which a node says so."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from xml.etree import ElementTree

from archstack.plumbing import stored
from archstack.testing.cases import FORMAT, Case

RESULTS_FILE = "results.json"
LINES_OF_OUTPUT = 20
_BYTES_OF_OUTPUT = 8000
# XML cannot hold these, even escaped, and programs print colour codes.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    ERROR = "error"  # it did not run, which says nothing about the module


_ELEMENT_OF_VERDICT = {Verdict.FAILED: "failure", Verdict.ERROR: "error", Verdict.SKIPPED: "skipped"}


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
        stored.write(folder / RESULTS_FILE, FORMAT, asdict(self))

    @classmethod
    def read(cls, folder: Path) -> TreeResults:
        return stored.checked_as(cls)(stored.parse((folder / RESULTS_FILE).read_bytes(), FORMAT, folder))


def end_of(*files: Path) -> str:
    lines: list[str] = []
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _BYTES_OF_OUTPUT))
            lines += filter(str.strip, file.read().decode(errors="replace").splitlines())
    return "\n".join(lines[-LINES_OF_OUTPUT:])


def as_junit(results: list[Result]) -> str:
    top = ElementTree.Element("testsuites", {"name": "archstack test", **_totals(results)})
    for tree in dict.fromkeys(result.case.tree for result in results):
        members = [result for result in results if result.case.tree == tree]
        suite = ElementTree.SubElement(top, "testsuite", {"name": tree, **_totals(members)})
        for result in members:
            # Some viewers ignore the suite, and would merge the trees.
            names = {"classname": f"{tree}/{result.case.module}", "name": result.case.check.name}
            case = ElementTree.SubElement(suite, "testcase", names, time=f"{result.seconds:.2f}")
            if tag := _ELEMENT_OF_VERDICT.get(result.verdict):
                ElementTree.SubElement(case, tag, message=result.detail).text = result.output
            else:
                ElementTree.SubElement(case, "system-out").text = result.detail
    ElementTree.indent(top)
    text = _FORBIDDEN.sub("?", ElementTree.tostring(top, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _totals(results: list[Result]) -> dict[str, str]:
    counts = Counter(result.verdict for result in results)
    return {
        "tests": str(len(results)),
        "failures": str(counts[Verdict.FAILED]),
        "errors": str(counts[Verdict.ERROR]),
        "skipped": str(counts[Verdict.SKIPPED]),
        "time": f"{sum(result.seconds for result in results):.2f}",
    }
