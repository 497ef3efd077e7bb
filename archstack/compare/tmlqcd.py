"""Compares two tmLQCD runs, trajectory by trajectory."""

import math
import struct

from archstack.compare.latest import Latest, latest_records
from archstack.compare.output_data import has_rectangle, monomials, trajectories
from archstack.compare.result import Comparison, Overlap, Quantity
from archstack.compare.text import Source
from archstack.compare.tolerances import DH, PLAQUETTE, Tolerances
from archstack.errors import InputError

# SQLite would turn a NaN into NULL, so the values are kept as bytes.
_VALUES = struct.Struct("=5d?I")
# The rectangle is printed to 7 digits, so values that agree can still round apart by this.
_RECTANGLE_DIGIT = 1e-7


def compare(a: Source, b: Source, tolerances: Tolerances) -> Comparison:
    with latest_records() as latest:
        in_a = latest.load("a", ((number, _VALUES.pack(*values)) for number, values in trajectories(a)))
        in_b = latest.load("b", ((number, _VALUES.pack(*values)) for number, values in trajectories(b)))
        overlap = Overlap("trajectory", "trajectories")
        for source, extent in ((a, in_a), (b, in_b)):
            if not extent.count:
                raise source.nothing_to_compare("holds no whole trajectory")
            if extent.repeats:
                source.notes.append(f"reruns replace {overlap.counted(extent.repeats)}; the last line of each counts")
        comparison = _compare_pairs(latest, overlap, tolerances)
    if not overlap.common:
        raise InputError(
            f"The files have no trajectory in common: {a.name} has {in_a.first} to {in_a.last}, and {b.name} has "
            f"{in_b.first} to {in_b.last}. Compare runs that start from the same configuration."
        )
    overlap.only_in_a, overlap.only_in_b = in_a.count - overlap.common, in_b.count - overlap.common
    return comparison


def _compare_pairs(latest: Latest, overlap: Overlap, tolerances: Tolerances) -> Comparison:
    plaquette = Quantity("plaquette", tolerances.chosen.get("plaquette", PLAQUETTE))
    dh = Quantity("dH", tolerances.chosen.get("dh", DH))
    weight, accepted = Quantity("exp(-dH)"), Quantity("accepted")
    rectangle = Quantity("rectangle", plaquette.absolute + _RECTANGLE_DIGIT)
    total_a = total_b = 0.0
    notes: dict[str, str] = {}
    for at, packed_a, packed_b in latest.pairs():
        plaquette_a, dh_a, weight_a, seconds_a, rectangle_a, accepted_a, columns_a = _VALUES.unpack(packed_a)
        plaquette_b, dh_b, weight_b, seconds_b, rectangle_b, accepted_b, columns_b = _VALUES.unpack(packed_b)
        agrees = plaquette.check(plaquette_a, plaquette_b, at) & dh.check(dh_a, dh_b, at)
        if accepted_a != accepted_b:
            agrees &= accepted.check(int(accepted_a), int(accepted_b), at)
        # exp(-dH) only repeats dH, and may overflow.
        if math.isnan(weight_a) or math.isnan(weight_b):
            agrees &= weight.check(weight_a, weight_b, at)
        if (has_rectangle(columns_a) and has_rectangle(columns_b)) or not math.isfinite(rectangle_a + rectangle_b):
            agrees &= rectangle.check(rectangle_a, rectangle_b, at)
        if columns_a != columns_b:
            _note_layouts(notes, columns_a, columns_b)
        overlap.add(at, agrees)
        total_a += seconds_a
        total_b += seconds_b
    comparison = Comparison([plaquette, dh, weight, accepted, rectangle], overlap, notes=list(notes.values()))
    comparison.set_seconds(total_a, total_b)
    return comparison


def _note_layouts(notes: dict[str, str], columns_a: int, columns_b: int) -> None:
    if "monomials" not in notes and monomials(columns_a) != monomials(columns_b):
        notes["monomials"] = f"monomials with solver counts: {monomials(columns_a)} in A, {monomials(columns_b)} in B"
    if "rectangle" not in notes and has_rectangle(columns_a) != has_rectangle(columns_b):
        side = "B"
        if has_rectangle(columns_a):
            side = "A"
        notes["rectangle"] = f"only {side} has a rectangle column, so the gauge actions may differ"
