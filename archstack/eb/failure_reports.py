"""Describe a failed installation from what EasyBuild knows at that moment, not from its log."""

import os
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildExit
from easybuild.tools.filetools import compute_checksum, verify_checksum

from archstack.eb.configuration import OFFLINE_VARIABLE
from archstack.eb.confinement import FOLDERS_VARIABLE
from archstack.eb.failure import FAILURE_FILE_VARIABLE, Failure, describe_host, relevant_lines
from archstack.stack.transaction import OUTBOX_VARIABLE


def save_failure(
    app: EasyBlock, error: object, command: str = "", output: str = "", resumable_at: str | None = None
) -> None:
    """Write the failure for `archstack build`, if that is waiting for one. `command` is the last that failed."""
    destination = os.environ.get(FAILURE_FILE_VARIABLE)
    if not destination:
        return
    text = str(getattr(error, "msg", None) or repr(error))
    if text.startswith("Installation of "):
        text = text.partition(" failed: ")[2].strip("'\"").replace("\\n", "\n")
    exit_code = getattr(error, "exit_code", None)
    if exit_code == EasyBuildExit.FAIL_CHECKSUM:
        text = _wrong_checksums(app) or text
    elif exit_code == EasyBuildExit.FAIL_DOWNLOAD:
        text = _failed_download(app, text)
    message, _, rest = text.partition("\n")
    step, lines = app.current_step or "start", relevant_lines(output or rest)
    Failure(step, message, lines, app.logfile, command, resumable_at, describe_host()).save(Path(destination))


def wrong_checksum(app: EasyBlock, source: dict[str, Any], was_deleted: bool = False) -> list[str]:
    """Return what to tell the user if the file is not the pinned one."""
    if verify_checksum(source["path"], source["checksum"]):
        return []
    expected = source["checksum"]
    if isinstance(expected, dict):
        expected = expected.get(source["name"])
    return [
        f"{source['name']} does not have the checksum that the recipe pins.",
        f"expected: {expected}",
        f"found:    {compute_checksum(source['path'], 'sha256')}",
        "It was not kept." if was_deleted else f"If the file is damaged, delete {source['path']} and build again.",
        f"If it was meant to change, correct `checksums` in {app.cfg.path}.",
    ]


def missing_source(destination: Path, attempts: list[str], reason: str) -> list[str]:
    is_offline = bool(os.environ.get(OFFLINE_VARIABLE))
    lines = [f"{destination.name} cannot be had."]
    lines += [f"{'get it from' if is_offline else 'tried'} {attempt}" for attempt in attempts]
    if not (is_offline or reason.startswith("Couldn't find file")):
        lines += relevant_lines(reason)
    if any(attempt.startswith(("file:", "git clone /", "git clone file:")) for attempt in attempts[:1]):
        lines.append(f"A folder on this host is seen only if {FOLDERS_VARIABLE} names it.")
    remedy = "Check the network"
    if is_offline:
        remedy = "Use `archstack sources import`"
    return [*lines, f"{remedy}, or put the file in {destination.parent} under that name."]


def _wrong_checksums(app: EasyBlock) -> str:
    return next(filter(None, ("\n".join(wrong_checksum(app, source)) for source in app.src + app.patches)), "")


def _failed_download(app: EasyBlock, text: str) -> str:
    summary, _, attempts = text.partition(" Paths attempted (in order): ")
    urls = [attempt.strip() for attempt in attempts.split(", ") if "://" in attempt]
    # In a sandbox, the first folder is only that build's own.
    cache = Path(
        os.environ["EASYBUILD_SOURCEPATH"].split(":")[OUTBOX_VARIABLE in os.environ], app.name[0].lower(), app.name
    )
    return "\n".join([summary, *(f"tried {url}" for url in urls), f"Check the network, or put the file in {cache}."])
