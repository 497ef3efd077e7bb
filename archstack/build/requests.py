"""Turn what a command names into the recipes to plan, and tell the user what was made of it."""

from pathlib import Path

from archstack.build.affected import affected_requests, read_changed
from archstack.build.easystack import Request
from archstack.build.generations import generation_for
from archstack.build.look_up import requests_in
from archstack.build.plan import Plan
from archstack.errors import InputError
from archstack.model.trees import TreeKind
from archstack.plumbing.console import say
from archstack.stack.layout import Stack


def chosen_requests(stack: Stack, names: list[str], affected_by: Path | None) -> list[Request]:
    """Return the recipes that these names stand for. Given a list of changed files, only the affected ones."""
    if affected_by:
        requests = affected_requests(stack, names, read_changed(affected_by, names))
        if not requests:
            say("note: the listed files affect no recipe. Their paths must start at the top of the repository.")
        return requests
    generation = generation_for(stack, names)
    requests = []
    for name in names:
        for request in requests_in(stack, name, generation):
            if request.is_chosen:
                say(f"{name}: took {request.easyconfig} (this stack's generation is {generation})")
            requests.append(request)
    return requests


def report_unsupported(planned: Plan, may_be_empty: bool) -> None:
    targets_by_cause: dict[tuple[str, str], list[str]] = {}
    served = {job.recipe.software for job in planned.requested}
    for item in planned.unsupported:
        # Among several targets, nobody expects GPU software on those that have no GPU.
        if item.recipe.support.gpu_vendor and not item.target.accelerator and item.recipe.software in served:
            continue
        targets_by_cause.setdefault((item.recipe.module, item.reason), []).append(item.target.path)
    lines = [
        f"{module} is not for {', '.join(paths[:3])}{f' and {len(paths) - 3} more' if paths[3:] else ''}: {reason}."
        for (module, reason), paths in targets_by_cause.items()
    ]
    # Tools from the common tree are no answer to a request for a target that none of its software supports.
    is_empty = all(job.recipe.support.kind == TreeKind.COMMON for job in planned.requested)
    if lines and is_empty and not may_be_empty:
        raise InputError("\n".join([*lines, "Choose another target with --target."]))
    if lines:
        say("\n".join(f"note: {line}" for line in lines))
