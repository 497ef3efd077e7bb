"""Hold what a check's commands printed against the values that they must give."""

import math
import re
from pathlib import Path

from archstack.compare.formats import compare_files
from archstack.compare.numbers import NUMBER, to_float
from archstack.compare.tolerances import Tolerances
from archstack.errors import InputError
from archstack.testing.catalogue import Check
from archstack.testing.commands import GENERIC_OUTPUT, TUNED_OUTPUT

# LULESH prints seven digits.
RELATIVE_TOLERANCE = 1e-6


class WrongResult(Exception):
    pass


def judge(check: Check, folder: Path, output_file: str) -> str:
    """Return what was seen, or raise WrongResult."""
    text = (folder / output_file).read_text(errors="replace")
    seen = []
    for label, reference in check.near.items():
        wanted = _numbers(text, reference, 1)[0] if isinstance(reference, str) else reference
        for value in _numbers(text, label, check.count):
            if not math.isclose(value, wanted, rel_tol=RELATIVE_TOLERANCE):
                raise WrongResult(f"{label} is {value:.10g}, and should be {wanted:.10g}")
        seen.append(f"{label} = {value:.10g}")
    for label, limit in check.below.items():
        value = max(map(abs, _numbers(text, label, check.count)))
        if value > limit:
            raise WrongResult(f"{label} {value:.3g}, which is above the limit of {limit:g}")
        seen.append(f"{label} {value:.3g}")
    for pattern in check.lines:
        found = [line for line in text.splitlines() if re.fullmatch(pattern, line)]
        if len(found) < check.count:
            raise WrongResult(f"{len(found)} lines match {pattern!r}, and {check.count} should")
        seen.append(found[0][:60])
    # Some programs give a verdict for each of their parts, and exit with 0 whatever it is.
    if verdict := re.search(r"^.*\bFAILED\b.*$", text, re.MULTILINE):
        raise WrongResult(f"it printed {verdict[0][:200]!r}")
    if files := [TUNED_OUTPUT, GENERIC_OUTPUT] if check.against_generic else check.agree:
        seen.append(_agreement(folder, *files))
    return "; ".join(seen)


def _numbers(text: str, label: str, count: int) -> list[float]:
    values = [to_float(match[1]) for match in re.finditer(rf"\b{re.escape(label)}[ =]+({NUMBER})", text)]
    if len(values) < count:
        raise WrongResult(f"{label!r} has {len(values)} values in the output, and should have {count}")
    if not all(map(math.isfinite, values)):
        raise WrongResult(f"{label} is not finite")
    return values


def _agreement(folder: Path, a: str, b: str) -> str:
    try:
        comparison = compare_files(str(folder / a), str(folder / b), Tolerances())
    except InputError as error:
        raise WrongResult(str(error)) from error
    if not comparison.agrees:
        first = comparison.first[0]
        raise WrongResult(f"{first.quantity} is {first.a:.12g} in {a}, and {first.b:.12g} in {b}")
    return f"{a} and {b} agree"
