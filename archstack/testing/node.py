"""What a node lacks for a case."""

import json
import os
import sys
from pathlib import Path

from archstack.model.trees import family_of_tree, has_accelerator, without_accelerator
from archstack.schedulers.allocation import ask_each_node
from archstack.stack.layout import Stack, Tree
from archstack.stack.selection import Selection, inspect_host, select
from archstack.testing.cases import Case, generic_tree, target_of
from archstack.testing.catalogue import needs_of
from archstack.testing.commands import overrides

# With one of these, the selector describes another machine than this one.
STAND_IN_VARIABLES = ("ARCHSTACK_PROC_CPUINFO", "ARCHSTACK_MACHINE_TYPE", "ARCHSTACK_KFD_TOPOLOGY")


def stand_in_variable() -> str | None:
    return next(filter(os.environ.get, STAND_IN_VARIABLES), None)


def nodes_of_job(stack: Stack, subdir: str) -> dict[str, Selection]:
    """Return the hardware of each node of this Slurm job, by its name."""
    answers = ask_each_node(__name__, str(stack.root), subdir)
    return {name: Selection(json.loads(answer)) for name, answer in answers.items()}


def missing_hardware(host: Selection, subdir: str, with_gpu: bool) -> str | None:
    target = target_of(subdir)
    if target is None:
        family = family_of_tree(subdir)
        if host.runnable[0].family == family:
            return None
        return f"the node is not {family}"
    if target.cpu not in host.runnable:
        return f"the node's CPU cannot run {target.cpu.path}"
    if with_gpu and target.accelerator and target.accelerator not in host.runnable_accelerators:
        return f"the node has no GPU that runs {target.accelerator.name}"
    return None


def reason_to_skip(stack: Stack, host: Selection, case: Case) -> str | None:
    if reason := missing_hardware(host, case.tree, case.check.needs_gpu):
        return reason
    installation = Tree(stack.prefix, case.tree).installation(case.module)
    for need in needs_of(case.module):
        base = installation
        if need.path.startswith("/"):
            base = Path("/")
        if not any(path.exists() for path in base.glob(need.path.lstrip("/"))):
            return need.otherwise
    generic = generic_tree(stack, case.tree)
    if case.check.against_generic and not generic.module_file(case.module).exists():
        return f"it is not installed in {generic.subdir}"
    return _hidden_by_a_better_tree(stack, case.tree)


def _hidden_by_a_better_tree(stack: Stack, subdir: str) -> str | None:
    """An override can name only an installed CPU tree, and a GPU tree may lie under one that is not."""
    cpu = without_accelerator(subdir)
    if not has_accelerator(subdir) or Tree(stack.prefix, cpu).is_installed:
        return None
    chosen = select(stack, overrides(stack, subdir)).variable("ACCEL_SOFTWARE_SUBDIR")
    if chosen and chosen != cpu:
        return f"init gives this node the GPU tree under {chosen}"
    return None


if __name__ == "__main__":
    print(json.dumps(inspect_host(Stack(Path(sys.argv[1])), with_gpus=has_accelerator(sys.argv[2])).records))
