"""Decide what `archstack status` shows: what is named; or else what is wanted, and all that is installed."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from archstack.build.easystack import Request
from archstack.build.evidence import Ledger
from archstack.build.failed import failed_builds
from archstack.build.lookup import default_easystacks, generation_for, installed_requests, requests_for, requests_in
from archstack.build.plan import Job, Plan, plan
from archstack.errors import InputError
from archstack.model.repository import file_name_of, repositories, site_repository
from archstack.model.targets import Target
from archstack.model.trees import TreeKind
from archstack.stack.graph import Installation, Installed
from archstack.stack.layout import Stack, Tree
from archstack.stack.selection import known_targets


@dataclass(frozen=True)
class Cell:
    module: str
    tree: str
    state: str  # tested, compiled, rehearsed, failed, stale, missing, unsupported or unknown
    note: str
    key: str | None = None  # of what is installed
    evidence: str | None = None  # of the recipe: the strongest that a repository has a record of
    outdated: str | None = None  # why `build --rebuild-outdated` would rebuild it


def cells(stack: Stack, planned: Plan, with_unlisted: bool, trees: Iterable[Tree] = ()) -> list[Cell]:
    """Return a cell for each job and unsupported pair; on request also for what else is installed or has failed."""
    found: dict[tuple[str, str], Cell] = {}
    ledgers = [Ledger(repository.evidence) for repository in repositories()]
    failures = failed_builds(stack)
    levels: dict[str, str | None] = {}
    tree_of = cache(lambda target, kind: stack.trees(target).of_kind(kind).subdir)
    for job in planned.jobs:
        failure = failures.pop((job.recipe.module, job.tree.subdir), None)
        # A failure says nothing of a recipe that has changed since.
        failure_note = None
        if failure and failure.key == job.key:
            failure_note = failure.note
        # The dozens of EasyBuild's recipes under an easystack are listed once they are installed, or if asked for.
        is_background = not job.is_requested and (job.recipe.is_easybuilds or job.recipe.is_base)
        if with_unlisted and is_background and not (job.is_installed or failure_note):
            continue
        if job.recipe.path not in levels:
            levels[job.recipe.path] = next(filter(None, (ledger.level(job.recipe) for ledger in ledgers)), None)
        found[job.recipe.module, job.tree.subdir] = _cell_of(job, failure_note, levels[job.recipe.path])
    for item in planned.unsupported:
        # GPU software is never in a CPU tree, so there is no hole to explain.
        if item.target.accelerator or item.recipe.support.kind != TreeKind.ACCELERATOR:
            subdir = tree_of(item.target, item.recipe.support.kind)
            # The common tree is this host's family's, for which nothing is wrong.
            if item.recipe.support.is_shared:
                subdir = item.target.cpu.path
            found[item.recipe.module, subdir] = Cell(item.recipe.module, subdir, "unsupported", item.reason)
    if not with_unlisted:
        return list(found.values())
    shown = {*(subdir for _, subdir in found), *(tree.subdir for tree in trees)}
    for each in Installed(tree for tree in stack.installed_trees() if tree.subdir in shown):
        if (each.module, each.tree.subdir) not in found:
            found[each.module, each.tree.subdir] = _cell_without_recipe(each)
    for place, failure in failures.items():
        if place in found:
            found[place] = replace(found[place], note="; ".join(filter(None, [found[place].note, failure.note])))
        elif failure.tree in shown:
            found[place] = Cell(*place, "failed", failure.note)
    return list(found.values())


def _cell_of(job: Job, failure_note: str | None, level: str | None) -> Cell:
    if job.record and not job.reason_to_build:
        standing = job.record.standing(job.tree)
        state, notes = standing.state, [standing.record.remarks, *job.record.findings(job.tree), job.outdated]
        if job.record.stands_in_for:
            notes.append("it was accepted in place of the build that some of its dependants were built on")
        if job.is_retest and state != "failed":
            state = state.replace("tested", "compiled")
            notes.append("its checks have changed since they ran, and `archstack build` runs them")
    elif job.is_installed:
        state, notes = "stale", [job.reason_to_build]
    else:
        state, notes = "failed" if failure_note else "missing", []
    note = "; ".join(filter(None, [*notes, failure_note]))
    return Cell(
        job.recipe.module, job.tree.subdir, state, note, job.record.key if job.record else None, level, job.outdated
    )


def _cell_without_recipe(installation: Installation) -> Cell:
    module, tree, record = installation.module, installation.tree, installation.record
    if not record:
        return Cell(module, tree.subdir, "stale", "it has no record")
    standing = record.standing(tree)
    if standing.state == "failed":
        return Cell(module, tree.subdir, "failed", standing.record.remarks, record.key)
    note = f"{standing.state} when built, but its recipe cannot be found or read now"
    return Cell(module, tree.subdir, "unknown", note, record.key)


def tried_targets(stack: Stack) -> list[Target]:
    """Return the targets for which something is installed, or has failed."""
    known = known_targets(stack)
    targets = (Target(cpu, accelerator) for cpu in known.cpus for accelerator in (None, *known.accelerators))
    tried = {*(tree for _, tree in failed_builds(stack)), *(tree.subdir for tree in stack.installed_trees())}
    return [target for target in targets if target.path in tried]


def status_of(stack: Stack, names: list[str], targets: list[Target]) -> list[Cell]:
    generation = generation_for(stack, names)
    wanted = names or _wanted_easystacks(stack)
    requests = [request for name in wanted for request in requests_in(stack, name, generation)]
    planned = plan(stack, requests, targets)
    if names:
        return cells(stack, planned, with_unlisted=False)
    known = {(job.recipe.module, job.tree) for job in planned.jobs}
    trees = {tree for target in targets for tree in stack.trees(target).visible}
    unlisted = {each.module for each in Installed(trees) if (each.module, each.tree) not in known}
    others = [request for module, request in installed_requests(stack).items() if module in unlisted]
    for job in _jobs_of(stack, others, targets):
        if job.is_installed and (job.recipe.module, job.tree) not in known:
            known.add((job.recipe.module, job.tree))
            # The options that it was built with are not known, so they are not compared.
            planned.jobs.append(replace(job, is_requested=False))
    return cells(stack, planned, with_unlisted=True, trees=trees)


def _jobs_of(stack: Stack, requests: list[Request], targets: list[Target]) -> Iterator[Job]:
    """Yield the jobs of those recipes that can be read. One that is broken must not hide the others."""
    groups: dict[tuple[str, ...], list[Request]] = {}
    for request in requests:
        groups.setdefault(request.options, []).append(request)
    for group in groups.values():
        with contextlib.suppress(InputError):
            yield from plan(stack, group, targets, goes_on=True).requested


def _wanted_easystacks(stack: Stack) -> list[str]:
    """Return a site's easystacks. Of archstack's, return those that the stack has begun, or all if it is empty."""
    installed = list(Installed(stack.installed_trees()))
    failed = {module for module, _ in failed_builds(stack)}
    if site_repository() or not (installed or failed):
        return default_easystacks()
    # What is there only as a dependency says nothing of what its user wants.
    needed = {module for each in installed for module in each.dependencies}
    unclaimed = set(map(file_name_of, ({each.module for each in installed} - needed) | failed))
    wanted = []
    for name in default_easystacks():
        listed = {request.easyconfig for request in requests_for(name)}
        if listed & unclaimed:
            wanted.append(name)
        unclaimed -= listed
    return wanted
