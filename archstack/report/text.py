"""Numbers and foreign text as a report shows them."""

import math
from collections.abc import Iterable

from archstack.plumbing.console import printable

MODE_NAMES = {"forward": "primal", "gradient": "gradient"}
_CODE_NAMES = {
    "port": "LULESH port",
    "cpp": "LULESH C++",
    "raja": "LULESH RAJA",
    "codipack": "LULESH CoDiPack",
    "lulesh.jl": "LULESH.jl",
    "minibude": "miniBUDE",
    "minibude.jl": "miniBUDE.jl",
}


def code_name(code: str) -> str:
    return _CODE_NAMES.get(code) or printable(code, 40)


def number(value: float | None, unit: str = "") -> str:
    """At least three significant digits, with no exponent in the range that timings have."""
    if value is None:
        return ""
    if not 1e-5 <= value < 1e7:
        return f"{value:.3g}{unit}"
    value *= 1 + 1e-12  # halves round up, as the paper's 37 / 8 = 4.63 does
    return f"{value:.{max(0, 2 - math.floor(math.log10(float(f'{value:.3g}'))))}f}{unit}"


def percent(fraction: float | None) -> str:
    if fraction is None:
        return ""
    return f"{100 * fraction:.{1 if fraction < 0.1 else 0}f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def distinct(texts: Iterable[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text]
