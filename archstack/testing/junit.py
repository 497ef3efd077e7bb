"""Results as JUnit XML: a suite for each tree, and a class for each module."""

import re
from collections import Counter
from xml.etree import ElementTree

from archstack.testing.results import Result, Verdict

_ELEMENT_OF_VERDICT = {Verdict.FAILED: "failure", Verdict.ERROR: "error", Verdict.SKIPPED: "skipped"}
# XML cannot hold these, even escaped, and programs print colour codes.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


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
