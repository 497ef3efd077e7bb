"""Chooses a study's plots and what each one shows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from archstack.plumbing.console import printable
from archstack.report import paper
from archstack.report.ratios import SCALINGS, Ratio, Row, grouped, rows_of
from archstack.report.table import series_title
from archstack.report.text import MODE_NAMES, code_name, counted, distinct, number
from archstack.studies.results import Point, Results

OVERHEAD = "Gradient overhead"
_MAX_LABELLED = 4


class Mark(NamedTuple):
    place: int  # cores; among bars, the index of the category
    value: float | None  # None: the point failed
    label: str = ""
    extent: tuple[float, float] | None = None  # of the repetitions
    oversubscribed: bool = False


class Trace(NamedTuple):
    name: str  # empty where the panel shows one code and target
    mode: str
    marks: list[Mark]
    is_paper: bool = False


@dataclass
class Panel:
    title: str
    subject: str
    unit: str
    traces: list[Trace]
    categories: list[str] = field(default_factory=list)  # of bars; without them, curves over the cores
    is_logarithmic: bool = False
    ideal: list[tuple[float, float]] = field(default_factory=list)
    paper_range: tuple[float, float] | None = None


Measure = Callable[[Row], Mark | None]  # its place is filled in later


def panels_of(results: Results) -> list[Panel]:
    panels = []
    for rows in grouped(rows_of(results.points), _plotted_together).values():
        panels += _curves(results, rows) if rows[0].point.scaling in SCALINGS else _bars(rows)
    return [panel for panel in panels if _has_ours(panel)]


def _has_ours(panel: Panel) -> bool:
    return any(mark.value for trace in panel.traces if not trace.is_paper for mark in trace.marks)


def _plotted_together(row: Row) -> tuple[object, ...]:
    point = row.point
    if point.scaling in SCALINGS and not point.own:
        return point.series, point.scaling, point.zones is None
    return point.series, point.scaling, point.code


def _subject(program: str, rows: list[Row]) -> str:
    trees = distinct(_traits(row.point)[0] for row in rows)
    return f"{program}: {series_title(rows[0].point)}" + (f", {trees[0]}" if len(trees) == 1 else "")


def _curves(results: Results, rows: list[Row]) -> list[Panel]:
    first = rows[0].point
    codes = list(grouped(rows, lambda row: row.point.code))
    has_targets = len({row.point.target for row in rows}) > 1
    program = "LULESH"
    if first.zones is None:
        program = "miniBUDE"
    if len(codes) == 1:
        program = code_name(codes[0])
    subject = _subject(program, rows)

    def name(point: Point) -> str:
        parts = [code_name(point.code) if codes[1:] else "", printable(point.target, 30) if has_targets else ""]
        return " ".join(parts).strip()

    curves = grouped(rows, lambda row: (name(row.point), row.point.mode))
    published = {
        paper.counterpart(code): paper.rows_for(results.study, code) for code in codes if first.scaling == "weak"
    }

    def traces(measure: Measure, *, with_paper: bool) -> list[Trace]:
        found = [Trace(*key, _over_cores(curve, measure)) for key, curve in curves.items()]
        found = [trace._replace(marks=_uncrowded(trace.marks, len(curves))) for trace in found]
        # Beside a single point of ours, the paper's curves would be all that a reader sees under our title.
        has_a_curve = any(sum(1 for mark in trace.marks if mark.value) > 1 for trace in found)
        if with_paper and has_a_curve:
            for code, theirs in published.items():
                for mode, curve in grouped(theirs, lambda row: row.point.mode).items():
                    marks = [mark._replace(label="") for mark in _over_cores(curve, measure)]
                    found.append(Trace(code_name(code) if codes[1:] else "", mode, marks, is_paper=True))
        return [trace for trace in found if trace.marks]

    bases = {row.speedup.base.cores for row in rows if row.speedup}
    base = min(bases, default=1)
    over = "each curve's first point"
    if len(bases) < 2:
        over = counted(base, "core")
    seconds = "seconds"
    if first.zones is None and not first.own:
        seconds = "seconds per iteration"
    # Seconds compare only where both ran the same problem.
    times = traces(_time, with_paper=results.paper and len(codes) == 1)
    time = Panel("Run time", subject, seconds, times, is_logarithmic=True)
    # The paper's curves start at its own fewest cores, so ours can stand beside them only from the same base.
    same_base = len(codes) == 1 and all(bases == {theirs[0].point.cores} for theirs in published.values() if theirs)
    speedup = Panel(
        "Speed-up" if first.scaling == "strong" else "Scaled speed-up",
        subject,
        f"over {over}",
        traces(lambda row: _ratio(row.speedup) or _failure_mark(row.point), with_paper=same_base),
    )
    efficiency = Panel(
        "Parallel efficiency",
        subject,
        f"percent, from {over}",
        traces(lambda row: _ratio(row.efficiency, scale=100) or _failure_mark(row.point), with_paper=same_base),
    )
    most = max((mark.place for trace in speedup.traces for mark in trace.marks), default=base)
    efficiency.ideal = [(base, 100), (most, 100)]
    speedup.is_logarithmic = most > 4 * base
    speedup.ideal = [(base, 1), (most, most / base)] if len(bases) == 1 else []
    overhead = Panel(OVERHEAD, subject, "gradient / primal", traces(_overhead, with_paper=True))
    if not (any(trace.is_paper for trace in overhead.traces) or first.own):
        overhead.paper_range = _paper_range(codes)
    return [time, speedup, efficiency, overhead]


def _uncrowded(marks: list[Mark], curves: int) -> list[Mark]:
    """Keep only as many labels as will not overlap."""
    if curves > 2:
        return [mark._replace(label="") for mark in marks]
    if len(marks) > _MAX_LABELLED:
        return [marks[0], *(mark._replace(label="") for mark in marks[1:-1]), marks[-1]]
    return marks


def _over_cores(rows: list[Row], measure: Measure) -> list[Mark]:
    marks = (mark._replace(place=row.point.cores) for row in rows if (mark := measure(row)))
    return sorted(marks, key=lambda mark: mark.place)


def _bars(rows: list[Row]) -> list[Panel]:
    first = rows[0].point
    subject = _subject(code_name(first.code), rows)
    varies = [len(set(column)) > 1 for column in zip(*(_traits(row.point) for row in rows), strict=True)]
    if not any(varies):
        varies = [True, first.ranks > 1, first.threads > 1, True, not first.size]

    def category(row: Row) -> str:
        return ", ".join(distinct(trait for trait, shown in zip(_traits(row.point), varies, strict=True) if shown))

    categories = list(grouped(sorted(rows, key=_bar_order), category))

    def panel(title: str, unit: str, measure: Measure, paper_range: tuple[float, float] | None = None) -> Panel:
        traces = []
        for mode, group in grouped(rows, lambda row: row.point.mode).items():
            marks = [mark._replace(place=categories.index(category(row))) for row in group if (mark := measure(row))]
            if marks:
                traces += [Trace("", mode, marks)]
        return Panel(title, subject, unit, traces, categories, paper_range=paper_range)

    has_grind = all(row.point.zones and row.point.cycles for row in rows)
    if has_grind:
        time = panel("Grind time", "ns per cycle and zone", _grind)
    else:
        time = panel("Run time", "seconds", _time)
    overhead = panel(OVERHEAD, "gradient / primal", _overhead, None if first.own else _paper_range([first.code]))
    if any(row.over_generic for row in rows):
        return [panel("Speed-up over the generic tree", "times as fast", _over_generic), overhead]
    if first.series != "targets" and any(row.bytes_per_zone for row in rows):
        return [time, panel("Peak memory", "bytes per zone", _memory)]
    return [time, overhead]


def _bar_order(row: Row) -> tuple[bool, int, int, int]:
    return not row.point.target.endswith("/generic"), row.point.cores, row.point.size, row.point.cycles


def _traits(point: Point) -> tuple[str, ...]:
    tree = printable(point.target.rpartition("/")[2], 20)
    size = ""
    if point.size:
        size = f"size {point.size}"
    cycles = ""
    if point.cycles or not point.own:
        cycles = counted(point.cycles, "cycle")
    return tree, counted(point.ranks, "rank"), counted(point.threads, "thread"), size, cycles


def _paper_range(codes: list[str]) -> tuple[float, float] | None:
    """The paper gives one for each language, and for Enzyme only."""
    languages = {paper.language_of(code) for code in codes}
    if len(languages) == 1 and codes != ["codipack"]:
        return paper.overhead_range(languages.pop())
    return None


def _absolute(point: Point) -> str:
    return number(point.grind_ns, " ns") or number(point.median, " s")


def _failure_mark(point: Point) -> Mark | None:
    if not point.failure:
        return None
    return Mark(0, None)


def _timed(point: Point, value: float | None, label: str) -> Mark | None:
    if not (value and point.median):
        return _failure_mark(point)
    scale = value / point.median
    return Mark(0, value, label, (scale * min(point.seconds), scale * max(point.seconds)), point.oversubscribed)


def _time(row: Row) -> Mark | None:
    return _timed(row.point, row.point.median, number(row.point.median))


def _grind(row: Row) -> Mark | None:
    return _timed(row.point, row.point.grind_ns, number(row.point.grind_ns))


def _memory(row: Row) -> Mark | None:
    if not (row.bytes_per_zone and row.point.peak_kib):
        return _failure_mark(row.point)
    label = f"{number(row.bytes_per_zone)} ({number(row.point.peak_kib / 1024)} MiB)"
    return Mark(0, row.bytes_per_zone, label, None, row.point.oversubscribed)


def _ratio(ratio: Ratio | None, label: str = "", scale: float = 1) -> Mark | None:
    if not ratio:
        return None
    return Mark(0, scale * ratio.value, label, None, ratio.oversubscribed)


def _overhead(row: Row) -> Mark | None:
    if not row.overhead:
        if row.point.failure and row.point.mode == "gradient":
            return Mark(0, None)
        return None
    primal = _absolute(row.overhead.base)
    return _ratio(row.overhead, f"{number(row.overhead.value)} ({_absolute(row.point).split()[0]} / {primal})")


def _over_generic(row: Row) -> Mark | None:
    if not row.over_generic:
        return _failure_mark(row.point)
    (value, _, oversubscribed), point = row.over_generic, row.point
    scale = value * (point.median or 0)
    extent = (scale / max(point.seconds), scale / min(point.seconds))
    return Mark(0, value, f"{number(value)} ({_absolute(point)})", extent, oversubscribed)


def description(panel: Panel) -> str:
    modes = " and ".join(distinct(MODE_NAMES[trace.mode] for trace in panel.traces))
    return f"{panel.title} ({panel.unit}) of {panel.subject}; {modes}. The table gives the figures."
