"""Reads and compares what LULESH prints: LLNL's code, its RAJA, CoDiPack and Julia variants, and the port."""

import math
import re

from archstack.compare.result import Comparison, Quantity
from archstack.compare.text import NUMBER, Source, ends_whole, quote, to_float
from archstack.compare.tolerances import GRADIENT, LULESH_ENERGY, Tolerances
from archstack.errors import InputError

Run = dict[str, float]

_SIZE, _RANKS, _CYCLES, _ENERGY = "Problem size", "MPI tasks", "Iteration count", "Final Origin Energy"
_GRADIENT, _FAILED = "Gradient dE/dE0", "Verification FAILED"
_COUNTS = (_SIZE, _RANKS, _CYCLES)
_ASYMMETRIES = ("MaxAbsDiff", "TotalAbsDiff")
_DERIVATIVES = (_GRADIENT, "Adjoint checksum")
_LABELS = (*_COUNTS, _ENERGY, *_ASYMMETRIES, "MaxRelDiff", "Elapsed time", "FOM", *_DERIVATIVES)
# Not anchored, because mpirun and srun can put the rank before each line.
_VALUE = re.compile(rf"\b({'|'.join(_LABELS)})\s*=\s*(\S*)")
_START = re.compile(r"Running problem size|Run completed")
SIGNATURE = re.compile(rf"{_START.pattern}|\b(?:{'|'.join((*_COUNTS, _ENERGY, _GRADIENT))})\s*=")


def compare(a: Source, b: Source, tolerances: Tolerances) -> Comparison:
    run_a, run_b = last_run(a), last_run(b)
    shared = run_a.keys() & run_b.keys()
    if _SIZE in shared and _zones(run_a) != _zones(run_b):
        raise InputError(
            f"The runs solve different problems: {a.name} has {_mesh(run_a)}, and {b.name} has {_mesh(run_b)}. "
            "Compare runs with the same number of zones in all."
        )
    if not shared & {_ENERGY, _GRADIENT}:
        raise InputError("One run gives only an energy, and the other only a gradient. Run both with the same options.")

    energy, gradient = tolerances.chosen.get("energy", LULESH_ENERGY), tolerances.chosen.get("gradient", GRADIENT)
    # Asymmetries are rounding noise. They matter only on the scale of the energy itself.
    scale = max(filter(math.isfinite, (abs(run.get(_ENERGY, 0)) for run in (run_a, run_b))), default=0)
    quantities = [Quantity(_CYCLES), Quantity(_ENERGY, relative=energy)]
    quantities += [Quantity(label, absolute=energy * scale) for label in _ASYMMETRIES]
    quantities += [Quantity(label, relative=gradient) for label in _DERIVATIVES]
    comparison = Comparison(quantities)
    for quantity in quantities:
        if quantity.name in shared:
            quantity.check(run_a[quantity.name], run_b[quantity.name])
        elif (value := run_a.get(quantity.name, run_b.get(quantity.name))) is not None:
            comparison.notes.append(f"only {'A' if quantity.name in run_a else 'B'} gives {quantity.name}")
            if not math.isfinite(value):
                quantity.check(value, value)
    if _FAILED in run_a or _FAILED in run_b:
        quantities.append(Quantity(_FAILED))
        quantities[-1].check(run_a.get(_FAILED, 0), run_b.get(_FAILED, 0), difference=1)
    if _CYCLES in shared and run_a[_CYCLES] != run_b[_CYCLES]:
        comparison.notes.append("the runs stopped at different cycles; check that both had the same -i")
    else:
        comparison.set_seconds(seconds_of(run_a), seconds_of(run_b))
    return comparison


def last_run(source: Source) -> Run:
    run: Run = {}
    earlier = 0
    for line in source.lines:
        match = _VALUE.search(line.text)
        if run and (_START.search(line.text) or (match and match[1] in run)):
            run, earlier = {}, earlier + 1
        if _FAILED in line.text:
            run[_FAILED] = 1
        elif not line.is_ended and not ends_whole(line.text) and not line.text.endswith("PASSED"):
            source.note_cut(line)
        elif match:
            label, text = match.groups()
            if not re.fullmatch("[0-9]{1,10}" if label in _COUNTS else NUMBER, text):
                raise source.error(line, f"{quote(text)} is no value for {label}", "Use the output as it was printed.")
            run[label] = to_float(text)
    if _ENERGY not in run and _GRADIENT not in run:
        raise source.nothing_to_compare(f"has no {_ENERGY}{' in its last run' if earlier else ''}")
    if earlier:
        source.notes.append(f"holds {earlier + 1:,} runs; the last one counts")
    if math.isnan(run.get("MaxRelDiff", 0)):
        source.notes.append("MaxRelDiff is NaN, as LULESH gives for zones without energy; it is never compared")
    return run


def _zones(run: Run) -> int:
    return int(run[_SIZE]) ** 3 * int(run.get(_RANKS, 1))


def _mesh(run: Run) -> str:
    return f"{run.get(_RANKS, 1):.0f} x {run[_SIZE]:.0f}^3 zones"


def seconds_of(run: Run) -> float | None:
    """`Elapsed time` may have only two digits. The figure of merit gives the same time with eight."""
    elapsed = run.get("Elapsed time")
    if _SIZE in run and _CYCLES in run and run.get("FOM", 0) > 0:
        precise = _zones(run) * run[_CYCLES] / (1000 * run["FOM"])
        if elapsed is None or math.isclose(precise, elapsed, rel_tol=0.05, abs_tol=0.005):
            return precise
    return elapsed
