"""A study as tables of text, for the terminal and the page. It needs only the standard library."""

import textwrap
from collections.abc import Callable
from typing import NamedTuple

from archstack.plumbing.console import printable
from archstack.report import context, paper
from archstack.report.ratios import SCALINGS, Ratio, Row, grouped, rows_of
from archstack.report.text import MODE_NAMES, code_name, counted, distinct, number, percent
from archstack.studies.results import MODES, Point, Results

WORDS = ("target", "mode", "note")  # the columns that are not numbers
_ARGUMENTS = ("target", "ranks", "threads", "size", "cycles")
_WIDTH = 116
_MEANINGS = {
    "seconds": "the median of the program's own times",
    "spread": "slowest less fastest run, over the median",
    "grind ns": "per cycle and zone of one rank",
    "vs generic": "speed-up over the generic tree",
    "overhead": "gradient over primal",
    "paper": f"the paper's overhead, from {paper.LABEL}",
    "MiB": "peak memory of the largest process",
    "B/zone": "the same in bytes, per zone",
}


class Table(NamedTuple):
    title: str
    headings: list[str]
    cells: list[list[str]]
    notes: list[str]
    is_paper: bool = False


def table_text(results: Results) -> str:
    """The whole study, without a final newline."""
    lines = [f"Study {printable(results.study)}"]
    for label, text in context.facts(results):
        lines += _wrapped(text, f"{label:<10}", " " * 10)
    found = tables(results)
    for table in found:
        lines += ["", *_wrapped(table.title), *_aligned(table)]
        lines += [line for note in table.notes for line in _wrapped(note, "  ", "    ")]
    lines += [""] if found else ["", "No point was measured."]
    for text in (legend(found), *context.caveats(results)):
        lines += _wrapped(text)
    return "\n".join(lines)


def tables(results: Results) -> list[Table]:
    series = grouped(rows_of(results.points), lambda row: (row.point.code, row.point.series, row.point.scaling))
    found = [_measured(results, rows) for rows in series.values()]
    for code in distinct(paper.counterpart(point.code) for point in results.points if not point.own):
        if rows := paper.rows_for(results.study, code):
            title = f"The paper's {code_name(code)}: {paper.LABEL}"
            notes = [f"From {paper.source_of(results.study)}. Its problem size may differ, so compare only the ratios."]
            found.append(_table(title, rows, _COLUMNS, notes)._replace(is_paper=True))
    return found


def legend(found: list[Table]) -> str:
    shown = {heading for table in found for heading in table.headings}
    return " ".join(f"{heading}: {meaning}." for heading, meaning in _MEANINGS.items() if heading in shown)


def series_title(point: Point) -> str:
    series = printable(point.series, 60)
    if point.scaling not in SCALINGS:
        return series
    if series == point.scaling:
        return f"{series} scaling"
    return f"{series} ({point.scaling} scaling)"


def _measured(results: Results, rows: list[Row]) -> Table:
    first = rows[0].point
    targets = list(grouped(rows, lambda row: row.point.target))
    rows = sorted(rows, key=lambda row: (MODES.index(row.point.mode), targets.index(row.point.target), *_order(row)))
    columns: dict[str, Callable[[Row], str]] = {}
    if len({point.target for point in results.points}) > 1:
        columns["target"] = lambda row: printable(row.point.target, 40)
    columns |= _COLUMNS
    columns["paper"] = lambda row: number(paper.overhead_beside(results.study, row.point))
    columns["MiB"] = lambda row: number((row.point.peak_kib or 0) / 1024 or None)
    columns["B/zone"] = lambda row: number(row.bytes_per_zone)
    columns["note"] = lambda row: _marks(row.point, results.repetitions)
    return _table(f"{code_name(first.code)}: {series_title(first)}", rows, columns, _notes(rows))


def _order(row: Row) -> tuple[int, int, int]:
    return row.point.cores, row.point.size, row.point.cycles


def _shown(ratio: Ratio | None, form: Callable[[float], str] = number) -> str:
    if not ratio:
        return ""
    return f"{'*' if ratio.oversubscribed else ''}{form(ratio.value)}"


_COLUMNS: dict[str, Callable[[Row], str]] = {
    "mode": lambda row: MODE_NAMES[row.point.mode],
    "ranks": lambda row: str(row.point.ranks),
    "threads": lambda row: str(row.point.threads),
    "size": lambda row: str(row.point.size or ""),
    "cycles": lambda row: str(row.point.cycles or ""),
    "seconds": lambda row: "FAILED" if row.point.failure else number(row.point.median) or "not run",
    "spread": lambda row: percent(row.point.spread),
    "grind ns": lambda row: number(row.point.grind_ns),
    "speed-up": lambda row: _shown(row.speedup),
    "efficiency": lambda row: _shown(row.efficiency, percent),
    "vs generic": lambda row: _shown(row.over_generic),
    "overhead": lambda row: _shown(row.overhead),
}


def _table(title: str, rows: list[Row], columns: dict[str, Callable[[Row], str]], notes: list[str]) -> Table:
    """Arguments that all rows share go into the title, which keeps the table narrow."""
    filled = {heading: cells for heading, cell in columns.items() if any(cells := [cell(row) for row in rows])}
    same = [heading for heading in _ARGUMENTS if len(set(filled.get(heading, ()))) == 1]
    if shared := ", ".join(f"{heading} {filled.pop(heading)[0]}" for heading in same):
        title += f"; {shared}"
    return Table(title, list(filled), [list(cells) for cells in zip(*filled.values(), strict=True)], notes)


def _marks(point: Point, repetitions: int) -> str:
    marks = []
    if point.nodes > 1:
        marks.append(f"{point.nodes} nodes")
    if point.oversubscribed:
        marks.append("oversubscribed")
    if point.median and len(point.seconds) < repetitions:
        marks.append(f"{len(point.seconds)} of {repetitions} runs")
    return ", ".join(distinct(marks))


def _notes(rows: list[Row]) -> list[str]:
    notes = []
    for base in (row.point for row in rows if row.speedup and row.speedup.base is row.point and row.point.cores > 1):
        curve = f"{MODE_NAMES[base.mode]} {printable(base.target, 40)}".strip()
        notes.append(f"Speed-up and efficiency ({curve}) are over {base.cores} cores, the fewest that have a time.")
    if any(row.speedup and row.point.scaling == "weak" for row in rows):
        notes.append("The speed-up is scaled: it counts the work that grows with the cores.")
    if rows[0].point.series == "targets" and not any(row.over_generic for row in rows):
        notes.append("The generic tree has no time, so there is no speed-up over it.")
    if any(row.point.oversubscribed and row.point.median for row in rows):
        notes.append("* rests on an oversubscribed point, which had more threads or ranks than cores.")
    return notes + [f"FAILED: {_name(row.point)}: {printable(row.point.failure)}" for row in rows if row.point.failure]


def _name(point: Point) -> str:
    parts = [MODE_NAMES[point.mode], printable(point.target, 40), counted(point.ranks, "rank")]
    return ", ".join(distinct([*parts, counted(point.threads, "thread"), f"size {point.size}" if point.size else ""]))


def _aligned(table: Table) -> list[str]:
    rows = [table.headings, *table.cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = ["<" if heading in WORDS else ">" for heading in table.headings]
    return ["  ".join(map("{:{}{}}".format, row, sides, widths)).rstrip() for row in rows]


def _wrapped(text: str, first: str = "", later: str = "") -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=first, subsequent_indent=later, break_long_words=False, break_on_hyphens=False
    )
