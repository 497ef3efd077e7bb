"""Give each tree's cases to a scheduler as one task, and gather the results."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from archstack.errors import ArchstackError, InputError
from archstack.plumbing.files import remove_tree
from archstack.schedulers import OUTPUT_FILE, Handle, Scheduler, State, Task, watch
from archstack.stack.layout import Stack
from archstack.testing.cases import TreeChecks, target_of
from archstack.testing.results import RESULTS_FILE, Result, TreeResults, Verdict, end_of

WORKER = [sys.executable, "-P", "-m", "archstack.testing.worker"]
# ReFrame splits and expands paths as a shell would, and sbatch expands %.
_UNSAFE = re.compile(r"""[\s'"`$%\\]""")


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
                activity = "checking"
                if status.state != State.RUNNING:
                    activity = status.detail
                if activity and (line := f"{pending[handle].tree}: {activity}") not in said:
                    said.add(line)
                    say(line)
            elif _has_results(handle):
                del pending[handle]
                yield TreeResults.read(handle.directory)
            else:
                output = end_of(handle.directory / OUTPUT_FILE)
                yield _not_run(pending.pop(handle), f"its job left no results ({status.detail})", output)
    finally:
        scheduler.cancel(list(pending))


def _not_run(order: TreeChecks, reason: str, output: str = "") -> TreeResults:
    return TreeResults([Result(case, Verdict.ERROR, reason, output=output) for case in order.cases])


def _has_results(handle: Handle) -> bool:
    return (handle.directory / RESULTS_FILE).exists()


@contextmanager
def workspace(stack: Stack, chosen: Path | None, is_for_other_nodes: bool) -> Iterator[Path]:
    """A new folder. It stays only if the user chose its place."""
    parent = chosen.absolute() if chosen else stack.jobs if is_for_other_nodes else Path(tempfile.gettempdir())
    if unsafe := _UNSAFE.search(str(parent)) or _UNSAFE.search(os.path.realpath(parent)):
        raise InputError(f"Checks cannot run in {str(parent)!r}, which holds {unsafe[0]!r}. Name another with --work.")
    stack.share_new_files()
    try:
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="archstack-test-", dir=parent))
    except OSError as error:
        shared = ""
        if is_for_other_nodes:
            shared = " that the nodes see too"
        raise InputError(f"Cannot write to {parent}: {error.strerror}. Name a folder{shared} with --work.") from error
    try:
        yield folder
    finally:
        # A job that was just cancelled may still be writing.
        with suppress(OSError):
            if not chosen:
                remove_tree(folder)
