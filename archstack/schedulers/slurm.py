"""Run tasks as Slurm jobs. The nodes must see the root and this Python at the same paths."""

import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from archstack.errors import ArchstackError, InputError
from archstack.schedulers import OUTPUT_FILE, Handle, Scheduler, State, Status, Task
from archstack.schedulers.site_file import SiteFile

# Every other word, such as COMPLETING or REQUEUED, and any that a later Slurm adds, means that the job may go on.
RAN_TO_ITS_END = {"COMPLETED", "FAILED"}
CUT_SHORT = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
QUEUED = {"PENDING", "REQUEUED", "REQUEUE_HOLD", "CONFIGURING"}

SECONDS_FOR_COMMAND = 120


class _Row(NamedTuple):
    id: str
    state: str
    name: str
    directory: str
    reason: str


class SlurmScheduler(Scheduler):
    poll_seconds = 2.0
    outlives_command = True
    # A file that a node wrote can take this long to appear on a network file system.
    seconds_for_results = 60.0
    # How long squeue may fail, as it does while the controller restarts, before the command gives up.
    seconds_of_outage = 600.0

    def __init__(self, site: SiteFile) -> None:
        if missing := [command for command in ("sbatch", "squeue", "scancel") if not shutil.which(command)]:
            raise InputError(f"Found no {missing[0]}. Run this on a cluster's login node, or use --scheduler local.")
        self._site = site
        self._last_answer = time.monotonic()
        self._rows = self._ask_queue()

    def find(self, name: str) -> Handle | None:
        live = (row for row in self._rows.values() if row.name == name and row.state not in RAN_TO_ITS_END | CUT_SHORT)
        return next((Handle(row.id, Path(row.directory)) for row in live if row.state != "COMPLETING"), None)

    def submit(self, task: Task, after: Collection[Handle] = ()) -> Handle:
        command = ["sbatch", *self._site.sbatch_arguments(task.target), "--parsable", "--export=ALL", "--nodes=1"]
        # The output is named from the working directory, since Slurm would expand any % in a whole path.
        command += [f"--job-name={task.name}", f"--chdir={task.directory}", f"--output={OUTPUT_FILE}"]
        if after:
            ids = ":".join(handle.id for handle in after)
            command += [f"--dependency=afterok:{ids}", "--kill-on-invalid-dep=yes"]
        answer = _run([*command, f"--wrap=exec {shlex.join(task.command)}"])
        # Sites' submission filters print lines of their own, and a federation appends ";cluster".
        job_id = answer.strip().rpartition("\n")[2].partition(";")[0]
        if not job_id.isdigit():
            raise ArchstackError(f"sbatch printed {answer.strip()!r} in place of a job's number.")
        return Handle(job_id, task.directory)

    def poll(self, handles: Collection[Handle]) -> dict[Handle, Status]:
        try:
            self._rows = self._ask_queue()
        except ArchstackError as error:
            if time.monotonic() - self._last_answer > self.seconds_of_outage:
                raise ArchstackError(f"{error} The jobs go on; run the same command again to pick them up.") from error
            return dict.fromkeys(handles, Status(State.WAITING, "Slurm does not answer"))
        return {handle: self._status(handle.id) for handle in handles}

    def cancel(self, handles: Collection[Handle]) -> None:
        # It complains of jobs that have already ended, which is as good.
        if handles:
            subprocess.run(["scancel", *(handle.id for handle in handles)], capture_output=True)

    def _ask_queue(self) -> dict[str, _Row]:
        """All of the user's jobs: with --jobs, squeue fails if it has forgotten the one that is asked for."""
        command = ["squeue", "--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--format=%i|%T|%j|%Z|%r"]
        rows = (_Row(*fields) for line in _run(command).splitlines() if len(fields := line.split("|", 4)) == 5)
        self._last_answer = time.monotonic()
        return {row.id: row for row in rows}

    def _status(self, job_id: str) -> Status:
        if job_id not in self._rows:
            state = _accounted_state(job_id)
            detail = f"Slurm job {job_id}: {state}" if state else f"Slurm has forgotten job {job_id}"
            return Status(State.ENDED, detail, was_cut_short=state in CUT_SHORT)
        row = self._rows[job_id]
        if row.state in RAN_TO_ITS_END | CUT_SHORT:
            return Status(State.ENDED, f"Slurm job {job_id}: {row.state}", was_cut_short=row.state in CUT_SHORT)
        if row.state in QUEUED:
            return Status(State.WAITING, f"Slurm job {job_id}" + ("" if row.reason == "None" else f" ({row.reason})"))
        return Status(State.RUNNING)


def _accounted_state(job_id: str) -> str | None:
    """Accounting may be off, or lag."""
    try:
        answer = _run(["sacct", "--noheader", "--parsable2", "--allocations", f"--jobs={job_id}", "--format=State"])
    except ArchstackError:
        return None
    # It may read "CANCELLED by 1000".
    return next(iter(answer.split()), None)


def _run(command: list[str]) -> str:
    # A user's defaults for squeue would filter out jobs, or change the columns.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=SECONDS_FOR_COMMAND)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ArchstackError(f"{command[0]} did not answer ({type(error).__name__}).") from error
    if result.returncode != 0:
        raise ArchstackError(f"{command[0]} failed: {'; '.join(result.stderr.strip().splitlines()).rstrip('.')}.")
    return result.stdout
