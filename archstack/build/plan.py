"""Turn recipes and targets into a graph of jobs, and tell which of them are current."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import compress
from pathlib import Path

from archstack.build.easystack import Request
from archstack.build.lookup import lmod_easyconfig, requests_for, with_one_order
from archstack.build.resolution import Resolution, described, resolve, resolve_what_can_be
from archstack.eb.recipe import Recipe
from archstack.errors import InputError, first_of
from archstack.model.repository import site_repository
from archstack.model.targets import Target, build_family, generic_target
from archstack.model.trees import TreeKind
from archstack.model.tuning import Tuning, tuning_for
from archstack.plumbing.console import say
from archstack.stack import keys
from archstack.stack.graph import Installation, Installed, hidden_builds
from archstack.stack.layout import Place, Stack, Tree
from archstack.stack.records import Record, key_of
from archstack.stack.selection import inspect_host


@cache
def _current_hooks() -> str | None:
    return keys.hooks_digest(site_repository())


def _source_folders(tree: Tree) -> list[Path]:
    named = os.environ.get("EASYBUILD_SOURCEPATH", "").split(":")
    return [Path(folder) for folder in named if folder] or [Stack(tree.prefix.parents[1]).source_cache]


@dataclass
class Replacing:
    """What --accept-replacement adds to a plan."""

    keys: dict[Place, list[str]] = field(default_factory=dict)  # of each library: those that it is to stand in for
    uses: dict[Place, dict[str, dict[str, str]]] = field(default_factory=dict)  # see audit/interface.py
    checked: set[Place] = field(default_factory=set)  # the dependants that stay
    copies: dict[Place, str] = field(default_factory=dict)  # those that are rebuilt, each with the library inside it
    dependants: list[tuple[Request, Target]] = field(default_factory=list)  # the recipes of both


@dataclass(eq=False)
class Job:
    """One recipe in one tree. Set its fields before asking for anything that is derived from them."""

    recipe: Recipe
    tree: Tree
    target: Target
    options: tuple[str, ...]
    dependencies: list[Job]
    installed: Installed  # the stack as it was before the build
    forced: bool = False
    is_requested: bool = False  # otherwise its options are only those of something that needs it
    keeps_installed: bool = False
    rebuilds_outdated: bool = False
    resumes: bool = False  # at the step in which its last build failed
    replacing: Replacing = field(default_factory=Replacing)
    hidden: Installation | None = None  # the published build that an overlay has hidden for this one

    def __post_init__(self) -> None:
        self.place = Place(self.tree.prefix.name, self.tree.subdir, self.recipe.module)
        self.installation = self.installed.build_at(self.place)
        self.tuning: Tuning | None = None
        if self.recipe.compiler:
            self.tuning = tuning_for(self.target.cpu, *self.recipe.compiler)

    def __str__(self) -> str:
        return str(self.place)

    @cached_property
    def wanted(self) -> keys.Wanted:
        """Return what it would be made of if it were built now."""
        recipe = self.recipe
        cpu, flags = (None, "")
        if self.tuning:
            cpu, flags = (self.target.cpu, self.tuning.flags)
        dependency_keys = {job.recipe.module: job.key for job in self.dependencies}
        inputs = keys.inputs_of(recipe.software, cpu, recipe.digests, flags, dependency_keys)
        stand_ins = {job.recipe.module: job.stands_in_for for job in self.dependencies if job.stands_in_for}
        return keys.Wanted(
            inputs, recipe.input_files, recipe.digests, recipe.easybuild_version, recipe.is_base, stand_ins
        )

    @cached_property
    def verdict(self) -> keys.Verdict:
        absent = [job.recipe.module for job in self.dependencies if not job.is_installed]
        return keys.judge(self.installed, self.installation, self.wanted, absent)

    @cached_property
    def key(self) -> str:
        """Return the key that it has once the plan is carried out. What is not rebuilt keeps its own."""
        if self.installation and not self.reason_to_build:
            return self.installation.key
        return self.lasting_key or key_of(self.wanted.inputs)

    @cached_property
    def lasting_key(self) -> str | None:
        """Return the key of the build that it replaces, if nothing has changed that would give it another."""
        if self.hidden:
            return keys.judge(self.installed, self.hidden, self.wanted).lasting_key
        return self.verdict.lasting_key

    @property
    def replaces(self) -> list[str]:
        """Return the keys of the builds that it is to be accepted in place of."""
        return self.replacing.keys.get(self.place, [])

    @cached_property
    def stands_in_for(self) -> list[str]:
        """Return the keys besides its own that dependants may have been built on, once the plan is carried out."""
        previous = self.installation or self.hidden
        if not self.replaces and previous and previous.key == self.key:
            return previous.stands_in_for
        return self.replaces

    @property
    def is_checked(self) -> bool:
        """Return whether it stands on a library that is being replaced."""
        return self.place in self.replacing.checked

    @property
    def record(self) -> Record | None:
        if not self.installation:
            return None
        return self.installation.record

    @cached_property
    def is_installed(self) -> bool:
        return bool(self.installation) and not self.tree.is_set_aside(self.recipe.module)

    @cached_property
    def reason_to_build(self) -> str | None:
        if library := self.replacing.copies.get(self.place):
            return f"it holds a copy of {library}"
        if self.keeps_installed and self.is_installed:
            return None
        if reason := self.verdict.staleness or (self.rebuilds_outdated and self.outdated):
            return reason
        if self.forced:
            return "asked for"
        return None

    @property
    def is_retest(self) -> bool:
        """Return whether it stays as it is, and only has its checks run again."""
        return bool(self.reason_to_check)

    @property
    def reason_to_check(self) -> str | None:
        if self.reason_to_build:
            return None
        if self.is_checked:
            return "a library under it is replaced"
        if self.verdict.has_new_checks and not self.keeps_installed:
            return "its checks have changed"
        return None

    @property
    def has_work(self) -> bool:
        return bool(self.reason_to_build) or self.is_retest

    @cached_property
    def outdated(self) -> str | None:
        """Return why it would be built differently today, although it is rebuilt only on request."""
        if self.record is None or self.verdict.staleness:
            return None
        reasons = []
        if (version := self.record.built_with(self.tree)) not in (None, self.recipe.easybuild_version):
            reasons.append(f"built with EasyBuild {version}, and this is {self.recipe.easybuild_version}")
        elif changed := self.verdict.optional:
            reasons.append(f"changed outside the stack's own files: {', '.join(changed)}")
        if self.is_requested and self.record.options is not None:
            wanted = keys.option_digests(self.options)
            # A record of key scheme 1 has no digest of a file of hooks.
            if self.record.scheme == 1:
                wanted.pop(keys.HOOKS_FILE, None)
            different = self.record.options.items() ^ wanted.items()
            if different:
                reasons.append(f"changed options: {', '.join(sorted({name for name, _ in different}))}")
        reasons += keys.changed_outside(self.record, self.tree, _source_folders(self.tree))
        if self.record.repository_hooks != _current_hooks():
            reasons.append("built with other hooks of a repository")
        if not reasons:
            return None
        return f"outdated: {'; '.join(reasons)}"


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
    problems: dict[str, str] = field(default_factory=dict)  # by the name of each recipe that was left out


def plan(
    stack: Stack,
    requests: list[Request],
    targets: list[Target],
    rebuild: bool = False,
    keep_installed: bool = False,
    rebuild_outdated: bool = False,
    further: Sequence[tuple[Request, Target]] = (),
    replacing: Replacing | None = None,
    goes_on: bool = False,
) -> Plan:
    """Plan each request for each target, and each `further` one for its own, as if only something needed it.

    If it `goes_on`, a request that cannot be resolved is left out, unless no other is left.
    """
    replacing = replacing or Replacing()
    others = [*further, *replacing.dependants]
    ordered = with_one_order([*requests, *(request for request, _ in others)])
    graph = _Jobs(stack, replacing)
    result = graph.add_requests(ordered[: len(requests)], targets, rebuild)
    if result.problems and not (goes_on and result.requested):
        raise InputError(described(result.problems))
    others = [(request, target) for request, (_, target) in zip(ordered[len(requests) :], others, strict=True)]
    graph.add(others[: len(further)])
    wanted_anyway = set(graph.jobs)
    # A replacement rebuilds nothing that is stale for other reasons.
    graph.add(others[len(further) :])
    for job in graph.jobs:
        job.keeps_installed = keep_installed or not (job in wanted_anyway or job.place in replacing.copies)
        job.rebuilds_outdated = rebuild_outdated
        job.forced |= job.place in replacing.copies
        # Each comes after its dependencies, so none is judged by a deep recursion.
        if not job.verdict.staleness and rebuild_outdated and job.outdated:
            job.forced = True
    result.jobs = _needed(graph.jobs)
    for job in result.jobs:
        if keep_installed and job.reason_to_build and (twins := job.installed.twins_of(job.place)):
            raise InputError(f"{job} would replace its build in {twins[0].tree.subdir}. Leave out --keep-installed.")
    return result


def report_unsupported(planned: Plan, may_be_empty: bool) -> None:
    """Say which recipes are not for which targets, and refuse a plan that is left with nothing."""
    targets_by_cause: dict[tuple[str, str], list[str]] = {}
    served = {job.recipe.software for job in planned.requested}
    for item in planned.unsupported:
        # Among several targets, nobody expects GPU software on those that have no GPU.
        if item.recipe.support.gpu_vendor and not item.target.accelerator and item.recipe.software in served:
            continue
        targets_by_cause.setdefault((item.recipe.module, item.reason), []).append(item.target.path)
    lines = [
        f"{module} is not for {', '.join(first_of(paths, 3))}: {reason}."
        for (module, reason), paths in targets_by_cause.items()
    ]
    # Tools from the common tree are no answer to a request for a target that none of its software supports.
    is_empty = all(job.recipe.support.fits_any_target for job in planned.requested)
    if lines and is_empty and not may_be_empty:
        raise InputError("\n".join([*lines, "Choose another target with --target."]))
    if lines:
        say("\n".join(f"note: {line}" for line in lines))


def jobs_for_lmod(stack: Stack, target: Target) -> list[Job]:
    """Return the jobs that install Lmod, if this host has none."""
    if inspect_host(stack).lmod:
        return []
    return plan(stack, requests_for(lmod_easyconfig().name), [target]).jobs


def _needed(jobs: list[Job]) -> list[Job]:
    """Leave out what only a new build of something would need, if that is staying as it is."""
    needed = {job for job in jobs if job.is_requested}
    for job in reversed(jobs):
        if job in needed:
            others = [each for each in job.dependencies if each not in needed]
            needed.update(each for each in others if job.has_work or _was_built_on(job, each))
    return [job for job in jobs if job in needed]


def _was_built_on(job: Job, dependency: Job) -> bool:
    """Return whether the job's installation has that dependency, unless that was a tool which has been cleaned away."""
    if not (job.installation and job.record):
        return True
    is_gone = dependency.recipe.module in job.installation.build_only and not dependency.is_installed
    return dependency.recipe.module in job.installation.dependencies and not is_gone


def _variants_for(recipes: list[Recipe], target: Target, host_family: str) -> list[Recipe]:
    """Return the recipes without a software's variants for other CPU families or GPU vendors."""
    meant = [recipe.support.is_meant_for(target, host_family) for recipe in recipes]
    served = {recipe.software for recipe in compress(recipes, meant)}
    return [
        recipe for recipe, is_meant in zip(recipes, meant, strict=True) if is_meant or recipe.software not in served
    ]


class _Jobs:
    """The jobs of one plan. All targets that share a tree share its jobs."""

    def __init__(self, stack: Stack, replacing: Replacing) -> None:
        self.jobs: list[Job] = []  # each after its dependencies
        trees = stack.installed_trees()
        self._stack, self._installed = stack, Installed(trees)
        self._by_place: dict[tuple[str, str], Job] = {}
        self._replacing, self._hidden = replacing, hidden_builds(trees)

    def add_requests(self, requests: list[Request], targets: list[Target], rebuild: bool) -> Plan:
        """Add each recipe for each target. Return those jobs, and what had to be left out."""
        names_by_options: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for request in requests:
            names_by_options[request.options].append(request.easyconfig)
        result, family = Plan(), build_family()
        for options, names in names_by_options.items():
            plain_options = Request(names[0], options).plain_options
            resolution = resolve_what_can_be(self._stack, names, plain_options)
            result.problems |= resolution.problems
            wanted = [resolution.recipes[module] for module in resolution.requested]
            for target in targets:
                job_for = self.jobs_for(resolution, target, plain_options)
                for recipe in _variants_for(wanted, target, family):
                    if reason := recipe.support.objection(target, family):
                        result.unsupported.append(Unsupported(recipe, target, reason))
                        continue
                    try:
                        job = job_for(recipe.module)
                    except InputError as error:
                        result.problems[recipe.path] = str(error)
                        continue
                    except RecursionError:
                        result.problems[recipe.path] = (
                            "It is needed by something that it needs. Name its software instead."
                        )
                        continue
                    if job.is_requested:
                        job.recipe.refuse_rival(recipe)
                    else:
                        job.is_requested, job.options = True, plain_options
                    job.forced |= rebuild or plain_options != options
                    result.requested.append(job)
        return result

    def add(self, wanted: Sequence[tuple[Request, Target]]) -> None:
        """Add each recipe for its own target, unless it cannot be built for that here."""
        by_options: dict[tuple[str, ...], list[tuple[Request, Target]]] = defaultdict(list)
        for request, target in wanted:
            by_options[request.plain_options].append((request, target))
        for options, group in by_options.items():
            resolution = resolve(self._stack, [request.easyconfig for request, _ in group], options)
            for module, (_, target) in zip(resolution.requested, group, strict=True):
                if not resolution.recipes[module].support.objection(target):
                    self.jobs_for(resolution, target, options)(module).is_requested = True

    def jobs_for(self, resolution: Resolution, target: Target, options: tuple[str, ...]) -> Callable[[str], Job]:
        """Return a function that gives a module's job for that target, and adds it if it is new."""
        trees = {kind: self._stack.trees(target).of_kind(kind) for kind in TreeKind}
        # A job serves every target that sees its tree, and must not depend on which of them came first.
        targets = {TreeKind.COMMON: generic_target(), TreeKind.CPU: Target(target.cpu), TreeKind.ACCELERATOR: target}

        def job_for(module: str) -> Job:
            recipe = resolution.recipes[module]
            tree = trees[recipe.support.kind]
            if (tree.subdir, module) not in self._by_place:
                dependencies = list(map(job_for, recipe.dependencies))
                own_target = targets[recipe.support.kind]
                job = Job(recipe, tree, own_target, options, dependencies, self._installed, replacing=self._replacing)
                job.hidden = self._hidden.get(job.place)
                self.jobs.append(job)
                self._by_place[tree.subdir, module] = job
            return self._by_place[tree.subdir, module]

        return job_for
