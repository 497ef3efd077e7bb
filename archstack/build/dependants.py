"""Add to a plan the installed software under which it would replace something, whatever target that is for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from archstack.build.easystack import Request
from archstack.build.lookup import default_easystacks, installed_requests, requests_for
from archstack.build.plan import Job, Plan
from archstack.errors import InputError
from archstack.model.targets import Target, target_of_tree
from archstack.model.trees import is_common
from archstack.stack import keys
from archstack.stack.graph import AfterChanges, Breach, Graph, Installation, Installed, Node
from archstack.stack.layout import Place, Stack

Further = list[tuple[Request, Target]]
_OTHER_WAYS = "Or remove it, or add --keep-installed to build on what is installed."


@dataclass(frozen=True)
class _Coming:
    """What a job will have installed."""

    place: Place
    key: str
    dependencies: dict[str, str]
    stands_in_for: list[str]
    build_only = ()

    def is_older_than(self, other: "_Coming") -> bool:
        return False


def with_dependants(
    stack: Stack, targets: list[Target], plan_with: Callable[[Further], Plan], mends: bool
) -> tuple[Plan, list[Job]]:
    """Return a plan that leaves nothing on a replaced dependency, and the jobs that were added to it for that.

    If it `mends`, it also rebuilds what an earlier build that failed midway has left on the plan's software.
    """
    planned = first = plan_with([])
    installed, further, added = Installed(stack.installed_trees()), [], set()
    # In an overlay each target is built apart, and `publish` refuses what would break.
    while not stack.is_published and (breaches := _breaches_after(installed, planned, mends)):
        requests = requests_of_installed(stack)
        for place, breach in {breach.dependant: breach for breach in breaches}.items():
            cannot = f"{place} was built on {breach.module}, which this build would replace, and it cannot be rebuilt"
            if place in added:
                raise InputError(f"{cannot} here. Build both on a host that can. {_OTHER_WAYS}")
            if place.module not in requests:
                raise InputError(f"{cannot}, since its recipe is not found. Name that, or give --repo. {_OTHER_WAYS}")
            if _lacks_options(installed.build_at(place), requests[place.module]):
                raise InputError(f"{cannot} without the options of its easystack. Name that too. {_OTHER_WAYS}")
            added.add(place)
            for target in targets if is_common(place.tree) else [target_of_tree(place.tree)]:
                further.append((requests[place.module], target))
        planned = plan_with(further)
    asked_for = {job.place for job in first.jobs}
    return planned, [job for job in planned.jobs if job.reason_to_build and job.place not in asked_for]


def _breaches_after(installed: Installed, planned: Plan, mends: bool) -> list[Breach]:
    """Return what the plan would break, of the software that it does not build."""
    coming: dict[Place, Node | None] = {}
    for job in (job for job in planned.jobs if job.reason_to_build or job.replaces):
        coming |= {twin.place: None for twin in installed.twins_that_hide(job.place)}
        coming[job.place] = _Coming(job.place, job.key, {}, job.stands_in_for)
    graph: Graph[Any] = installed
    building = {job.place for job in planned.jobs if job.reason_to_build}
    after = AfterChanges(graph, coming)
    breaches = after.new_breaches()
    if mends:
        modules = with_all_above({job.recipe.module for job in planned.jobs}, installed)
        left = (each for each in installed if each.place not in coming)
        breaches += [breach for each in left for breach in after.breaches_of(each, modules) if breach.found]
    return [breach for breach in breaches if breach.dependant not in building]


def with_all_above(modules: set[str], installed: Iterable[Installation]) -> set[str]:
    """Add the modules that are built on these, directly or not. An earlier build may have got as far as any of them."""
    needs = [(each.module, each.dependencies.keys()) for each in installed]
    while above := {module for module, needed in needs if not needed.isdisjoint(modules)} - modules:
        modules = modules | above
    return modules


def requests_of_installed(stack: Stack) -> dict[str, Request]:
    """Map each installed module to its recipe; as an easystack lists that, if one does, since its options count."""
    listed = {
        Path(each.easyconfig).name: each for name in reversed(default_easystacks()) for each in requests_for(name)
    }
    return {module: listed.get(each.easyconfig, each) for module, each in installed_requests(stack).items()}


def _lacks_options(installation: Installation | None, request: Request) -> bool:
    record = installation and installation.record
    return bool(record and record.options and not keys.option_digests(request.plain_options))
