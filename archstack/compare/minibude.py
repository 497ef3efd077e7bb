"""Reads and compares miniBUDE's standard output, and its list of energies."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from archstack.compare.result import Comparison, Overlap, Quantity
from archstack.compare.text import NUMBER, Line, Source, quote, to_float, with_last
from archstack.compare.tolerances import BUDE_ENERGY, Tolerances
from archstack.errors import InputError

MAX_PRINTED_ENERGIES = 65_536
# Energies are printed to two decimals, so values that agree can still round apart by this.
_ENERGY_DIGIT = 0.01

ENERGY = re.compile(NUMBER)
_SIZE = re.compile(r"\b(pose|ligand|protein)s?\s*:\s*([0-9]{1,10})$", re.IGNORECASE)
_DEVIATION = re.compile(rf"Largest difference was\s+({NUMBER})\s*%|max_diff_%:\s*({NUMBER})\s*}}")
_MILLISECONDS = re.compile(rf"Average time:\s*({NUMBER})\s*ms|^avg_ms:\s*({NUMBER})$")
_HEADING = re.compile(r"energies:?", re.IGNORECASE)
_START = re.compile(r"\bPoses\s*:|^miniBUDE:")
SIGNATURE = re.compile(rf"{_START.pattern}|Largest difference was")


@dataclass
class Run:
    energies: Iterable[float]
    sizes: dict[str, int] = field(default_factory=dict)
    percent_from_reference: float | None = None
    seconds: float | None = None


def compare(a: Source, b: Source, tolerances: Tolerances) -> Comparison:
    run_a, run_b = _read(a), _read(b)
    for what, count in run_a.sizes.items():
        if run_b.sizes.get(what, count) != count:
            raise InputError(
                f"The runs solve different problems: {a.name} has {count} {what}s, and {b.name} has "
                f"{run_b.sizes[what]}. Compare runs with the same deck and -n."
            )
    relative = tolerances.chosen.get("energy", BUDE_ENERGY)
    energy, overlap = Quantity("energy", _ENERGY_DIGIT, relative), Overlap("pose", "poses")
    for pose, (energy_a, energy_b) in enumerate(zip_longest(run_a.energies, run_b.energies), start=1):
        if energy_a is None or energy_b is None:
            overlap.only_in_a += energy_b is None
            overlap.only_in_b += energy_a is None
        else:
            overlap.add(pose, energy.check(energy_a, energy_b, pose))

    # Equal distances from the reference would not make two runs equal. Each must be near it.
    deviation = Quantity("% from the deck's reference", 100 * relative)
    percents = [percent for run in (run_a, run_b) if (percent := run.percent_from_reference) is not None]
    if not overlap.common and len(percents) < 2:
        raise InputError(
            f"{a.name} and {b.name} have no energies in common. Compare two standard outputs, or two energies.out."
        )
    comparison = Comparison([energy, deviation], overlap if overlap.common else None)
    if percents and not deviation.check(percents[0], percents[-1], difference=max(map(abs, percents))):
        comparison.notes.append("each run must be within the tolerance of the deck's reference energies")
    if len(percents) == 1:
        side = "A"
        if run_a.percent_from_reference is None:
            side = "B"
        comparison.notes.append(f"only {side} gives its distance from the deck's reference")
    comparison.set_seconds(run_a.seconds, run_b.seconds)
    return comparison


def _read(source: Source) -> Run:
    first = next(source.lines)
    source = source._replace(lines=chain([first], source.lines))
    if ENERGY.fullmatch(first.text):
        return Run(_listed_energies(source))
    return last_printed_run(source)


def _listed_energies(source: Source) -> Iterator[float]:
    previous = "0.00"
    for line, is_last in with_last(source.lines):
        if is_last and _is_cut(line, previous):
            source.note_cut(line)
        elif ENERGY.fullmatch(line.text):
            yield to_float(line.text)
        else:
            raise source.error(line, f"{quote(line.text)} is not an energy", "The file must hold one number a line.")
        previous = line.text


def _is_cut(line: Line, previous: str) -> bool:
    if line.is_ended or line.text.lower().endswith(("nan", "inf")):
        return False
    return not ENERGY.fullmatch(line.text) or len(line.text.partition(".")[2]) < len(previous.partition(".")[2])


def last_printed_run(source: Source) -> Run:
    energies: list[float] = []
    run, runs, is_listing, previous = Run(energies), 1, False, "0.00"
    for line in source.lines:
        # The YAML of miniBUDE 2 lists energies as "- 1.23".
        item = line._replace(text=line.text.removeprefix("- ").lstrip())
        if match := _DEVIATION.search(line.text):
            # miniBUDE 2 prints a result for each work-group size. One that fails must not hide behind the next.
            percent, worst = _number(match), run.percent_from_reference
            if worst is None or math.isnan(percent) or abs(percent) > abs(worst):
                run.percent_from_reference = percent
        elif _is_cut(item, previous) and not line.text.endswith("}"):
            source.note_cut(line)
        elif is_listing and ENERGY.fullmatch(item.text):
            if len(energies) < MAX_PRINTED_ENERGIES:
                energies.append(to_float(previous := item.text))
            continue
        elif _START.search(line.text) and (run.sizes or energies or run.percent_from_reference is not None):
            energies = []
            run, runs = Run(energies), runs + 1
        elif match := _MILLISECONDS.search(line.text):
            run.seconds = _number(match) / 1000
        if match := _SIZE.search(line.text):
            run.sizes[match[1].lower()] = int(match[2])
        if is_listing := _HEADING.fullmatch(line.text) is not None:
            energies.clear()
    if not energies and run.percent_from_reference is None:
        raise source.nothing_to_compare("has neither energies nor a 'Largest difference' in its last run")
    if runs > 1:
        source.notes.append(f"holds {runs:,} runs; the last one counts")
    return run


def _number(match: re.Match[str]) -> float:
    return to_float(match[1] or match[2])
