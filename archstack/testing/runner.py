"""Give each tree's cases to a scheduler as one task, and gather the results."""

import sys
import time
from collections.abc import Callable, Generator
from pathlib import Path

from archstack.errors import ArchstackError
from archstack.schedulers import OUTPUT_FILE, Handle, Scheduler, State, Task
from archstack.testing.cases import Order, target_of
from archstack.testing.results import RESULTS_FILE, Result, TreeResults, Verdict, end_of

WORKER = [sys.executable, "-P", "-m", "archstack.testing.worker"]


def run(
    orders: list[Order], scheduler: Scheduler, work: Path, say: Callable[[str], None]
) -> Generator[TreeResults, None, None]:
    """Yield each tree's results as they come. Closing the generator cancels what has not ended."""
    pending: dict[Handle, Order] = {}
    ended_at: dict[Handle, float] = {}
    said: set[str] = set()
    try:
        for order in orders:
            name = order.tree.replace("/", "-")
            order.write(work / name)
            try:
                task = Task(f"archstack-test-{name}", WORKER, work / name, target_of(order.tree))
                pending[scheduler.submit(task)] = order
            except ArchstackError as error:
                yield _not_run(order, str(error))
        while pending:
            time.sleep(scheduler.poll_seconds)
            for handle, status in scheduler.poll(list(pending)).items():
                if status.state != State.ENDED:
                    activity = "checking" if status.state == State.RUNNING else status.detail
                    if activity and (line := f"{pending[handle].tree}: {activity}") not in said:
                        said.add(line)
                        say(line)
                elif (handle.directory / RESULTS_FILE).exists():
                    yield TreeResults.read(handle.directory, pending.pop(handle).cases)
                else:
                    waited = time.monotonic() - ended_at.setdefault(handle, time.monotonic())
                    if status.was_cut_short or waited >= scheduler.seconds_for_results:
                        output = end_of(handle.directory / OUTPUT_FILE)
                        yield _not_run(pending.pop(handle), f"its job left no results ({status.detail})", output)
    finally:
        scheduler.cancel(list(pending))


def _not_run(order: Order, reason: str, output: str = "") -> TreeResults:
    return TreeResults([Result(case, Verdict.ERROR, reason, output=output) for case in order.cases])
