"""What one run of a benchmark printed."""

import math
from dataclasses import dataclass
from pathlib import Path

from archstack.compare import lulesh, minibude
from archstack.compare.text import Source, read_lines
from archstack.errors import InputError


@dataclass(frozen=True)
class Output:
    seconds: float  # LULESH: of the time loop; miniBUDE: of one iteration
    value: float  # LULESH: the final origin energy; miniBUDE: its distance from the deck's energies, in percent
    cycles: int | None = None
    ranks: int | None = None


def read_output(path: Path, program: str) -> Output:
    """`program` is lulesh or minibude. Raises InputError unless the run got as far as a time and a finite result."""
    source = Source(str(path), read_lines(str(path)), [])
    if program == "lulesh":
        run = lulesh.last_run(source)
        seconds, value = lulesh.seconds_of(run), run.get("Final Origin Energy")
        cycles, ranks = (int(run[label]) if label in run else None for label in ("Iteration count", "MPI tasks"))
    else:
        printed = minibude.last_printed_run(source)
        seconds, value, cycles, ranks = printed.seconds, printed.percent_from_reference, None, None
    if value is None or not math.isfinite(value):
        raise InputError(f"{path} gives {'no result' if value is None else value}. The run went wrong.")
    if seconds is None or not 0 < seconds < math.inf:
        raise InputError(f"{path} gives no usable time. Check that the run finished, and was long enough to be timed.")
    return Output(seconds, value, cycles, ranks)
