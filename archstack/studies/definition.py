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
from archstack.studies.own_programs import OwnProgram

FORMAT = 1
FOLDER = Path(__file__).with_name("definitions")
MAX_POINTS = 2000
MAX_BUILT_IN_SIZE = 1000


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
    programs: dict[str, OwnProgram] = field(default_factory=dict)  # the user's own, by the name of their code

    @property
    def name(self) -> str:
        return self.path.stem


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise ValueError("this name goes into file names. Use up to 40 letters, digits, - and _.")
    return name


_AT_LEAST_ONE = Field(min_length=1)
_Ranks = Annotated[OneOrMore[Annotated[int, Field(ge=1, le=32_768)]], _AT_LEAST_ONE]
_Threads = Annotated[OneOrMore[Annotated[int, Field(ge=1, le=4096)]], _AT_LEAST_ONE]
_Sizes = Annotated[OneOrMore[Annotated[int, Field(ge=0, le=10**9)]], _AT_LEAST_ONE]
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
    codes: Annotated[OneOrMore[str], _AT_LEAST_ONE]
    # The built-in codes need these three.
    variant: str | None = None
    size: _Sizes | None = None
    cycles: _Cycles | None = None
    ranks: _Ranks = field(default_factory=lambda: [1])
    threads: _Threads = field(default_factory=lambda: [1])
    scaling: Annotated[str, one_of(("strong", "weak", "none"))] = "none"
    every_target: bool = False
    fitted: _FittedEntry = field(default_factory=_FittedEntry)


@dataclass(frozen=True)
class _StudyFile:
    series: list[_SeriesEntry]
    description: str = ""
    programs: dict[Annotated[str, AfterValidator(_checked_name)], OwnProgram] = field(default_factory=dict)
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
    if taken := content.programs.keys() & CODES:
        raise document.at(["programs"]).error(f"{min(taken)} is a built-in code. Give your program another name.")
    series = [
        _series(entry, content.programs, document.at(["series", index])) for index, entry in enumerate(content.series)
    ]
    curves = [(each.name, code) for each in series for code in each.codes]
    if not curves or len(set(curves)) < len(curves):
        raise document.at(["series"]).error("list at least one series, and give those of one code different names.")
    if sum(max(len(each.shapes), len(each.fitted_shapes)) * len(each.codes) for each in series) > MAX_POINTS:
        raise InputError(f"{path} has more than the limit of {MAX_POINTS} points. Split it.")
    return Study(path, content.description, series, content.columns, content.programs)


def _series(entry: _SeriesEntry, programs: dict[str, OwnProgram], place: Value) -> Series:
    original = [getattr(entry, key) or [0] for key in Shape._fields]
    shapes = _shapes(original, place)
    fitted = _shapes(
        [getattr(entry.fitted, key) or each for key, each in zip(Shape._fields, original, strict=True)], place
    )
    for code in entry.codes:
        if code in programs:
            _check_own(code, programs[code], entry, [*shapes, *fitted], place)
        elif code in CODES:
            _check_built_in(code, entry, [*shapes, *fitted], place)
        else:
            known = [*programs, *CODES]
            raise place.at(["codes"]).error(
                f"{code[:40]!r} is no code.{did_you_mean(code, known)} "
                f"Use one of {', '.join(known)}, or describe your own under `programs`."
            )
    return Series(entry.name, entry.scaling, entry.codes, entry.variant or "", entry.every_target, shapes, fitted)


def _shapes(lists: list[list[int]], place: Value) -> list[Shape]:
    """Return the points of lists that run side by side. A single number holds for every point."""
    count = max(map(len, lists))
    if any(len(each) not in (1, count) for each in lists):
        raise place.error("the lists of ranks, threads, size and cycles run side by side. Give them one length.")
    return list(dict.fromkeys(map(Shape._make, zip(*(each * (count // len(each)) for each in lists), strict=True))))


def _check_own(code: str, program: OwnProgram, entry: _SeriesEntry, shapes: list[Shape], place: Value) -> None:
    if not program.mpi and any(shape.ranks > 1 for shape in shapes):
        raise place.at(["ranks"]).error(f"{code} is not started by mpirun. Give it `mpi: true` under `programs`.")
    for key in ("size", "cycles"):
        if getattr(entry, key) is None and any(f"{{{key}}}" in command for command in program.commands.values()):
            raise place.error(f"the command of {code} has {{{key}}}. Add `{key}` to this series.")


def _check_built_in(code: str, entry: _SeriesEntry, shapes: list[Shape], place: Value) -> None:
    if lacking := next((key for key in ("variant", "size", "cycles") if getattr(entry, key) is None), None):
        raise place.error(f"{lacking} is missing, which {code} needs. Add it.")
    variant = entry.variant or ""
    if variant not in CODES[code].variants:
        known = ", ".join(CODES[code].variants)
        raise place.at(["variant"]).error(f"{code} has no variant {variant!r}. It has {known}.")
    for shape in shapes:
        if round(shape.ranks ** (1 / 3)) ** 3 != shape.ranks:
            raise place.error(f"LULESH cannot run on {shape.ranks} ranks. Give a cube: 1, 8, 27, ...")
        if (shape.ranks > 1 and variant.endswith("single")) or (shape.threads > 1 and variant.startswith("ser")):
            raise place.error(f"{variant} cannot use {shape.ranks} x {shape.threads} cores. Choose another variant.")
        if shape.size == 0 and CODES[code].program == "lulesh":
            raise place.error("only miniBUDE has a default size. Give one of 1 or more.")
        if shape.size > MAX_BUILT_IN_SIZE:
            raise place.at(["size"]).error(f"{code} takes a size of at most {MAX_BUILT_IN_SIZE}. Give a smaller one.")
