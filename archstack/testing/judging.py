"""Hold what a check's commands printed against the values that they must give, with ReFrame's sanity functions."""

import math
import re
from pathlib import Path

from reframe.core.exceptions import SanityError
from reframe.utility import sanity

from archstack.compare.formats import compare_files
from archstack.compare.text import NUMBER, to_float
from archstack.compare.tolerances import Tolerances
from archstack.errors import InputError
from archstack.model.expected_values import EXPECTED_VALUES
from archstack.testing.catalogue import Check
from archstack.testing.commands import GENERIC_OUTPUT, TUNED_OUTPUT

# LULESH prints seven digits.
RELATIVE_TOLERANCE = 1e-6


def observations(check: Check, folder: Path, output_file: str) -> str:
    """Return what was seen, or raise ReFrame's SanityError."""
    text = (folder / output_file).read_text(errors="replace")
    seen = []
    for label, reference in check.near.items():
        wanted = _reference(text, reference)
        for value in _numbers(text, label, check.count):
            wrong = _plain(f"{label} is {value:.10g}, and should be {wanted:.10g}")
            # Not assert_reference, which would accept any number within 1e-6 of an expected 0.
            sanity.evaluate(sanity.assert_true(math.isclose(value, wanted, rel_tol=RELATIVE_TOLERANCE), msg=wrong))
        seen.append(f"{label} = {value:.10g}")
    for label, limit in check.below.items():
        value = max(map(abs, _numbers(text, label, check.count)))
        wrong = _plain(f"{label} {value:.3g}, which is above the limit of {limit:g}")
        sanity.evaluate(sanity.assert_le(value, limit, msg=wrong))
        seen.append(f"{label} {value:.3g}")
    for pattern in check.lines:
        found = [line for line in text.splitlines() if re.fullmatch(pattern, line)]
        wrong = _plain(f"{len(found)} lines match {pattern!r}, and {check.count} should")
        sanity.evaluate(sanity.assert_ge(len(found), check.count, msg=wrong))
        seen.append(found[0][:60])
    # Some programs give a verdict for each of their parts, and exit with 0 whatever it is.
    if verdicts := sanity.evaluate(sanity.extractall_s(r"^.*\bFAILED\b.*$", text)):
        raise SanityError(f"it printed {verdicts[0][:200]!r}")
    if files := [TUNED_OUTPUT, GENERIC_OUTPUT] if check.against_generic else check.agree:
        seen.append(_agreement(folder, *files))
    return "; ".join(seen)


def _reference(text: str, reference: float | str) -> float:
    """Return a number as it is, one of the expected values for `$NAME`, or else the value of that other label."""
    if not isinstance(reference, str):
        return reference
    if reference.startswith("$") and reference[1:] in EXPECTED_VALUES:
        return EXPECTED_VALUES[reference[1:]]
    return _numbers(text, reference, 1)[0]


def _numbers(text: str, label: str, count: int) -> list[float]:
    values: list[float] = sanity.evaluate(
        sanity.extractall_s(rf"\b{re.escape(label)}[ =]+({NUMBER})", text, 1, to_float)
    )
    wrong = _plain(f"{label!r} has {len(values)} values in the output, and should have {count}")
    sanity.evaluate(sanity.assert_ge(len(values), count, msg=wrong))
    sanity.evaluate(sanity.assert_true(all(map(math.isfinite, values)), msg=_plain(f"{label} is not finite")))
    return values


def _plain(message: str) -> str:
    """Return the message in a form that ReFrame, which takes it for a format, leaves as it is."""
    return message.replace("{", "{{").replace("}", "}}")


def _agreement(folder: Path, a: str, b: str) -> str:
    try:
        comparison = compare_files(str(folder / a), str(folder / b), Tolerances())
    except InputError as error:
        # ReFrame would repeat the cause's text.
        raise SanityError(str(error)) from None
    if not comparison.agrees:
        first = comparison.first[0]
        raise SanityError(f"{first.quantity} is {first.a:.12g} in {a}, and {first.b:.12g} in {b}")
    return f"{a} and {b} agree"
