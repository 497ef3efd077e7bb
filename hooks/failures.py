"""Note the commands that fail, and report a failed installation."""

import shlex
from typing import Any

from archstack.eb.failure_reports import save_failure
from hooks import containment, evidence, state


def note_command(details: dict[str, Any], command: str | list[str]) -> None:
    # EasyBuild runs all sanity check commands before it fails for any.
    if details["exit_code"] and (details["fail_on_error"] or evidence.is_check_folder(details["work_dir"])):
        text = command if isinstance(command, str) else shlex.join(command)
        state.current().failed_command = f"cd {shlex.quote(str(details['work_dir']))} && {text.strip()}"
    if details["exit_code"] and details["fail_on_error"]:
        state.current().failed_command_output = (details["output"] or "") + (details["stderr"] or "")


def report(error: object) -> None:
    failed = state.current()
    if failed.app:
        step = failed.steps.resumable_at if failed.steps else None
        output = "\n".join([failed.failed_command_output, containment.advice_on(failed.failed_command_output)])
        save_failure(failed.app, error, failed.failed_command, output.strip(), step)
