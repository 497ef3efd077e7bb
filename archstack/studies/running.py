"""Measure a study's points, and store the results after every run, so that an interrupted study can go on."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from archstack.compare import lulesh, minibude
from archstack.compare.text import Source, read_lines
from archstack.errors import InputError, trying_to
from archstack.model.launchers import LauncherName
from archstack.schedulers import OUTPUT_FILE
from archstack.stack.layout import Stack
from archstack.stack.locks import reading
from archstack.studies import launching
from archstack.studies.codes import CODES
from archstack.studies.own_programs import seconds_in
from archstack.studies.results import FILE_NAME, Point, Results
from archstack.studies.tables import folder_of

LOCK_FILE = ".lock"
ENERGY_TOLERANCE = 1e-6  # it is printed to 7 digits
BUDE_PERCENT = 1.0


def make_folder(folder: Path) -> None:
    with trying_to(f"write to {folder}", "Choose another with --out."):
        folder.mkdir(parents=True, exist_ok=True)
        others = {path.name for path in folder.iterdir()} - {LOCK_FILE, OUTPUT_FILE}
        if others and FILE_NAME not in others:
            raise InputError(f"{folder} holds other files, which might be overwritten. Name a new folder with --out.")
        (folder / LOCK_FILE).touch()


def resume(planned: Results, folder: Path) -> Results:
    """Take over what the folder already holds. A failed point starts again."""
    if not (folder / FILE_NAME).exists():
        return planned
    stored = Results.load(folder / FILE_NAME)
    if stored.study != planned.study or list(map(_identity, stored.points)) != list(map(_identity, planned.points)):
        raise InputError(
            f"{folder} holds results of another study, or of other options, builds or hardware. They would not be "
            "comparable: choose another folder with --out, or remove this one."
        )
    points = [new if old.failure else old for old, new in zip(stored.points, planned.points, strict=True)]
    return Results(planned.study, points, planned.paper, max(planned.repetitions, stored.repetitions), planned.left_out)


def _identity(point: Point) -> tuple[object, ...]:
    """Slurm may go on with another node of the same kind."""
    hardware = point.host and (point.host.cpu, point.host.cores, point.host.smt, point.host.turbo)
    what = (point.code, point.series, point.ranks, point.threads, point.command, point.own)
    return *what, point.launcher, point.nodes, point.target, point.module, point.key, hardware


def measure(stack: Stack, results: Results, folder: Path, time_limit: int, say: Callable[[str], None]) -> None:
    """Run the points, while no rebuild can replace their modules."""
    trees = stack.trees_seen_from(point.target for point in results.points if point.target)
    with reading(trees, {module for point in results.points for module in point.module.split() if "/" in module}):
        _run_rounds(stack, results, folder, time_limit, say)


def _run_rounds(stack: Stack, results: Results, folder: Path, time_limit: int, say: Callable[[str], None]) -> None:
    """Run every point once in each round, so that a drift of the machine's speed touches all alike."""
    environment_of = cache(partial(launching.module_environment, stack, defaults={}))
    results.save(folder / FILE_NAME)
    for round_number in range(1, results.repetitions + 1):
        for point in results.points:
            if point.failure or len(point.seconds) >= round_number:
                continue
            environment = environment_of(point.target, *point.module.split())
            point.modules = list(filter(None, environment.get("LOADEDMODULES", "").split(":")))
            shape = f"r{point.ranks}-t{point.threads}-s{point.size}-i{point.cycles}"
            output = folder / folder_of(point, results) / f"{point.series}-{point.mode}-{shape}.txt"
            output.parent.mkdir(parents=True, exist_ok=True)
            point.load = max(os.getloadavg()[0], point.load or 0)
            ending = launching.run(point, environment, output, time_limit)
            point.failure = f"{ending.problem}; see {output}" if ending.problem else _take(point, output, results)
            # Under srun, the ranks are Slurm's children, and only srun's own memory is known.
            if point.launcher != LauncherName.SRUN:
                point.peak_kib = max(ending.peak_kib, point.peak_kib or 0)
            results.save(folder / FILE_NAME)
            outcome = f"FAILED: {point.failure}" if point.failure else f"{point.seconds[-1]:.4g} s"
            say(f"[{round_number}/{results.repetitions}] {output.relative_to(folder).with_suffix('')}: {outcome}")


def _take(point: Point, path: Path, results: Results) -> str | None:
    """Add the run's time to the point, or say why it does not count."""
    if point.own:
        try:
            point.seconds.append(seconds_in(path, point.own.time_pattern, point.own.time_unit))
        except InputError as error:
            return str(error)
        return None
    program = CODES[point.code].program
    try:
        output = read_output(path, program)
    except InputError as error:
        return str(error)
    if output.ranks not in (None, point.ranks):
        return f"it ran on {output.ranks} ranks, not {point.ranks}. Does {point.launcher} suit the program's MPI?"
    if output.cycles not in (None, point.cycles):
        return f"it ended after {output.cycles} cycles, not {point.cycles}"
    if program == "minibude" and abs(output.value) >= BUDE_PERCENT:
        return f"its energies are {output.value} % from the deck's"
    if program == "lulesh":
        for other in results.points:
            is_alike = _problem(other) == _problem(point) and not other.failure
            if is_alike and other.value and not math.isclose(other.value, output.value, rel_tol=ENERGY_TOLERANCE):
                return f"its energy is {output.value:.6e}, where another run of the same problem gave {other.value:.6e}"
    point.value = output.value
    point.seconds.append(output.seconds)
    return None


def _problem(point: Point) -> tuple[str, int, int]:
    return point.code, point.ranks * point.size**3, point.cycles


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
