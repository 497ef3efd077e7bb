"""Gather what is known of a failed build in one text file, for a bug report."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from archstack import __version__
from archstack.build.plan import Job
from archstack.eb.failure import Failure, describe_host
from archstack.eb.secrecy import secrets_of_this_process
from archstack.model import origin
from archstack.model.audience import RecipeText
from archstack.plumbing.files import write_atomically
from archstack.plumbing.redaction import redact
from archstack.stack.access import close_to_others
from archstack.stack.base import base_of
from archstack.stack.layout import Stack

# Of a longer log, the report has the start and the end. GitHub takes attachments of up to 25 MB.
MAX_LOG_BYTES = 4_000_000


def with_report(stack: Stack, job: Job, failure: Failure) -> Failure:
    """Write the report, and return the failure with its path."""
    path = _file(stack, job)
    # The failure may be that the disk is full.
    with contextlib.suppress(OSError):
        write_atomically(path, redact(_text(stack, job, failure), _secrets(job)))
        close_to_others(path, stack.is_shared)
        failure = replace(failure, report=str(path))
    return failure


def without_secrets(job: Job, failure: Failure) -> Failure:
    secrets = _secrets(job)
    message, command, *lines = (redact(text, secrets) for text in (failure.message, failure.command, *failure.lines))
    return replace(failure, message=message, command=command, lines=lines)


def _secrets(job: Job) -> list[str]:
    headers = [option.partition("=")[2] for option in job.options if option.startswith("--http-header")]
    return [*secrets_of_this_process(), *headers, *RecipeText(Path(job.recipe.path)).texts_in("key")]


def is_report(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return path.suffix == ".txt" and file.readline(100) == b"==== Failure\n"
    except OSError:
        return False


def remove_report(stack: Stack, job: Job) -> None:
    with contextlib.suppress(OSError):
        _file(stack, job).unlink()


def _file(stack: Stack, job: Job) -> Path:
    return stack.work / "reports" / f"{job.recipe.module}-{job.tree.subdir}-{stack.version}.txt".replace("/", "-")


def _text(stack: Stack, job: Job, failure: Failure) -> str:
    recipe = Path(job.recipe.path)
    sections = {
        "Failure": [f"{job} failed in the step {failure.step}.", failure.message, *failure.lines],
        "Failing command": [failure.command or "None: no command had failed."],
        "Host": failure.host or describe_host(),
        "Pins": [
            f"archstack {__version__}, commit {origin.current().commit or 'unknown'}",
            f"EasyBuild {job.recipe.easybuild_version}, {base_of(stack)} base, stack {stack.version}",
            f"target {job.target.path}, flags: {job.tuning.flags if job.tuning else 'none'}",
            f"options: {' '.join(job.options) or 'none'}",
            *(f"{name}: {value}" for name, value in job.wanted.inputs.items() if name != "flags"),
        ],
        f"Recipe, with the pins of its sources: {recipe.name}": [_read(recipe)],
        "Log": [_read(Path(failure.log)) if failure.log else "None: the build had not started."],
    }
    return "".join(f"==== {title}\n" + "\n".join(lines).strip() + "\n\n" for title, lines in sections.items())


def _read(path: Path) -> str:
    if not path.is_file():
        return f"{path} is not on this host."
    with path.open("rb") as file:
        size = path.stat().st_size
        if size <= MAX_LOG_BYTES:
            return file.read().decode(errors="replace")
        # Only whole lines are kept, so that no secret is cut in two and overlooked.
        start = file.read(MAX_LOG_BYTES // 4).rpartition(b"\n")[0]
        file.seek(-MAX_LOG_BYTES * 3 // 4, os.SEEK_END)
        end = file.read().partition(b"\n")[2]
    return (start + b"\n[%d bytes are left out]\n" % (size - len(start) - len(end)) + end).decode(errors="replace")
