"""Write a report's files, among them its JSON, and replace only those of an earlier report."""

import os
from pathlib import Path
from typing import Any

from archstack.errors import InputError
from archstack.plumbing.console import printable
from archstack.plumbing.files import write_atomically
from archstack.report import context, paper
from archstack.report.ratios import Row, rows_of
from archstack.studies.results import Results

FORMAT = 1
PAGE_NAME = "report.html"
MAKER = "archstack report"
_SIGNATURES = (f'<meta name="generator" content="{MAKER}">'.encode(), f"tEXtSoftware\0{MAKER}".encode())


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


def write_files(folder: Path, files: dict[str, bytes]) -> list[Path]:
    paths = [folder / name for name in files]
    try:
        for path in paths:
            if os.path.lexists(path) and not _is_ours(path):
                raise InputError(
                    f"{printable(str(path))} is not from an earlier report. Move it, or choose another --out."
                )
        for path in paths:
            write_atomically(path, files[path.name])
        for picture in folder.glob("*.png"):
            if picture not in paths and _is_ours(picture):
                picture.unlink()
    except OSError as error:
        cause = error.strerror
        if isinstance(error, FileExistsError):
            cause = "it is not a folder"
        raise InputError(f"Cannot write to {printable(str(folder))}: {cause}. Choose another --out.") from error
    return paths


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(2048)
    return any(signature in start for signature in _SIGNATURES)
