"""Read a study: which programs run with which numbers of ranks, threads, zones and cycles."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from archstack import yamlfile
from archstack.errors import InputError, did_you_mean
from archstack.studies.codes import CODES
from archstack.yamlfile import Value

FORMAT = 1
FOLDER = Path(__file__).with_name("definitions")
MAX_POINTS = 2000
_LARGEST = {"ranks": 32_768, "threads": 4096, "size": 1000, "cycles": 1_000_000}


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
    file = yamlfile.load(path)
    top = file.fields("a study", ["format", "description", "columns", "series"])
    if "format" in top and top["format"].text("a number") != str(FORMAT):
        raise top["format"].error(f"this archstack reads format {FORMAT}. Upgrade it.")
    series = [_series(item) for item in _required(file, top, "series").items("series")]
    curves = [(each.name, code) for each in series for code in each.codes]
    if not curves or len(set(curves)) < len(curves):
        raise top["series"].error("list at least one series, and give those of one code different names.")
    if sum(max(len(each.shapes), len(each.fitted_shapes)) * len(each.codes) for each in series) > MAX_POINTS:
        raise InputError(f"{path} has more than the limit of {MAX_POINTS} points. Split it.")
    columns = [_choice(item, Shape._fields) for item in top["columns"].items("columns")] if "columns" in top else []
    return Study(path, top["description"].text("a text") if "description" in top else "", series, columns)


def _series(value: Value) -> Series:
    keys = value.fields("a series", ["name", "scaling", "codes", "variant", "every_target", "fitted", *Shape._fields])
    name = _required(value, keys, "name").text("a name")
    if not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise keys["name"].error("a series' name goes into file names. Use up to 40 letters, digits, - and _.")
    codes = [_choice(item, CODES) for item in _as_list(_required(value, keys, "codes"))]
    variant = _required(value, keys, "variant").text("a variant")
    for code in codes:
        if variant not in CODES[code].variants:
            raise keys["variant"].error(f"{code} has no variant {variant!r}. It has {', '.join(CODES[code].variants)}.")
    every_target = keys["every_target"].boolean() if "every_target" in keys else False
    if every_target is None:
        raise keys["every_target"].error("expected true or false.")
    for key in ("size", "cycles"):
        _required(value, keys, key)
    fitted = keys["fitted"].fields("numbers", Shape._fields) if "fitted" in keys else {}
    shapes, fitted_shapes = (_shapes(value, each, variant, codes) for each in (keys, keys | fitted))
    scaling = _choice(keys["scaling"], ("strong", "weak", "none")) if "scaling" in keys else "none"
    return Series(name, scaling, codes, variant, every_target, shapes, fitted_shapes)


def _shapes(series: Value, keys: dict[str, Value], variant: str, codes: list[str]) -> list[Shape]:
    """Lists run side by side, and a single number holds for every point."""
    lists = [[_number(item, key) for item in _as_list(keys[key])] if key in keys else [1] for key in Shape._fields]
    count = max(map(len, lists))
    if any(len(each) not in (1, count) for each in lists):
        raise series.error("the lists of ranks, threads, size and cycles run side by side. Give them one length.")
    shapes = list(dict.fromkeys(map(Shape._make, zip(*(each * (count // len(each)) for each in lists), strict=True))))
    for shape in shapes:
        if round(shape.ranks ** (1 / 3)) ** 3 != shape.ranks:
            raise series.error(f"LULESH cannot run on {shape.ranks} ranks. Give a cube: 1, 8, 27, ...")
        if (shape.ranks > 1 and variant.endswith("single")) or (shape.threads > 1 and variant.startswith("ser")):
            raise series.error(f"{variant} cannot use {shape.ranks} x {shape.threads} cores. Choose another variant.")
        if shape.size == 0 and any(CODES[code].program == "lulesh" for code in codes):
            raise series.error("only miniBUDE has a default size. Give one of 1 or more.")
    return shapes


def _number(value: Value, key: str) -> int:
    text, least = value.text("a number"), 0 if key == "size" else 1
    if not (re.fullmatch("[0-9]{1,9}", text) and least <= int(text) <= _LARGEST[key]):
        raise value.error(f"{key} is {text!r}. Give a whole number from {least} to {_LARGEST[key]}.")
    return int(text)


def _as_list(value: Value) -> list[Value]:
    if not (items := [value] if value.is_text else value.items("values")):
        raise value.error("expected at least one value.")
    return items


def _choice(value: Value, known: Collection[str]) -> str:
    if (text := value.text("a name").lower()) not in known:
        raise value.error(f"{text!r} is not known.{did_you_mean(text, known)} Choose from {', '.join(known)}.")
    return text


def _required(parent: Value, keys: dict[str, Value], key: str) -> Value:
    if key not in keys:
        raise parent.error(f"`{key}:` is missing. Add it.")
    return keys[key]
