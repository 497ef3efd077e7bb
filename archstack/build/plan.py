"""Turn recipes and targets into a graph of jobs, and tell which of them are current."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import compress

from archstack.build.easystack import Request
from archstack.build.look_up import with_one_order
from archstack.build.resolution import Resolution, resolve
from archstack.eb.recipe import Recipe
from archstack.errors import InputError
from archstack.model.repository import site_repository
from archstack.model.targets import Target, build_family
from archstack.model.trees import TreeKind, are_related, lies_under
from archstack.model.tuning import Tuning, tuning_for
from archstack.stack import damage, keys
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import DEPENDENCY, Record, key_of

_NO_CHANGES = keys.Changes([], [])


@cache
def _current_hooks() -> str | None:
    return keys.hooks_digest(site_repository())


@dataclass(eq=False)
class Job:
    """One recipe in one tree. Set its fields before asking for anything that is derived from them."""

    recipe: Recipe
    tree: Tree
    target: Target
    options: tuple[str, ...]
    dependencies: list[Job]
    forced: bool = False
    is_requested: bool = False  # otherwise its options are only those of something that needs it
    keeps_installed: bool = False
    rebuilds_outdated: bool = False
    resumes: bool = False  # at the step in which its last build failed
    twins: list[Tree] = field(default_factory=list)  # the trees above or under this one that hold the module too

    def __post_init__(self) -> None:
        self.tuning: Tuning | None = None
        if self.recipe.compiler:
            self.tuning = tuning_for(self.target.cpu, *self.recipe.compiler)

    def __str__(self) -> str:
        return f"{self.recipe.module} in {self.tree.subdir}"

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Return what the key would be made of if it were built now."""
        cpu, flags = (self.target.cpu, self.tuning.flags) if self.tuning else (None, "")
        dependency_keys = {job.recipe.module: job.key for job in self.dependencies}
        return keys.inputs_of(self.recipe.software, cpu, self.recipe.digests, flags, dependency_keys)

    @cached_property
    def key(self) -> str:
        """Return the key that it has once the plan is carried out. What is not rebuilt keeps its own."""
        if self.reason_to_build:
            return key_of(self.inputs)
        return self.record.key if self.record else ""

    @cached_property
    def record(self) -> Record | None:
        return Record.read(self.tree.record_path(self.recipe.module)) if self.is_installed else None

    @cached_property
    def is_installed(self) -> bool:
        return self.tree.holds(self.recipe.module)

    @cached_property
    def reason_to_build(self) -> str | None:
        if self.keeps_installed and self.is_installed:
            return None
        outdated = self.outdated if self.rebuilds_outdated else None
        return self.staleness or outdated or ("asked for" if self.forced else None)

    @cached_property
    def changed_inputs(self) -> list[str]:
        """Return the inputs for whose change any build would rebuild it."""
        if self.record is None or not self._changes.pressing:
            return []
        # What has been cleaned away is built again only when this is.
        gone = {DEPENDENCY + job.recipe.module for job in self.dependencies if self.runs_without(job)}
        return [name for name in self._changes.pressing if name not in gone]

    def runs_without(self, dependency: Job) -> bool:
        """Return whether only its build needed that, and that is no longer installed."""
        build_only = self.record.build_only if self.record else None
        return dependency.recipe.module in (build_only or ()) and not dependency.is_installed

    @cached_property
    def staleness(self) -> str | None:
        """Return why any build would build it."""
        if self.record is None:
            return "it has no record" if self.is_installed else "not installed"
        if reason := self.record.reason_to_rebuild(self.changed_inputs):
            return reason
        if hiding := [tree.subdir for tree in self.twins if lies_under(tree.subdir, self.tree.subdir)]:
            return f"another build hides it, in {', '.join(hiding)}"
        return damage.described(self.tree, self.recipe.module)

    @cached_property
    def outdated(self) -> str | None:
        """Return why it would be built differently today, although it is rebuilt only on request."""
        if self.record is None or self.staleness:
            return None
        reasons = []
        if (version := self.record.built_with(self.tree)) not in (None, self.recipe.easybuild_version):
            reasons.append(f"built with EasyBuild {version}, and this is {self.recipe.easybuild_version}")
        elif changed := self._changes.optional:
            reasons.append(f"changed outside the stack's own files: {', '.join(changed)}")
        if self.is_requested and self.record.options is not None:
            different = self.record.options.items() ^ keys.option_digests(self.options).items()
            if different:
                reasons.append(f"changed options: {', '.join(sorted({name for name, _ in different}))}")
        if self.record.repository_hooks != _current_hooks():
            reasons.append("built with other hooks of a repository")
        return f"outdated: {'; '.join(reasons)}" if reasons else None

    @cached_property
    def _changes(self) -> keys.Changes:
        record = self.record
        if record is None:
            return _NO_CHANGES
        if self.recipe.is_base and not record.prebuilt_by:
            # It was compiled before the stack had a prebuilt base, and is as good as it was.
            return keys.Changes([], ["recipe"])
        if record.inputs == self.inputs:
            return _NO_CHANGES
        same_easybuild = record.built_with(self.tree) == self.recipe.easybuild_version
        return keys.changes(record, self.inputs, self.recipe.own_digests, same_easybuild)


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


def plan(
    stack: Stack,
    requests: list[Request],
    targets: list[Target],
    rebuild: bool = False,
    keep_installed: bool = False,
    rebuild_outdated: bool = False,
) -> Plan:
    names_by_options: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for request in with_one_order(requests):
        names_by_options[request.options].append(request.easyconfig)
    graph = _Graph(stack)
    result, family = Plan(), build_family()
    for options, names in names_by_options.items():
        plain_options = Request(names[0], options).plain_options
        resolution = resolve(stack, names, plain_options)
        wanted = [resolution.recipes[module] for module in resolution.requested]
        for target in targets:
            job_for = graph.jobs_for(resolution, target, plain_options)
            for recipe in _variants_for(wanted, target, family):
                if reason := recipe.support.objection(target, family):
                    result.unsupported.append(Unsupported(recipe, target, reason))
                    continue
                job = job_for(recipe.module)
                if job.is_requested:
                    job.recipe.refuse_rival(recipe)
                job.forced |= rebuild or plain_options != options
                if not job.is_requested:
                    job.is_requested, job.options = True, plain_options
                result.requested.append(job)
    for job in graph.jobs:
        job.keeps_installed, job.rebuilds_outdated = keep_installed, rebuild_outdated
    # Each comes after its dependencies, so no key is worked out by a deep recursion. With no record, none is compared.
    for job in graph.jobs if any(job.record for job in graph.jobs) else ():
        job.forced |= rebuild_outdated and bool(job.outdated)
        _ = job.key if job.reason_to_build else None
    result.jobs = _needed(graph.jobs)
    for job in result.jobs:
        if keep_installed and job.reason_to_build and job.twins:
            raise InputError(f"{job} would replace its build in {job.twins[0].subdir}. Leave out --keep-installed.")
    return result


def _needed(jobs: list[Job]) -> list[Job]:
    """Leave out what only a new build of something would need, if that is staying as it is."""
    needed = {job for job in jobs if job.is_requested}
    for job in reversed(jobs):
        if job in needed:
            others = [each for each in job.dependencies if each not in needed]
            needed.update(each for each in others if job.reason_to_build or _was_built_on(job, each))
    return [job for job in jobs if job in needed]


def _was_built_on(job: Job, dependency: Job) -> bool:
    if job.record is None:
        return True
    return DEPENDENCY + dependency.recipe.module in job.record.inputs and not job.runs_without(dependency)


def _variants_for(recipes: list[Recipe], target: Target, host_family: str) -> list[Recipe]:
    """Return the recipes without a software's variants for other CPU families or GPU vendors."""
    meant = [recipe.support.is_meant_for(target, host_family) for recipe in recipes]
    served = {recipe.software for recipe in compress(recipes, meant)}
    return [
        recipe for recipe, is_meant in zip(recipes, meant, strict=True) if is_meant or recipe.software not in served
    ]


@dataclass(frozen=True)
class _Place:
    """Where one kind of recipe is built for a target."""

    tree: Tree
    relatives: list[Tree]  # the installed trees above and under it
    jobs: dict[str, Job]  # by module; all targets that share the tree share this


class _Graph:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.jobs: list[Job] = []  # each after its dependencies
        self._installed = stack.installed_trees()
        self._places: dict[Tree, _Place] = {}

    def _places_for(self, target: Target) -> dict[TreeKind, _Place]:
        trees = {kind: self.stack.trees(target).of_kind(kind) for kind in TreeKind}
        for tree in trees.values():
            relatives = [each for each in self._installed if are_related(each.subdir, tree.subdir)]
            self._places.setdefault(tree, _Place(tree, relatives, {}))
        return {kind: self._places[tree] for kind, tree in trees.items()}

    def jobs_for(self, resolution: Resolution, target: Target, options: tuple[str, ...]) -> Callable[[str], Job]:
        """Return a function that gives a module's job for that target, and adds it if it is new."""
        places, cpu_target = self._places_for(target), Target(target.cpu)

        def job_for(module: str) -> Job:
            recipe = resolution.recipes[module]
            place = places[recipe.support.kind]
            if module not in place.jobs:
                dependencies = list(map(job_for, recipe.dependencies))
                # A CPU job is shared by the CPU's accelerator targets, and must not depend on which came first.
                own_target = target if recipe.support.gpu_vendor else cpu_target
                twins = [each for each in place.relatives if each.has_module_file(module)]
                place.jobs[module] = Job(recipe, place.tree, own_target, options, dependencies, twins=twins)
                self.jobs.append(place.jobs[module])
            return place.jobs[module]

        return job_for
