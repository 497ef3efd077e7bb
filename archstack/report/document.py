"""A report as JSON."""

from pathlib import Path
from typing import Any

from archstack.report import context, paper
from archstack.report.ratios import Row, rows_of
from archstack.studies.results import Results

FORMAT = 1


def as_json(studies: list[Results], files: list[Path]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "studies": [_study(results) for results in studies],
        "paper": {"label": paper.LABEL, **paper.figures()},
        "files": [str(path) for path in files],
    }


def _study(results: Results) -> dict[str, Any]:
    content = results.as_json()
    del content["format"]
    for stored, row in zip(content["points"], rows_of(results.points), strict=True):
        stored |= _ratios(row) | {"paper_overhead": paper.overhead_beside(results.study, row.point)}
    return content | {"caveats": context.caveats(results)}


def _ratios(row: Row) -> dict[str, Any]:
    ratios = {"speedup": row.speedup, "efficiency": row.efficiency, "overhead": row.overhead}
    ratios["over_generic"] = row.over_generic
    return {name: ratio.value if ratio else None for name, ratio in ratios.items()} | {
        "base_cores": row.speedup.base.cores if row.speedup else None,
        "bytes_per_zone": row.bytes_per_zone,
    }
