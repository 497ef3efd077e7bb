"""Run a study as one Slurm job, on nodes of its own."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from archstack.errors import ArchstackError
from archstack.model.targets import Target
from archstack.schedulers import OUTPUT_FILE, Handle, State, Status, Task, registry, watch
from archstack.schedulers.site_file import SiteFile
from archstack.studies.results import FILE_NAME, Results
from archstack.studies.running import make_folder

Say = Callable[[str], None]


def run_as_job(
    command: list[str], folder: Path, site: SiteFile, target: Target | None, say: Say, nodes: int
) -> Results:
    """Run the command as a job, and return its results. If one for this folder has not ended, wait for that."""
    whole_node = replace(site, defaults={"exclusive": ["--exclusive"], **site.defaults})
    scheduler = registry.create(registry.SchedulerName.SLURM, whole_node)
    make_folder(folder)
    name, path = f"archstack-bench-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}", folder / FILE_NAME
    # A job saves the results as it starts. An earlier job's must not pass for those of one that never got so far.
    handle = scheduler.find(name)
    earlier = None
    if not handle:
        earlier = _stamp(path)
    handle = handle or scheduler.submit(Task(name, command, folder, target, nodes))

    def has_results() -> bool:
        return _stamp(path) not in (None, earlier) and _is_complete(Results.load(path))

    def can_be_judged(_: Handle, status: Status) -> bool:
        return not status.detail.endswith("COMPLETED") or has_results()

    last = None
    for _, status in watch(scheduler, [handle], can_be_judged):
        if status.state == State.ENDED:
            break
        if status != last:
            say(f"{status.state.value}: {status.detail or f'Slurm job {handle.id}'}")
        last = status
    if not has_results():
        log = folder / OUTPUT_FILE
        ending = []
        if log.exists():
            ending = log.read_text(errors="replace").splitlines()[-5:]
        advice = f"See {log}. Run the same command again to carry on."
        raise ArchstackError("\n  ".join([f"The study did not finish ({status.detail}). {advice}", *ending]))
    return Results.load(path)


def _stamp(path: Path) -> int | None:
    if path.exists():
        return path.stat().st_mtime_ns
    return None


def _is_complete(results: Results) -> bool:
    return all(point.failure or len(point.seconds) >= results.repetitions for point in results.points)
