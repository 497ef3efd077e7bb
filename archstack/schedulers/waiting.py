"""Wait for tasks to end, and for their results to appear."""

import time
from collections.abc import Callable, Collection, Iterator

from archstack.schedulers import Handle, Scheduler, State, Status


class ResultTimer:
    """Allows for a network file system, on which a task's results appear some time after its end."""

    def __init__(self) -> None:
        self._ended_at: dict[Handle, float] = {}

    def has_run_out(self, scheduler: Scheduler, handle: Handle, status: Status) -> bool:
        """Return whether a task that has ended without results will leave none."""
        waited = time.monotonic() - self._ended_at.setdefault(handle, time.monotonic())
        if status.was_cut_short or waited >= scheduler.seconds_for_results:
            del self._ended_at[handle]
            return True
        return False


def watch(
    scheduler: Scheduler, pending: Collection[Handle], can_be_judged: Callable[[Handle, Status], bool]
) -> Iterator[tuple[Handle, Status]]:
    """Yield each pending task's status, round after round, until the caller has taken them all out of `pending`.

    A task's end is held back until it can be judged, or the time for its results has run out.
    """
    timer = ResultTimer()
    while pending:
        for handle, status in scheduler.poll(list(pending)).items():
            has_ended = status.state == State.ENDED
            if not has_ended or can_be_judged(handle, status) or timer.has_run_out(scheduler, handle, status):
                yield handle, status
        if pending:
            time.sleep(scheduler.poll_seconds)
