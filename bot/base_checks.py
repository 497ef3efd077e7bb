"""Hold what a pull request has built against the checks of its base branch.

This is a program, which runs in sandboxes in which nothing of the pull request does. `list` prints a script for each
check. The worker runs each in a sandbox of its own, and `judge` then reads what they have printed.
"""

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from archstack.model.launchers import ON_ONE_NODE, Launch, LauncherName
from archstack.model.trees import has_accelerator
from archstack.stack.layout import Stack, Tree
from archstack.stack.selection import inspect_host
from archstack.testing import commands, node
from archstack.testing.cases import Case, cases_of
from archstack.testing.catalogue import Check


def listed(stack: Stack, installations: list[list[str]]) -> list[dict[str, object]]:
    """Return each check of a value that this node can run, for those modules and their trees."""
    cases: dict[tuple[str, str], Case] = {}
    for module, tree in installations:
        for case in cases_of(stack, Tree(stack.prefix, tree), module):
            if case.check.judges_values:
                cases.setdefault((tree, case.name), case)
    if not cases:
        return []
    host = inspect_host(stack, with_gpus=any(has_accelerator(tree) for tree, _ in cases))
    runnable = [case for case in cases.values() if not node.reason_to_skip(stack, host, case)]
    return [{**asdict(case), "script": _script(stack, case)} for case in runnable]


def _script(stack: Stack, case: Case) -> str:
    launch = shlex.join(Launch(LauncherName.MPIRUN, case.check.ranks or 1, 1).command)
    variables = {**ON_ONE_NODE, "OMP_NUM_THREADS": "1", "launch": launch, "nodes": "1"}
    lines = commands.preparation(stack, case.tree, case.check)
    lines.append(shlex.join(["export", *map("=".join, variables.items())]))
    lines.append(
        f"module load {shlex.quote(case.module)} && {commands.on_node(stack, case.tree, case.module, case.check)}"
    )
    return "\n".join(lines)


def objection(check: Check, folder: Path, output: str) -> str | None:
    """Return what is wrong with the output of a check that ran in that folder, if anything is."""
    from reframe.core.exceptions import SanityError

    from archstack.testing.judging import observations

    try:
        observations(check, folder, output)
    except SanityError as error:
        return str(error)
    return None


if __name__ == "__main__":
    action, request, *places = sys.argv[1:]
    if action == "list":
        print(json.dumps(listed(Stack.locate(), json.loads(Path(request).read_text()))))
    else:
        print(json.dumps(objection(Check(**json.loads(request)), Path(places[0]), places[1])))
