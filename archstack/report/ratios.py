"""Speed-up, efficiency and gradient overhead. A point without a time enters none of them."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from archstack.studies.results import Point

SCALINGS = ("strong", "weak")
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Ratio(NamedTuple):
    value: float
    base: Point
    oversubscribed: bool  # either of its two points


@dataclass
class Row:
    point: Point
    speedup: Ratio | None = None  # over the curve's timed point with the fewest cores
    efficiency: Ratio | None = None
    overhead: Ratio | None = None  # on a gradient's row: over its primal
    over_generic: Ratio | None = None

    @property
    def bytes_per_zone(self) -> float | None:
        point = self.point
        if point.median and point.peak_kib and point.zones:
            return 1024 * point.peak_kib / point.zones
        return None


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def rows_of(points: list[Point]) -> list[Row]:
    """One for each point, in their order."""
    rows = [Row(point) for point in points]
    timed = [row for row in rows if row.point.median]
    for curve in grouped(timed, lambda row: (*_series(row.point), row.point.target, row.point.mode)).values():
        if curve[0].point.scaling in SCALINGS:
            _scale(curve)
    for pair in grouped(timed, lambda row: (*_series(row.point), *_problem(row.point), row.point.target)).values():
        primal = next((row.point for row in pair if row.point.mode == "forward"), None)
        for row in pair:
            if primal and row.point.mode == "gradient":
                row.overhead = _ratio(_rate(primal) / _rate(row.point), row.point, primal)
    for trees in grouped(timed, lambda row: (*_series(row.point), *_problem(row.point), row.point.mode)).values():
        generic = {_family(row.point): row.point for row in trees if row.point.target.endswith("/generic")}
        for row in trees:
            if (base := generic.get(_family(row.point))) and (trees[1:] or row.point.series == "targets"):
                row.over_generic = _ratio(_rate(row.point) / _rate(base), row.point, base)
    return rows


def _scale(curve: list[Row]) -> None:
    base = min((row.point for row in curve), key=lambda point: point.cores)
    for row in curve:
        speedup = _rate(row.point) / _rate(base)
        row.speedup = _ratio(speedup, row.point, base)
        row.efficiency = _ratio(speedup * base.cores / row.point.cores, row.point, base)


def _rate(point: Point) -> float:
    """Work per second. Its ratios are the usual strong and weak ones, and stay fair where sizes were rounded."""
    assert point.median
    if point.own:
        # Of a user's own program, only the series says how the work grows.
        return (point.cores if point.scaling == "weak" else 1) / point.median
    if point.zones is None:
        return (point.size**3 or 1) / point.median
    return point.ranks * (point.zones or 1) * (point.cycles or 1) / point.median


def _ratio(value: float, point: Point, base: Point) -> Ratio:
    return Ratio(value, base, point.oversubscribed or base.oversubscribed)


def _series(point: Point) -> tuple[str, str, str]:
    return point.code, point.series, point.scaling


def _problem(point: Point) -> tuple[int, int, int, int]:
    return point.ranks, point.threads, point.size, point.cycles


def _family(point: Point) -> str:
    return point.target.partition("/")[0]
