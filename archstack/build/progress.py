"""Show builds as they run: one live line on a terminal, and plain lines in a log."""

import shutil
import sys
import time

from archstack.build.plan import Job
from archstack.build.runner import Outcome
from archstack.plumbing.console import say

# In a log, a step gets a line once it has lasted this long, and another each time the second number passes.
SECONDS_BEFORE_LINE = 3
SECONDS_BETWEEN_LINES = 30


class BuildProgress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._finished = 0
        self._started: dict[Job, float] = {}
        self._activity: dict[Job, str] = {}
        self._next_line: dict[Job, float] = {}
        self._is_terminal = sys.stderr.isatty()

    def update(self, job: Job, activity: str, is_running: bool) -> None:
        now = time.monotonic()
        is_new = self._activity.get(job) != activity
        self._activity[job] = activity
        if not is_running:
            if is_new and activity:
                self._print(f"queued {job}: {activity}")
            return
        if job not in self._started:
            self._started[job] = now
            if job.is_retest:
                self._print(f"checking {job} ({job.reason_to_check})")
            else:
                self._print(f"building {job} ({job.reason_to_build})")
            if job.tuning and job.tuning.notice:
                self._print(f"  note: {job.tuning.notice}")
        if is_new or job not in self._next_line:
            self._next_line[job] = now + SECONDS_BEFORE_LINE
        if self._is_terminal:
            line = "; ".join(self._describe(running, now) for running in self._started)
            print(f"\r\x1b[K  {line}"[: shutil.get_terminal_size().columns + 3], end="", file=sys.stderr, flush=True)
        elif now >= self._next_line[job]:
            self._next_line[job] = now + SECONDS_BETWEEN_LINES
            say(f"  {self._describe(job, now)}")

    def finish(self, outcome: Outcome) -> None:
        self._finished += 1
        job, count = outcome.job, f"[{self._finished}/{self._total}]"
        started = self._started.pop(job, None)
        if outcome.record:
            took = ""
            if started:
                took = f" in {time.monotonic() - started:.0f} s"
            note = ""
            if outcome.record.remarks:
                note = f": {outcome.record.remarks}"
            self._print(f"{count} {outcome.result} {job}{took} ({outcome.record.evidence}{note})")
        elif outcome.failure:
            failure = outcome.failure
            lines = [f"{count} FAILED {job}", f"  step: {failure.step}", f"  {failure.message}"]
            lines += [f"  | {line}" for line in failure.lines]
            if failure.log:
                lines.append(f"  log: {failure.log}")
            if failure.report:
                lines.append(f"  for a bug report: {failure.report}")
            if failure.resumable_at:
                lines.append(f"  To carry on from the step {failure.resumable_at}, add --resume to the same command.")
            if job.tree.holds(job.recipe.module):
                lines.append("  The previous installation is still in place.")
            self._print("\n".join(lines))
        else:
            self._print(f"{count} skipped {job}, because {outcome.blocked_by} failed")
        for note in outcome.notes:
            self._print(f"  {note}")

    def _describe(self, job: Job, now: float) -> str:
        return f"{job.recipe.software}: {self._activity[job]} ({now - self._started[job]:.0f} s)"

    def _print(self, text: str) -> None:
        say(f"\r\x1b[K{text}" if self._is_terminal else text)
