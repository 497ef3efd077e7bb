"""Run tasks on this machine so that they outlive the bot, and a restarted bot finds them."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Collection
from pathlib import Path

from archstack.plumbing.locks import Busy, is_held, start_holding
from archstack.schedulers import OUTPUT_FILE, Handle, Scheduler, State, Status, Task

# A task has this file locked from before it starts to its end, so the number in it is its own for that long.
_PID_FILE = "pid"


class DetachedScheduler(Scheduler):
    poll_seconds = 0.5
    outlives_command = True

    def __init__(self) -> None:
        self._children: list[subprocess.Popen[bytes]] = []

    def submit(self, task: Task, after: Collection[Handle] = ()) -> Handle:
        """Start the task. A task that is running in that folder is taken for this one."""
        if after:
            raise ValueError("A detached task cannot wait for another.")
        with (task.directory / OUTPUT_FILE).open("ab") as output, contextlib.suppress(Busy):
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            lock = (task.directory / _PID_FILE).absolute()
            self._children.append(
                start_holding(lock, task.command, cwd=task.directory, start_new_session=True, **streams)
            )
        return Handle("local", task.directory)

    def poll(self, handles: Collection[Handle]) -> dict[Handle, Status]:
        self._children = [child for child in self._children if child.poll() is None]
        ended = Status(State.ENDED, "its process is gone")
        return {handle: ended if _running(handle.directory) is None else Status(State.RUNNING) for handle in handles}

    def cancel(self, handles: Collection[Handle]) -> None:
        for pid in filter(None, (_running(handle.directory) for handle in handles)):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGTERM)


def _running(folder: Path) -> str | None:
    """Return the process id of the folder's task, which is empty in its first moment; None if none is running."""
    if (folder / _PID_FILE).exists() and is_held(folder / _PID_FILE):
        return (folder / _PID_FILE).read_text()
    return None
