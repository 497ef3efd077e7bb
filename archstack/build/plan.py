"""Turn recipes and targets into a graph of jobs, and tell which of them are current."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from archstack.build.easystack import Request
from archstack.build.recipe import Recipe
from archstack.build.resolution import Resolution, resolve
from archstack.layout import Stack, Tree
from archstack.records import Record, key_inputs, key_of
from archstack.targets import Target
from archstack.tuning import Tuning, tuning_for


@dataclass(eq=False)
class Job:
    """One recipe in one tree."""

    recipe: Recipe
    tree: Tree
    target: Target
    options: tuple[str, ...]
    dependencies: list[Job]
    forced: bool = False

    def __post_init__(self) -> None:
        self.tuning: Tuning | None = None
        if self.recipe.compiler:
            self.tuning = tuning_for(self.target.cpu, *self.recipe.compiler)
        dependency_keys = {job.recipe.module: job.key for job in self.dependencies}
        self.inputs = key_inputs(self.recipe.digests, self.tuning.flags if self.tuning else "", dependency_keys)
        self.key: str = key_of(self.inputs)

    def __str__(self) -> str:
        return f"{self.recipe.module} in {self.tree.subdir}"

    @cached_property
    def record(self) -> Record | None:
        return Record.load(self.tree, self.recipe.module)

    @property
    def is_installed(self) -> bool:
        return self.tree.module_file(self.recipe.module).exists()

    @property
    def reason_to_build(self) -> str | None:
        if self.record is None:
            return "it has no record" if self.is_installed else "not installed"
        return self.record.staleness(self.inputs) or ("asked for" if self.forced else None)


@dataclass(frozen=True)
class Unsupported:
    recipe: Recipe
    target: Target
    reason: str


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)  # each after its dependencies
    unsupported: list[Unsupported] = field(default_factory=list)
    requested: list[Job] = field(default_factory=list)


def plan(stack: Stack, requests: list[Request], targets: list[Target], rebuild: bool = False) -> Plan:
    names_by_options: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for request in requests:
        names_by_options[request.options].append(request.easyconfig)
    graph = _Graph(stack)
    result = Plan()
    for options, names in names_by_options.items():
        plain_options = Request(names[0], options).plain_options
        resolution = resolve(stack, names, plain_options)
        wanted = [resolution.recipes[module] for module in resolution.requested]
        for target in targets:
            for recipe in _variants_for(wanted, target):
                if reason := recipe.support.objection(target):
                    result.unsupported.append(Unsupported(recipe, target, reason))
                    continue
                job = graph.job(resolution, recipe, target, plain_options)
                job.forced |= rebuild or plain_options != options
                result.requested.append(job)
    result.jobs = list(graph.jobs.values())
    return result


def _variants_for(recipes: list[Recipe], target: Target) -> list[Recipe]:
    """Where a software has a recipe for each family or GPU vendor, leave out the ones for the others."""
    served = {recipe.software for recipe in recipes if recipe.support.is_meant_for(target)}
    return [recipe for recipe in recipes if recipe.software not in served or recipe.support.is_meant_for(target)]


class _Graph:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.jobs: dict[tuple[str, Tree], Job] = {}

    def job(self, resolution: Resolution, recipe: Recipe, target: Target, options: tuple[str, ...]) -> Job:
        tree = self.stack.trees(target).of_kind(recipe.support.kind)
        if (recipe.module, tree) not in self.jobs:
            needed = [resolution.recipes[module] for module in recipe.dependencies]
            dependencies = [self.job(resolution, dependency, target, options) for dependency in needed]
            # A CPU job is shared by the CPU's accelerator targets, and must not depend on which came first.
            own_target = target if recipe.support.gpu_vendor else Target(target.cpu)
            self.jobs[recipe.module, tree] = Job(recipe, tree, own_target, options, dependencies)
        return self.jobs[recipe.module, tree]
