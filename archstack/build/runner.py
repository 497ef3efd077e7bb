"""Hand jobs to a scheduler and judge each by what it left behind."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from archstack.build import bug_report, failed, worker
from archstack.build.instructions import EXIT_STATUS_FILE, FAILURE_FILE, BuildInstructions
from archstack.build.plan import Job
from archstack.eb.failure import NOTE_PREFIX, RESUME_VARIABLE, Failure, relevant_lines
from archstack.errors import ArchstackError
from archstack.model.trees import TreeKind
from archstack.plumbing.files import remove_tree
from archstack.schedulers import OUTPUT_FILE, Handle, Scheduler, State, Status, Task, watch
from archstack.stack import keys
from archstack.stack.layout import Stack
from archstack.stack.records import (
    KEEP_VARIABLE,
    LASTING_KEY_VARIABLE,
    OPTIONS_VARIABLE,
    STANDS_IN_VARIABLE,
    Record,
    key_of,
)

_FULL_BELOW_BYTES = 2**18


@dataclass(frozen=True)
class Outcome:
    job: Job
    record: Record | None = None  # set if it was built
    failure: Failure | None = None
    blocked_by: Job | None = None
    notes: tuple[str, ...] = ()

    @property
    def result(self) -> str:
        if self.record:
            if self.job.is_retest:
                return "checked"
            return "built"
        if self.failure:
            return "failed"
        return "skipped"


class Progress(Protocol):
    def update(self, job: Job, activity: str, is_running: bool) -> None: ...

    def finish(self, outcome: Outcome) -> None: ...


class Runner:
    def __init__(self, stack: Stack, scheduler: Scheduler, progress: Progress, eb_options: Sequence[str] = ()) -> None:
        self._stack = stack
        self._scheduler = scheduler
        self._progress = progress
        self._eb_options = eb_options
        self._live: dict[Job, Handle] = {}
        self._job_of: dict[Handle, Job] = {}
        self._outcomes: dict[Job, Outcome] = {}

    def run(self, jobs: list[Job]) -> list[Outcome]:
        """Build the jobs, and return their outcomes.

        Each job must come after its dependencies. A failure stops only the jobs that depend on it.
        """
        try:
            for job in jobs:
                self._submit(job)
            self._job_of = {handle: job for job, handle in self._live.items()}
            for handle, status in watch(self._scheduler, self._live.values(), self._can_be_judged):
                self._take(self._job_of[handle], status)
        finally:
            if not self._scheduler.outlives_command:
                self._scheduler.cancel(self._live.values())
                for handle in self._live.values():
                    remove_tree(handle.directory)
        return [self._outcomes[job] for job in jobs]

    def _submit(self, job: Job) -> None:
        if culprit := self._failed_dependency(job):
            self._finish(Outcome(job, blocked_by=culprit))
            return
        identity = hashlib.sha256(f"{job.tree.path} {job.key}".encode()).hexdigest()[:16]
        name = f"archstack-{job.recipe.software}-{identity}"
        if earlier := self._scheduler.find(name):
            self._live[job] = earlier
            return
        self._stack.jobs.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{job.recipe.software}-", dir=self._stack.jobs))
        # A recipe that an option such as from-commit downloads is gone by now, and is downloaded again.
        easyconfig = job.recipe.path if Path(job.recipe.path).exists() else Path(job.recipe.path).name
        arguments = [*job.options, *self._eb_options, easyconfig]
        variables = {OPTIONS_VARIABLE: json.dumps(keys.option_digests(job.options))}
        if job.keeps_installed and not job.is_retest:
            variables[KEEP_VARIABLE] = "1"
        if job.is_retest:
            arguments.insert(0, "--sanity-check-only")
        elif job.lasting_key:
            variables[LASTING_KEY_VARIABLE] = json.dumps({key_of(job.wanted.inputs): job.key})
            if not job.replaces:
                variables[STANDS_IN_VARIABLE] = json.dumps({key_of(job.wanted.inputs): job.stands_in_for})
        if job.resumes:
            variables[RESUME_VARIABLE] = "1"
        order = BuildInstructions(
            root=str(self._stack.root),
            version=self._stack.version,
            target=job.target.path,
            subdir=job.tree.subdir,
            module=job.recipe.module,
            wanted=job.wanted,
            dependencies=job.recipe.dependencies,
            external_modules=job.recipe.external_modules,
            arguments=arguments,
            forced=job.forced or job.is_retest,
            directory=str(Path.cwd()),
            variables=variables,
            used=job.replacing.uses.get(job.place, {}),
        )
        order.save(folder)
        target = None
        if job.recipe.support.kind != TreeKind.COMMON:
            target = job.target
        after = [self._live[dependency] for dependency in job.dependencies if dependency in self._live]
        try:
            self._live[job] = self._scheduler.submit(Task(name, worker.COMMAND, folder, target), after)
        except ArchstackError as error:
            remove_tree(folder)
            self._finish(Outcome(job, failure=Failure("submit", str(error), [], "")))

    def _take(self, job: Job, status: Status) -> None:
        handle = self._live[job]
        if culprit := self._failed_dependency(job):
            self._scheduler.cancel([handle])
            remove_tree(handle.directory)
            self._finish(Outcome(job, blocked_by=culprit))
        elif status.state == State.RUNNING:
            self._progress.update(job, _current_step(handle.directory), is_running=True)
        elif status.state == State.WAITING:
            self._progress.update(job, status.detail, is_running=False)
        # A scheduler may drop a job for a dependency whose own end it has not yet reported.
        elif not any(dependency in self._live for dependency in job.dependencies):
            notes = _notes(handle.directory)
            self._finish(replace(_judge(job, handle.directory, status), notes=notes))

    def _can_be_judged(self, handle: Handle, status: Status) -> bool:
        has_results = (handle.directory / EXIT_STATUS_FILE).exists() or not handle.directory.exists()
        return has_results or bool(self._failed_dependency(self._job_of[handle]))

    def _failed_dependency(self, job: Job) -> Job | None:
        for dependency in job.dependencies:
            outcome = self._outcomes.get(dependency)
            if outcome and not outcome.record:
                return outcome.blocked_by or dependency
        return None

    def _finish(self, outcome: Outcome) -> None:
        outcome = remembered(self._stack, outcome)
        self._live.pop(outcome.job, None)
        self._outcomes[outcome.job] = outcome
        self._progress.finish(outcome)


def remembered(stack: Stack, outcome: Outcome) -> Outcome:
    """Keep a failure for `status` and in a report, or drop those of an earlier one. Return it with that report."""
    job = outcome.job
    if outcome.failure:
        failure = bug_report.without_secrets(job, outcome.failure)
        failed.remember(stack, job.tree, job.recipe.module, job.key, failure, job.recipe.path)
        return replace(outcome, failure=bug_report.with_report(stack, job, failure))
    if outcome.record:
        failed.forget(stack, job.tree, job.recipe.module)
        bug_report.remove_report(stack, job)
    return outcome


def _judge(job: Job, folder: Path, status: Status) -> Outcome:
    exit_status = _read(folder / EXIT_STATUS_FILE)
    record = Record.load(job.tree, job.recipe.module)
    # Another command that was waiting for the same Slurm job may have removed its folder already.
    if record and (exit_status == "0" or (not folder.exists() and record.key == job.key)):
        remove_tree(folder)
        return Outcome(job, record=record.standing(job.tree).record)
    # Then the job could write neither its log nor its reason.
    if folder.exists() and shutil.disk_usage(folder).free < _FULL_BELOW_BYTES:
        message = "The disk of the stack is full. Free some space, and run this again."
        return Outcome(job, failure=Failure(_current_step(folder), message, [], ""))
    if (folder / FAILURE_FILE).exists():
        return Outcome(job, failure=Failure.load(folder / FAILURE_FILE))
    if exit_status == "0":
        message = "EasyBuild ended without installing the module. Check the options that it was given."
    elif exit_status:
        message = f"EasyBuild exited with status {exit_status}."
    else:
        message = f"The job ended before its work did ({status.detail}). Run the same command again to carry on."
    output = folder / OUTPUT_FILE
    lines = []
    if exit_status:
        lines = relevant_lines(_read(output))
    return Outcome(job, failure=Failure(_current_step(folder), message, lines, str(output)))


def _current_step(folder: Path) -> str:
    """For display only: the last step that EasyBuild announced."""
    lines = reversed(_read(folder / OUTPUT_FILE).splitlines())
    steps = (line[3:-3] for line in lines if line.startswith("== ") and line.endswith("..."))
    # An extension's own steps are indented, and do not name it.
    return next((step for step in steps if not step.startswith(("building and installing", "\t"))), "starting")


def _notes(folder: Path) -> tuple[str, ...]:
    lines = _read(folder / OUTPUT_FILE).splitlines()
    return tuple(line.removeprefix("== ") for line in lines if line.startswith(f"== {NOTE_PREFIX}"))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""
