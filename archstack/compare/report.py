"""A comparison as text or JSON."""

import json
import math
from dataclasses import asdict

from archstack.compare.formats import compare_files
from archstack.compare.result import Comparison, Difference
from archstack.compare.tolerances import Tolerances


def as_text(comparison: Comparison) -> str:
    lines = [_verdict(comparison), f"A: {comparison.names[0]}", f"B: {comparison.names[1]}"]
    if comparison.overlap and comparison.first:
        lines += ["", *_table("First difference", comparison, comparison.first)]
    lines += ["", *_table("Largest differences" if comparison.overlap else "Quantity", comparison, comparison.largest)]
    closing = [f"Note: {note}." for note in comparison.notes]
    if comparison.seconds:
        a, b = comparison.seconds
        faster, percent = _saving(a, b)
        saved = "Both took the same time"
        if faster:
            saved = f"{faster.upper()} took {percent:.1f} % less time"
        closing.insert(0, f"{saved} (A {a:.6g} s, B {b:.6g} s).")
    return "\n".join([*lines, "", *closing] if closing else lines)


def as_json(comparison: Comparison) -> str:
    time = None
    if comparison.seconds:
        a, b = comparison.seconds
        faster, percent = _saving(a, b)
        time = {"a_seconds": a, "b_seconds": b, "faster": faster, "saved_percent": percent}
    overlap = comparison.overlap and {key: value for key, value in asdict(comparison.overlap).items() if key != "units"}
    content = {
        "format": 1,
        "kind": comparison.kind,
        "a": comparison.names[0],
        "b": comparison.names[1],
        "verdict": "agree" if comparison.agrees else "differ",
        "overlap": overlap,
        "first_difference": list(map(_fields, comparison.first)),
        "largest_differences": list(map(_fields, comparison.largest)),
        "time": time,
        "notes": comparison.notes,
    }
    return json.dumps(content, indent=2, allow_nan=False)


def _verdict(comparison: Comparison) -> str:
    runs, overlap = f"The {comparison.kind} runs", comparison.overlap
    if comparison.agrees:
        extent = ""
        if overlap:
            extent = f" over {overlap.counted(overlap.common)}, {overlap.first} to {overlap.last}"
        return f"{runs} agree{extent}."
    if overlap and overlap.differing:
        at = next(failure.at for failure in comparison.first if failure.at is not None)
        return f"{runs} differ from {overlap.unit} {at}: in {overlap.differing:,} of {overlap.counted(overlap.common)}."
    return f"{runs} differ in: {', '.join(failure.quantity for failure in comparison.first)}."


def _saving(a: float, b: float) -> tuple[str | None, float]:
    if a == b:
        return None, 0.0
    return "a" if a < b else "b", 100 * (1 - min(a, b) / max(a, b))


def _table(title: str, comparison: Comparison, differences: list[Difference]) -> list[str]:
    rows = [[title, comparison.overlap.unit if comparison.overlap else "", "A", "B", "difference", "allowed", ""]]
    for each in differences:
        cells = [f"{each.a:.12g}", f"{each.b:.12g}", f"{each.difference:.3g}", f"{each.allowed:.3g}"]
        rows.append([each.quantity, "" if each.at is None else str(each.at), *cells, "" if each.agrees else "differs"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]


def _fields(difference: Difference) -> dict[str, object]:
    """JSON has no NaN or infinity, so those become strings."""
    return {
        key: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in asdict(difference).items()
    }


def print_comparison(a: str, b: str, tolerances: Tolerances, *, in_json: bool) -> int:
    """Print the report, and return the exit status."""
    comparison = compare_files(a, b, tolerances)
    print(as_json(comparison) if in_json else as_text(comparison))
    if comparison.agrees:
        return 0
    return 1
