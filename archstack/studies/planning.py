"""Turn a study into the points that this stack and this machine can run."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product

from archstack.errors import InputError
from archstack.model.launchers import Launch
from archstack.model.targets import Cpu, Target
from archstack.model.trees import TreeKind
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import Record
from archstack.studies.codes import CODES
from archstack.studies.definition import Series, Shape, Study
from archstack.studies.machine import Machine
from archstack.studies.own_programs import digest_of
from archstack.studies.results import MODES, OwnRun, Point, Results


@dataclass(frozen=True)
class Choices:
    paper: bool
    repetitions: int
    cores: int  # to fit the study to
    cpus: list[Cpu]  # the trees to look in, best first
    every_target: bool  # also for a series that would take only the best
    codes: list[str]  # none: all
    modules: list[str]  # in place of the usual ones
    launcher: str = "mpirun"


def plan(stack: Stack, study: Study, machine: Machine, choices: Choices) -> Results:
    results = Results(study.name, [], choices.paper, choices.repetitions)
    codes_of_reason: dict[str, list[str]] = defaultdict(list)
    cores_of_node = None
    if machine.nodes > 1:
        cores_of_node = len(machine.cpus)
    for series in study.series:
        shapes, reasons = (series.shapes, []) if choices.paper else fit(series, choices.cores, cores_of_node)
        for code in (code for code in series.codes if code in (choices.codes or series.codes)):
            if code in study.programs:
                results.points += _own_points(stack, study, series, code, shapes, choices)
                for reason in reasons:
                    codes_of_reason[f"{series.name} series: {reason}"].append(code)
                continue
            found = [each for cpu in choices.cpus if (each := _installation(stack, cpu, code, choices.modules))]
            if not found:
                codes_of_reason["not installed in a tree that was chosen and that this host can run"].append(code)
                continue
            for reason in reasons:
                codes_of_reason[f"{series.name} series: {reason}"].append(code)
            for cpu, tree, module in found if series.every_target or choices.every_target else found[:1]:
                record = Record.load(tree, module)
                for shape, mode in ((shape, mode) for shape in shapes for mode in MODES):
                    point = Point(code, series.name, series.scaling, mode, *shape, target=cpu.path, module=module)
                    point.command = CODES[code].command(series.variant, point)
                    if series.variant.endswith("mpi"):
                        point.launcher = CODES[code].launcher
                    point.flags, point.key = ("", "")
                    if record:
                        point.flags, point.key = (record.inputs.get("flags", ""), record.key)
                    results.points.append(point)
    for point in results.points:
        _place(point, machine, choices.launcher)
    results.left_out = [f"{', '.join(dict.fromkeys(codes))}: {reason}" for reason, codes in codes_of_reason.items()]
    if unused := [module for module in choices.modules if all(point.module != module for point in results.points)]:
        raise InputError(f"{unused[0]} is not an installed module of this study's codes. See `archstack status`.")
    if not results.points:
        reasons = results.left_out or ["it has none of those codes"]
        advice = "Build its codes with `archstack build`, or choose other --code, --cores or --target."
        raise InputError("\n  ".join([f"Nothing of {study.name} can run. {advice}", *reasons]))
    return results


def _place(point: Point, machine: Machine, launcher: str) -> None:
    """Give the point as few nodes as hold its ranks, and its cores on each."""
    if point.launcher == "mpirun":
        point.launcher = launcher
    ranks_in_a_node = max(1, len(machine.cpus) // point.threads)
    launch = Launch(point.launcher, point.ranks, min(machine.nodes, math.ceil(point.ranks / ranks_in_a_node)))
    cores = launch.ranks_per_node * point.threads
    point.host, point.nodes, point.cpus = machine.host, launch.nodes_used, machine.cpus[:cores]
    point.oversubscribed = cores > len(machine.cpus)


def _own_points(
    stack: Stack, study: Study, series: Series, code: str, shapes: list[Shape], choices: Choices
) -> Iterator[Point]:
    """Yield the points of a user's own program. The tree decides only which builds of its modules it gets."""
    program, folder = study.programs[code], study.path.absolute().parent
    targets = [cpu.path for cpu in choices.cpus if Tree(stack.prefix, cpu.path).is_installed] or [""]
    for target in targets if series.every_target or choices.every_target else targets[:1]:
        for shape, mode in product(shapes, program.commands):
            point = Point(code, series.name, series.scaling, mode, *shape, target, " ".join(program.modules))
            point.command, point.launcher = program.command_for(point), "mpirun" if program.mpi else ""
            point.key = digest_of(point.command[0], folder)
            point.own = OwnRun(str(folder), program.time, program.unit)
            yield point


def fit(series: Series, cores: int, cores_of_node: int | None = None) -> tuple[list[Shape], list[str]]:
    """Return the shapes that fit, and how they fall short of the original ones. Threads cannot span nodes."""
    most_threads = min(cores, cores_of_node or cores)

    def fits(shape: Shape) -> bool:
        return shape.ranks * shape.threads <= cores and shape.threads <= most_threads

    shapes = list(filter(fits, series.fitted_shapes))
    # Threads can fill a machine exactly, where the size does not depend on their number.
    if shapes and len(shapes) < len(series.fitted_shapes) and series.scaling == "strong":
        last = shapes[-1]
        if len({shape._replace(threads=1) for shape in series.fitted_shapes}) == 1 and last.ranks == 1:
            shapes = list(dict.fromkeys([*shapes, last._replace(threads=most_threads)]))
    reasons = []
    if needed := [str(shape.ranks * shape.threads) for shape in series.shapes if not fits(shape)]:
        room = f"{cores} cores" if most_threads == cores else f"{cores} cores, {most_threads} on each node"
        reasons.append(f"the points on {', '.join(dict.fromkeys(needed))} cores are not run: the study has {room}")
    first, fitted = series.shapes[0], series.fitted_shapes[0]
    if shapes and first != fitted:
        changed = (name for name in Shape._fields if getattr(first, name) != getattr(fitted, name))
        changes = (f"{name} {getattr(fitted, name)} instead of {getattr(first, name)}" for name in changed)
        reasons.append(
            f"it is shortened to save time, and starts with {' and '.join(changes)}; --paper runs it in full"
        )
    return shapes, reasons


def _installation(stack: Stack, cpu: Cpu, code: str, chosen: list[str]) -> tuple[Cpu, Tree, str] | None:
    trees = stack.trees(Target(cpu))
    # An untuned program needs some CPU tree to be loaded from.
    if not trees.of_kind(TreeKind.CPU).is_installed:
        return None
    patterns = CODES[code].modules
    wanted = [module for module in chosen if any(fnmatchcase(module, pattern) for pattern in patterns)]
    for pattern in wanted or patterns:
        for tree in trees.visible:
            if modules := [module for module in tree.installed_modules() if fnmatchcase(module, pattern)]:
                return cpu, tree, modules[-1]
    return None
