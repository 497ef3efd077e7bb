"""Run tasks as Slurm jobs. The nodes must see the root and this Python at the same paths."""

import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from archstack.errors import ArchstackError, InputError
from archstack.schedulers import OUTPUT_FILE, Handle, NotNow, Scheduler, State, Status, Task
from archstack.schedulers.site_file import SiteFile

# Every other word, such as COMPLETING or REQUEUED, and any that a later Slurm adds, means that the job may go on.
RAN_TO_ITS_END = {"COMPLETED", "FAILED"}
CUT_SHORT = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
QUEUED = {"PENDING", "REQUEUED", "REQUEUE_HOLD", "CONFIGURING"}

SECONDS_FOR_COMMAND = 120
# Each pause between two polls is this much longer than the last, so it is about a twentieth of the time waited.
GROWTH_OF_PAUSE, LONGEST_PAUSE = 1.05, 30.0
# What sbatch says at a limit of an association, an account or a QOS, and when it gives up on a full queue.
_LIMIT = re.compile(r"\w*(?:MaxSubmitJob|GrpSubmitJobs)\w*|job queue full")
# What it says at the controller's MaxJobCount, and whenever else it would go on trying for two minutes.
_RETRYING = re.compile(rb"[^:\n]*(?=, (?:sleeping and )?retrying)")


class _NoAnswer(ArchstackError):
    """A command was stopped, so it may or may not have taken effect."""


class _Retrying(_NoAnswer):
    """It was stopped because Slurm had put it off."""


class _Row(NamedTuple):
    id: str  # as `sbatch --parsable` prints it: the number, and for a named cluster a semicolon and its name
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
        # The empty name is the default cluster's. Under "all", sbatch's answers tell which ones are in use.
        self._clusters = {"", *site.clusters, *os.environ.get("SBATCH_CLUSTERS", "").split(",")} - {"all"}
        self._rows = self._ask_queue()

    def find(self, name: str) -> Handle | None:
        live = (row for row in self._rows.values() if row.name == name and row.state not in RAN_TO_ITS_END | CUT_SHORT)
        return next((Handle(row.id, Path(row.directory)) for row in live if row.state != "COMPLETING"), None)

    def submit(self, task: Task, after: Collection[Handle] = ()) -> Handle:
        """Submit the task. NotNow is raised at a limit on submitted jobs, and if it cannot wait for `after`."""
        if after and self._clusters != {""}:
            raise NotNow("a job cannot wait for one that may be on another cluster")
        command = ["sbatch", *self._site.sbatch_arguments(task.target), "--parsable", "--export=ALL"]
        command.append(f"--nodes={task.nodes}")
        if task.nodes > 1:
            command.append(f"--ntasks={task.nodes}")
        # The output is named from the working directory, since Slurm would expand any % in a whole path.
        command += [f"--job-name={task.name}", f"--chdir={task.directory}", f"--output={OUTPUT_FILE}"]
        if after:
            ids = ":".join(handle.id for handle in after)
            command += [f"--dependency=afterok:{ids}", "--kill-on-invalid-dep=yes"]
        try:
            answer = _run([*command, f"--wrap=exec {shlex.join(task.command)}"])
        except _NoAnswer as error:
            self._rows = self._ask_queue()
            if submitted := self.find(task.name):
                return submitted
            if isinstance(error, _Retrying):
                raise NotNow(f"Slurm takes no more jobs for now ({error})") from error
            raise
        except ArchstackError as error:
            if limit := _LIMIT.search(str(error)):
                raise NotNow(f"Slurm takes no more jobs for now ({limit[0]})") from error
            raise
        # Sites' submission filters print lines of their own.
        job_id = answer.strip().rpartition("\n")[2]
        if not re.fullmatch(r"\d+(;\S+)?", job_id):
            raise ArchstackError(f"sbatch printed {answer.strip()!r} in place of a job's number.")
        self._clusters.add(_cluster_of(job_id))
        return Handle(job_id, task.directory)

    def poll(self, handles: Collection[Handle]) -> dict[Handle, Status]:
        self.poll_seconds = min(self.poll_seconds * GROWTH_OF_PAUSE, LONGEST_PAUSE)
        self._clusters.update(_cluster_of(handle.id) for handle in handles)
        try:
            self._rows = self._ask_queue()
        except ArchstackError as error:
            if time.monotonic() - self._last_answer > self.seconds_of_outage:
                raise ArchstackError(f"{error} The jobs go on; run the same command again to pick them up.") from error
            return dict.fromkeys(handles, Status(State.WAITING, "Slurm does not answer"))
        return {handle: self._status(handle.id) for handle in handles}

    def cancel(self, handles: Collection[Handle]) -> None:
        for cluster in {_cluster_of(handle.id) for handle in handles}:
            numbers = (_number_of(handle.id) for handle in handles if _cluster_of(handle.id) == cluster)
            # It complains of jobs that have already ended, which is as good.
            subprocess.run(["scancel", *_option_for(cluster), *numbers], capture_output=True)

    def _ask_queue(self) -> dict[str, _Row]:
        """Return all of the user's jobs. With --jobs, squeue fails if it has forgotten the one that is asked for."""
        command = ["squeue", "--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--format=%i|%T|%j|%Z|%r"]
        rows = {}
        for cluster in sorted(self._clusters):
            for line in _run([*command, *_option_for(cluster)]).splitlines():
                if len(fields := line.split("|", 4)) == 5:
                    job_id = f"{fields[0]};{cluster}" if cluster else fields[0]
                    rows[job_id] = _Row(job_id, *fields[1:])
        self._last_answer = time.monotonic()
        return rows

    def _status(self, job_id: str) -> Status:
        job = f"Slurm job {job_id.replace(';', ' on ')}"
        row = self._rows.get(job_id)
        state = row.state if row else _accounted_state(job_id)
        if state is None:
            return Status(State.ENDED, f"Slurm has forgotten job {job_id.replace(';', ' on ')}")
        if state in RAN_TO_ITS_END | CUT_SHORT:
            return Status(State.ENDED, f"{job}: {state}", state in CUT_SHORT, has_failed=state != "COMPLETED")
        if not row:
            return Status(State.WAITING, f"{job} ({state} in sacct, but unknown to squeue)")
        if state in QUEUED:
            return Status(State.WAITING, job if row.reason == "None" else f"{job} ({row.reason})")
        return Status(State.RUNNING)


def _number_of(job_id: str) -> str:
    return job_id.partition(";")[0]


def _cluster_of(job_id: str) -> str:
    """Return the job's cluster. The one that commands go to by default has no name here."""
    return job_id.partition(";")[2]


def _option_for(cluster: str) -> list[str]:
    if not cluster:
        return []
    return [f"--clusters={cluster}"]


def _accounted_state(job_id: str) -> str | None:
    """Return the job's state in the accounts, which may be off, or lag."""
    command = ["sacct", "--noheader", "--parsable2", "--allocations", "--format=State"]
    try:
        answer = _run([*command, f"--jobs={_number_of(job_id)}", *_option_for(_cluster_of(job_id))])
    except ArchstackError:
        return None
    # It may read "CANCELLED by 1000".
    return next(iter(answer.split()), None)


def _run(command: list[str]) -> str:
    # A user's defaults for squeue would filter out jobs, or change the columns.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        raise ArchstackError(f"{command[0]} did not start ({error.strerror}).") from error
    with process:
        try:
            answer, errors = (each.decode(errors="replace") for each in _output_of(process, command[0]))
        finally:
            process.kill()
    if process.returncode != 0:
        raise ArchstackError(f"{command[0]} failed: {'; '.join(errors.strip().splitlines()).rstrip('.')}.")
    return answer


def _output_of(process: subprocess.Popen[bytes], name: str) -> tuple[bytes, bytes]:
    """Wait for the command, but not while it sleeps between tries, since other jobs must be watched meanwhile."""
    deadline = time.monotonic() + SECONDS_FOR_COMMAND
    while time.monotonic() < deadline:
        try:
            return process.communicate(timeout=0.2)
        except subprocess.TimeoutExpired as so_far:
            if reason := _RETRYING.search(so_far.stderr or b""):
                raise _Retrying(reason[0].decode(errors="replace").strip()) from None
    raise _NoAnswer(f"{name} did not answer in {SECONDS_FOR_COMMAND} s.")
