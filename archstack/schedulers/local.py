"""Run tasks as processes on this machine."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Collection
from dataclasses import dataclass

from archstack.schedulers import OUTPUT_FILE, Handle, Scheduler, State, Status, Task

SECONDS_TO_STOP = 20

# Each task has a process group of its own, so that cancelling reaches its compilers too. The group must not outlive
# a command that is killed outright, so a watcher in it waits for the end of a pipe that only the command holds.
_WITH_WATCHER = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -TERM 0) >/dev/null 2>&1 & exec "$@" 3<&-'


@dataclass
class _Entry:
    task: Task
    after: Collection[Handle]
    process: subprocess.Popen[bytes] | None = None
    exit_status: int | None = None


class LocalScheduler(Scheduler):
    poll_seconds = 0.1
    outlives_command = False

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._entries: dict[Handle, _Entry] = {}

    def submit(self, task: Task, after: Collection[Handle] = ()) -> Handle:
        handle = Handle(str(len(self._entries)), task.directory)
        self._entries[handle] = _Entry(task, after)
        return handle

    def poll(self, handles: Collection[Handle]) -> dict[Handle, Status]:
        unfinished = [entry for entry in self._entries.values() if entry.exit_status is None]
        for entry in unfinished:
            if entry.process and entry.process.poll() is not None:
                _reap(entry, entry.process)
        free = self._slots - sum(1 for entry in unfinished if entry.process and entry.exit_status is None)
        for entry in unfinished:
            if free and not entry.process and all(self._entries[other].exit_status == 0 for other in entry.after):
                entry.process = _start(entry.task)
                free -= 1
        return {handle: _status(self._entries[handle]) for handle in handles}

    def cancel(self, handles: Collection[Handle]) -> None:
        for entry in (self._entries[handle] for handle in handles):
            if entry.process is None:
                entry.exit_status = -signal.SIGTERM
            elif entry.exit_status is None:
                _signal_group(entry.process, signal.SIGTERM)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    entry.process.wait(SECONDS_TO_STOP)
                _reap(entry, entry.process)


def _start(task: Task) -> subprocess.Popen[bytes]:
    with (task.directory / OUTPUT_FILE).open("wb") as output:
        return subprocess.Popen(
            ["/bin/sh", "-c", _WITH_WATCHER, "sh", *task.command],
            cwd=task.directory,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )


def _reap(entry: _Entry, process: subprocess.Popen[bytes]) -> None:
    _signal_group(process, signal.SIGKILL)
    process.communicate()
    entry.exit_status = process.returncode


def _signal_group(process: subprocess.Popen[bytes], number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def _status(entry: _Entry) -> Status:
    if entry.exit_status is None:
        return Status(State.RUNNING if entry.process else State.WAITING)
    if entry.exit_status < 0:
        return Status(State.ENDED, f"killed by signal {-entry.exit_status}")
    return Status(State.ENDED, f"exit status {entry.exit_status}")
