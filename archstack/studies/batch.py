"""Run a study as one Slurm job, on a node of its own."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from archstack.errors import ArchstackError
from archstack.schedulers import OUTPUT_FILE, State, Task
from archstack.schedulers.site_file import SiteFile
from archstack.schedulers.slurm import SlurmScheduler
from archstack.studies.results import FILE_NAME, Results
from archstack.studies.running import make_folder
from archstack.targets import Target

Say = Callable[[str], None]


def run_as_job(command: list[str], folder: Path, site: SiteFile, target: Target | None, say: Say) -> Results:
    """If a job for this folder is still queued or running, wait for that one."""
    scheduler = SlurmScheduler(replace(site, defaults={"exclusive": ["--exclusive"], **site.defaults}))
    make_folder(folder)
    name, path = f"archstack-bench-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}", folder / FILE_NAME
    # A job saves the results as it starts. An earlier job's must not pass for those of one that never got so far.
    handle = scheduler.find(name)
    earlier = None if handle else _stamp(path)
    handle = handle or scheduler.submit(Task(name, command, folder, target))
    last = None
    while (status := scheduler.poll([handle])[handle]).state != State.ENDED:
        if status != last:
            say(f"{status.state.value}: {status.detail or f'Slurm job {handle.id}'}")
        last = status
        time.sleep(scheduler.poll_seconds)
    deadline = time.monotonic() + (scheduler.seconds_for_results if status.detail.endswith("COMPLETED") else 0)
    while _stamp(path) in (None, earlier) or not _is_complete(results := Results.load(path)):
        if time.monotonic() > deadline:
            log = folder / OUTPUT_FILE
            ending = log.read_text(errors="replace").splitlines()[-5:] if log.exists() else []
            advice = f"See {log}. Run the same command again to carry on."
            raise ArchstackError("\n  ".join([f"The study did not finish ({status.detail}). {advice}", *ending]))
        time.sleep(scheduler.poll_seconds)
    return results


def _stamp(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _is_complete(results: Results) -> bool:
    return all(point.failure or len(point.seconds) >= results.repetitions for point in results.points)
