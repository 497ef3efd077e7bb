"""A study's results for other programs: results.csv, and the artifact's results.txt."""

import csv
import io
from collections import defaultdict
from pathlib import Path

from archstack.plumbing.files import write_atomically
from archstack.studies.results import MODES, Point, Results

CSV_COLUMNS = ["code", "series", "mode", "target", "ranks", "threads", "size", "cycles", "median", "spread", "grind_ns"]
CSV_COLUMNS += ["peak_kib", "value", "oversubscribed", "failure", "module", "flags"]


def folder_of(point: Point, results: Results) -> Path:
    """For a code's outputs and its results.txt, which has no column for the tree."""
    has_one_tree = len({other.target for other in results.points if other.code == point.code}) == 1
    if has_one_tree:
        return Path(point.code)
    return Path(point.code, point.target.replace("/", "-"))


def write_tables(results: Results, columns: list[str], folder: Path) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*CSV_COLUMNS, "repetitions", "host", "nodes"])
    for point in results.points:
        cells = [
            *(getattr(point, column) for column in CSV_COLUMNS),
            len(point.seconds),
            point.host and point.host.name,
            point.nodes,
        ]
        writer.writerow(map(_as_data, cells))
    write_atomically(folder / "results.csv", text.getvalue())

    series = list(dict.fromkeys(point.series for point in results.points))
    rows: dict[Path, list[str]] = defaultdict(list)
    for point in sorted(results.points, key=lambda point: (series.index(point.series), MODES.index(point.mode))):
        # miniBUDE's times are in milliseconds.
        time = ""
        if point.median:
            time = f" {point.median * (1 if point.zones or point.own else 1000):.6g}"
        rows[folder_of(point, results)].append(",".join([*(str(getattr(point, name)) for name in columns), time]))
    if columns:
        for subfolder, lines in rows.items():
            write_atomically(folder / subfolder / "results.txt", "\n".join(lines) + "\n")


def _as_data(cell: object) -> object:
    """A spreadsheet would take compiler flags, for one, as a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{cell}"
    return cell
