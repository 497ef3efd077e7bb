"""The SC22 paper's figures, which a report shows beside its own."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from archstack.report.ratios import Row, rows_of
from archstack.studies.results import Point

LABEL = "another machine and code"


@cache
def figures() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("paper.toml").read_text(encoding="utf-8"))


def counterpart(code: str) -> str:
    if code == "port":
        return "cpp"
    return code


@cache
def rows_for(study: str, code: str) -> list[Row]:
    """The published points that belong beside this code's. All are of weak scaling, and have no known size."""
    published, code = figures()["studies"].get(study), counterpart(code)
    if not published:
        return []
    return rows_of(
        [
            Point(code, "paper", "weak", mode, ranks, published["threads"], 0, 0, seconds=[float(seconds)])
            for mode, times in published["seconds"].get(code, {}).items()
            for ranks, seconds in zip(published["ranks"], times, strict=True)
        ]
    )


def overhead_beside(study: str, point: Point) -> float | None:
    same = (point.mode, point.ranks, point.threads)
    for row in rows_for(study, point.code):
        if row.overhead and (row.point.mode, row.point.ranks, row.point.threads) == same:
            return row.overhead.value
    return None


def source_of(study: str) -> str:
    return str(figures()["studies"][study]["source"])


def language_of(code: str) -> str:
    if code.endswith(".jl"):
        return "Julia"
    return "C++"


def overhead_range(language: str) -> tuple[float, float]:
    low, high = figures()["overhead"][language]
    return low, high


def summary() -> str:
    ranges = ("{} to {} times its primal".format(*overhead_range("C++")), "{} to {}".format(*overhead_range("Julia")))
    return (
        f"The SC22 paper measured {LABEL} ({figures()['machine']}). At 64 cores, its gradient takes {ranges[0]} in "
        f"C++, and {ranges[1]} in Julia."
    )
