"""Describe a failed installation from what EasyBuild knows at that moment, not from its log."""

import os
import shlex
from pathlib import Path
from typing import Any

from easybuild.tools.build_log import EasyBuildExit
from easybuild.tools.filetools import compute_checksum, verify_checksum

from archstack.failure import FAILURE_FILE_VARIABLE, Failure, describe_host, relevant_lines
from hooks import evidence, resuming
from hooks.downloads import OFFLINE_VARIABLE

_app: Any = None
_failed_command = ""
_failed_command_output = ""


def watch(app: Any) -> None:
    global _app, _failed_command, _failed_command_output
    _app, _failed_command, _failed_command_output = app, "", ""


def note_command(details: dict[str, Any], command: str | list[str] = "") -> None:
    global _failed_command, _failed_command_output
    # EasyBuild runs all sanity check commands before it fails for any.
    if details["exit_code"] and (details["fail_on_error"] or evidence.is_check_folder(details["work_dir"])):
        text = command if isinstance(command, str) else shlex.join(command)
        _failed_command = f"cd {shlex.quote(str(details['work_dir']))} && {text.strip()}"
    if details["exit_code"] and details["fail_on_error"]:
        _failed_command_output = (details["output"] or "") + (details["stderr"] or "")


def report(error: Any) -> None:
    destination = os.environ.get(FAILURE_FILE_VARIABLE)
    if not destination or _app is None:
        return
    text = str(getattr(error, "msg", None) or repr(error))
    if text.startswith("Installation of "):
        text = text.partition(" failed: ")[2].strip("'\"").replace("\\n", "\n")
    exit_code = getattr(error, "exit_code", None)
    if exit_code == EasyBuildExit.FAIL_CHECKSUM:
        text = _wrong_checksums() or text
    elif exit_code == EasyBuildExit.FAIL_DOWNLOAD:
        text = _failed_download(text)
    message, _, rest = text.partition("\n")
    step = _app.current_step or "start"
    lines = relevant_lines(_failed_command_output or rest)
    failure = Failure(step, message, lines, _app.logfile, _failed_command, resuming.resumable_at(), describe_host())
    failure.save(Path(destination))


def _wrong_checksums() -> str:
    return next(filter(None, ("\n".join(wrong_checksum(_app, source)) for source in _app.src + _app.patches)), "")


def wrong_checksum(app: Any, source: dict[str, Any], was_deleted: bool = False) -> list[str]:
    """What to tell the user if the file is not the pinned one."""
    if verify_checksum(source["path"], source["checksum"]):
        return []
    expected = source["checksum"]
    return [
        f"{source['name']} does not have the checksum that the recipe pins.",
        f"expected: {expected.get(source['name']) if isinstance(expected, dict) else expected}",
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
    remedy = "Use `archstack sources import`" if is_offline else "Check the network"
    return [*lines, f"{remedy}, or put the file in {destination.parent} under that name."]


def _failed_download(text: str) -> str:
    summary, _, attempts = text.partition(" Paths attempted (in order): ")
    urls = [attempt.strip() for attempt in attempts.split(", ") if "://" in attempt]
    cache = Path(os.environ["EASYBUILD_SOURCEPATH"].split(":")[0], _app.name[0].lower(), _app.name)
    return "\n".join([summary, *(f"tried {url}" for url in urls), f"Check the network, or put the file in {cache}."])
