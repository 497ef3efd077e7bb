"""Run commands here or on a cluster, behind one interface."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from archstack.errors import ArchstackError
from archstack.model.targets import Target

OUTPUT_FILE = "output.txt"


class NotNow(ArchstackError):
    """A task cannot be submitted until other tasks have ended."""


class State(Enum):
    WAITING = "waiting"
    RUNNING = "running"
    ENDED = "ended"


@dataclass(frozen=True)
class Status:
    """Whether a task is over. A scheduler never says that it succeeded: only the task's own results do."""

    state: State
    detail: str = ""  # how it ended or why it waits, in the scheduler's words
    was_cut_short: bool = False  # known to have been stopped, so that no results are to come
    has_failed: bool = False  # known to have ended badly


@dataclass(frozen=True)
class Task:
    name: str  # the same for the same work, so that a restarted command finds it again
    command: Sequence[str]
    directory: Path  # its working directory, which receives OUTPUT_FILE
    target: Target | None = None  # None: any node will do
    nodes: int = 1  # the command runs on the first of them


@dataclass(frozen=True)
class Handle:
    id: str
    directory: Path


class Scheduler(ABC):
    poll_seconds: float
    # Whether tasks go on when the command that submitted them ends.
    outlives_command: bool
    # How long after a task's end its results may still appear.
    seconds_for_results = 0.0

    @abstractmethod
    def submit(self, task: Task, after: Collection[Handle] = ()) -> Handle:
        """Start the task once those in `after` have exited with status 0."""

    @abstractmethod
    def poll(self, handles: Collection[Handle]) -> dict[Handle, Status]: ...

    @abstractmethod
    def cancel(self, handles: Collection[Handle]) -> None: ...

    def find(self, name: str) -> Handle | None:
        """Return the task of this name that an earlier command submitted, if it has not ended."""
        return None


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
