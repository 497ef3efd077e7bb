"""Decide what `archstack status` shows: what is named; or else what is wanted, and all that is installed."""

from collections.abc import Iterator
from dataclasses import replace

from archstack.build.easystack import Request
from archstack.build.failed import failed_builds
from archstack.build.generations import generation_for
from archstack.build.look_up import installed_requests, requests_in
from archstack.build.matrix import Cell, cells
from archstack.build.names import default_easystacks, requests_for
from archstack.build.plan import Job, plan
from archstack.errors import InputError
from archstack.model.repository import file_name_of, site_repository
from archstack.model.targets import ACCELERATORS, CPUS, Target
from archstack.stack.layout import Stack
from archstack.stack.records import Record


def tried_targets(stack: Stack) -> list[Target]:
    """Return the targets for which something is installed, or has failed."""
    known = (Target(cpu, accelerator) for cpu in CPUS for accelerator in (None, *ACCELERATORS))
    failed = {tree for _, tree in failed_builds(stack)}
    return [target for target in known if target.path in failed or stack.trees(target).visible[0].is_installed]


def status_of(stack: Stack, names: list[str], targets: list[Target]) -> list[Cell]:
    generation = generation_for(stack, names)
    wanted = names or _wanted_easystacks(stack)
    requests = [request for name in wanted for request in requests_in(stack, name, generation)]
    planned = plan(stack, requests, targets)
    if names:
        return cells(stack, planned, with_unlisted=False)
    known = {(job.recipe.module, job.tree) for job in planned.jobs}
    trees = {tree for target in targets for tree in stack.trees(target).visible}
    unlisted = {module for tree in trees for module in tree.installed_modules() if (module, tree) not in known}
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
    pending = list(groups.values())
    while pending:
        group = pending.pop()
        try:
            yield from plan(stack, group, targets).requested
        except InputError:
            if len(group) > 1:
                pending += [group[: len(group) // 2], group[len(group) // 2 :]]


def _wanted_easystacks(stack: Stack) -> list[str]:
    """Return a site's easystacks. Of archstack's, return those that the stack has begun, or all if it is empty."""
    installed = [(tree, module) for tree in stack.installed_trees() for module in tree.installed_modules()]
    failed = {module for module, _ in failed_builds(stack)}
    if site_repository() or not (installed or failed):
        return default_easystacks()
    # What is there only as a dependency says nothing of what its user wants.
    records = filter(None, (Record.load(tree, module) for tree, module in installed))
    needed = {module for record in records for module in record.dependencies}
    unclaimed = set(map(file_name_of, ({module for _, module in installed} - needed) | failed))
    wanted = []
    for name in default_easystacks():
        listed = {request.easyconfig for request in requests_for(name)}
        if listed & unclaimed:
            wanted.append(name)
        unclaimed -= listed
    return wanted
