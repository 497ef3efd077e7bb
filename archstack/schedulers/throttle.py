"""Hold back the tasks that a scheduler cannot take yet, and submit them as the others end."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from archstack.errors import ArchstackError
from archstack.schedulers import Handle, NotNow, Scheduler, State, Status, Task


@dataclass
class _Held:
    task: Task
    after: Collection[Handle]
    reason: str


class HoldingScheduler(Scheduler):
    """A held task lives only in this process. The same command, run again, submits it afresh."""

    def __init__(self, inner: Scheduler) -> None:
        self._inner = inner
        self.poll_seconds, self.seconds_for_results = inner.poll_seconds, inner.seconds_for_results
        self.outlives_command = inner.outlives_command
        self._held: dict[Handle, _Held] = {}
        self._submitted: dict[Handle, Handle] = {}  # the inner scheduler's handle of each task that was held
        self._ended: dict[Handle, Status] = {}
        self._count = 0
        self._refusal = ""  # why the queue is full, until the next poll

    def find(self, name: str) -> Handle | None:
        return self._inner.find(name)

    def submit(self, task: Task, after: Collection[Handle] = ()) -> Handle:
        try:
            return self._submit_now(task, after)
        except NotNow as error:
            self._count += 1
            handle = Handle(f"held-{self._count}", task.directory)
            self._held[handle] = _Held(task, tuple(after), str(error))
            return handle

    def poll(self, handles: Collection[Handle]) -> dict[Handle, Status]:
        live = {each: self._submitted.get(each, each) for each in handles if self._is_with_inner(each)}
        answers = self._inner.poll(list(live.values()))
        self.poll_seconds = self._inner.poll_seconds
        statuses = {handle: answers[inner] for handle, inner in live.items()}
        self._ended |= {handle: status for handle, status in statuses.items() if status.state == State.ENDED}
        self._release()
        return {handle: self._status(handle, statuses.get(handle)) for handle in handles}

    def cancel(self, handles: Collection[Handle]) -> None:
        self._inner.cancel([self._submitted.get(each, each) for each in handles if self._is_with_inner(each)])
        for handle in handles:
            self._held.pop(handle, None)
            self._ended.setdefault(handle, Status(State.ENDED, "CANCELLED", was_cut_short=True, has_failed=True))

    def _is_with_inner(self, handle: Handle) -> bool:
        return handle not in self._held and handle not in self._ended

    def _submit_now(self, task: Task, after: Collection[Handle]) -> Handle:
        # Slurm soon forgets a job that has ended, and refuses to let another wait for it.
        unfinished = [self._submitted.get(each, each) for each in after if each not in self._ended]
        lacks_a_result = any(self._ended[each].has_failed for each in after if each in self._ended)
        # Once places are scarce, none is given to a task that could only wait in it.
        if lacks_a_result or (unfinished and self._held):
            raise NotNow("held until what it needs is built")
        if self._refusal:
            raise NotNow(self._refusal)
        try:
            return self._inner.submit(task, unfinished)
        except NotNow as error:
            # A task that waits for nothing can only have met a full queue, which would refuse the next one too.
            if not unfinished:
                self._refusal = str(error)
            raise

    def _release(self) -> None:
        """Submit the held tasks that can start now, in their order."""
        self._refusal = ""
        for handle, held in list(self._held.items()):
            try:
                self._submitted[handle] = self._submit_now(held.task, held.after)
            except NotNow as error:
                held.reason = str(error)
                continue
            except ArchstackError as error:
                self._ended[handle] = Status(State.ENDED, str(error), was_cut_short=True, has_failed=True)
            del self._held[handle]

    def _status(self, handle: Handle, polled: Status | None) -> Status:
        if handle in self._held:
            return Status(State.WAITING, self._held[handle].reason)
        if handle in self._ended:
            return self._ended[handle]
        status = polled or Status(State.WAITING)
        if handle in self._submitted and not status.detail:
            return replace(status, detail=f"job {self._submitted[handle].id}")
        return status
