"""Give each tree's cases to a scheduler as one task, and gather the results."""

import sys
from collections.abc import Callable, Generator
from pathlib import Path

from archstack.errors import ArchstackError
from archstack.schedulers import OUTPUT_FILE, Handle, Scheduler, State, Task
from archstack.schedulers.waiting import watch
from archstack.testing.cases import TreeChecks, target_of
from archstack.testing.results import RESULTS_FILE, Result, TreeResults, Verdict, end_of

WORKER = [sys.executable, "-P", "-m", "archstack.testing.worker"]


def run(
    orders: list[TreeChecks], scheduler: Scheduler, work: Path, say: Callable[[str], None]
) -> Generator[TreeResults, None, None]:
    """Yield each tree's results as they come. Closing the generator cancels what has not ended."""
    pending: dict[Handle, TreeChecks] = {}
    said: set[str] = set()
    try:
        for order in orders:
            name = order.tree.replace("/", "-")
            order.write(work / name)
            try:
                task = Task(f"archstack-test-{name}", WORKER, work / name, target_of(order.tree), order.nodes)
                pending[scheduler.submit(task)] = order
            except ArchstackError as error:
                yield _not_run(order, str(error))
        for handle, status in watch(scheduler, pending, lambda handle, _: _has_results(handle)):
            if status.state != State.ENDED:
                activity = "checking" if status.state == State.RUNNING else status.detail
                if activity and (line := f"{pending[handle].tree}: {activity}") not in said:
                    said.add(line)
                    say(line)
            elif _has_results(handle):
                yield TreeResults.read(handle.directory, pending.pop(handle).cases)
            else:
                output = end_of(handle.directory / OUTPUT_FILE)
                yield _not_run(pending.pop(handle), f"its job left no results ({status.detail})", output)
    finally:
        scheduler.cancel(list(pending))


def _not_run(order: TreeChecks, reason: str, output: str = "") -> TreeResults:
    return TreeResults([Result(case, Verdict.ERROR, reason, output=output) for case in order.cases])


def _has_results(handle: Handle) -> bool:
    return (handle.directory / RESULTS_FILE).exists()
