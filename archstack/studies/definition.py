"""Read a study: which programs run with which numbers of ranks, threads, zones and cycles."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from archstack.errors import InputError, did_you_mean
from archstack.plumbing import yamlfile
from archstack.plumbing.validation import OneOrMore, from_yaml, one_of
from archstack.plumbing.yamlfile import Value
from archstack.studies.codes import CODES

FORMAT = 1
FOLDER = Path(__file__).with_name("definitions")
MAX_POINTS = 2000


class Shape(NamedTuple):
    ranks: int
    threads: int
    size: int
    cycles: int


@dataclass(frozen=True)
class Series:
    name: str
    scaling: str
    codes: list[str]
    variant: str
    every_target: bool
    shapes: list[Shape]
    fitted_shapes: list[Shape]  # what stands in for them, unless the paper's matrix is asked for


@dataclass(frozen=True)
class Study:
    path: Path
    description: str
    series: list[Series]
    columns: list[str]  # of the artifact's results.txt, if it has one

    @property
    def name(self) -> str:
        return self.path.stem


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise ValueError("a series' name goes into file names. Use up to 40 letters, digits, - and _.")
    return name


_AT_LEAST_ONE = Field(min_length=1)
_Ranks = Annotated[OneOrMore[Annotated[int, Field(ge=1, le=32_768)]], _AT_LEAST_ONE]
_Threads = Annotated[OneOrMore[Annotated[int, Field(ge=1, le=4096)]], _AT_LEAST_ONE]
_Sizes = Annotated[OneOrMore[Annotated[int, Field(ge=0, le=1000)]], _AT_LEAST_ONE]
_Cycles = Annotated[OneOrMore[Annotated[int, Field(ge=1, le=1_000_000)]], _AT_LEAST_ONE]


@dataclass(frozen=True)
class _FittedEntry:
    ranks: _Ranks | None = None
    threads: _Threads | None = None
    size: _Sizes | None = None
    cycles: _Cycles | None = None


@dataclass(frozen=True)
class _SeriesEntry:
    name: Annotated[str, AfterValidator(_checked_name)]
    codes: Annotated[OneOrMore[Annotated[str, one_of(CODES)]], _AT_LEAST_ONE]
    variant: str
    size: _Sizes
    cycles: _Cycles
    ranks: _Ranks = field(default_factory=lambda: [1])
    threads: _Threads = field(default_factory=lambda: [1])
    scaling: Annotated[str, one_of(("strong", "weak", "none"))] = "none"
    every_target: bool = False
    fitted: _FittedEntry = field(default_factory=_FittedEntry)


@dataclass(frozen=True)
class _StudyFile:
    series: list[_SeriesEntry]
    description: str = ""
    columns: list[Annotated[str, one_of(Shape._fields)]] = field(default_factory=list)


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yml"))}


def find_study(name: str) -> Study:
    """`name` is a built-in study's, or the path of a file."""
    if name.lower().endswith((".yml", ".yaml")):
        return _read(Path(name))
    if path := next((path for known, path in built_in().items() if known.lower() == name.lower()), None):
        return _read(path)
    known = ", ".join(built_in())
    raise InputError(f"Unknown study {name!r}.{did_you_mean(name, built_in())} Give a .yml file, or one of: {known}.")


def _read(path: Path) -> Study:
    document = yamlfile.load(path)
    content = from_yaml(_StudyFile, document, FORMAT)
    series = [_series(entry, document.at(["series", index])) for index, entry in enumerate(content.series)]
    curves = [(each.name, code) for each in series for code in each.codes]
    if not curves or len(set(curves)) < len(curves):
        raise document.at(["series"]).error("list at least one series, and give those of one code different names.")
    if sum(max(len(each.shapes), len(each.fitted_shapes)) * len(each.codes) for each in series) > MAX_POINTS:
        raise InputError(f"{path} has more than the limit of {MAX_POINTS} points. Split it.")
    return Study(path, content.description, series, content.columns)


def _series(entry: _SeriesEntry, place: Value) -> Series:
    for code in entry.codes:
        if entry.variant not in CODES[code].variants:
            known = ", ".join(CODES[code].variants)
            raise place.at(["variant"]).error(f"{code} has no variant {entry.variant!r}. It has {known}.")
    shapes = _shapes([getattr(entry, key) for key in Shape._fields], entry, place)
    fitted = _shapes([getattr(entry.fitted, key) or getattr(entry, key) for key in Shape._fields], entry, place)
    return Series(entry.name, entry.scaling, entry.codes, entry.variant, entry.every_target, shapes, fitted)


def _shapes(lists: list[list[int]], entry: _SeriesEntry, place: Value) -> list[Shape]:
    """Return the points of lists that run side by side. A single number holds for every point."""
    count, variant = max(map(len, lists)), entry.variant
    if any(len(each) not in (1, count) for each in lists):
        raise place.error("the lists of ranks, threads, size and cycles run side by side. Give them one length.")
    shapes = list(dict.fromkeys(map(Shape._make, zip(*(each * (count // len(each)) for each in lists), strict=True))))
    for shape in shapes:
        if round(shape.ranks ** (1 / 3)) ** 3 != shape.ranks:
            raise place.error(f"LULESH cannot run on {shape.ranks} ranks. Give a cube: 1, 8, 27, ...")
        if (shape.ranks > 1 and variant.endswith("single")) or (shape.threads > 1 and variant.startswith("ser")):
            raise place.error(f"{variant} cannot use {shape.ranks} x {shape.threads} cores. Choose another variant.")
        if shape.size == 0 and any(CODES[code].program == "lulesh" for code in entry.codes):
            raise place.error("only miniBUDE has a default size. Give one of 1 or more.")
    return shapes
