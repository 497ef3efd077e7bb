"""Run EasyBuild for one job, on whichever node the scheduler chose, in the job's own folder."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from archstack.build.names import lmod_easyconfig
from archstack.eb import configuration
from archstack.eb.failure import FAILURE_FILE_VARIABLE
from archstack.errors import explained
from archstack.model.targets import parse_target
from archstack.plumbing.files import remove_tree, write_atomically
from archstack.stack.layout import STACK_VERSION, Stack
from archstack.stack.records import IF_STALE_VARIABLE
from archstack.stack.selection import inspect_host

ORDER_FILE = "order.json"
FAILURE_FILE = "failure.json"
EXIT_STATUS_FILE = "exit-status"
COMMAND = (sys.executable, "-P", "-m", "archstack.build.worker")


@dataclass(frozen=True)
class BuildInstructions:
    root: str
    target: str
    arguments: list[str]
    forced: bool
    directory: str  # where the command was typed, against which relative paths in options are read
    variables: dict[str, str] = field(default_factory=dict)  # for the hooks
    version: str = STACK_VERSION

    def save(self, folder: Path) -> None:
        write_atomically(folder / ORDER_FILE, json.dumps(asdict(self)))


def run(folder: Path) -> int:
    order = BuildInstructions(**json.loads((folder / ORDER_FILE).read_text()))
    stack = Stack(Path(order.root), order.version)
    lmod = inspect_host(stack).lmod
    environment = configuration.environment(stack, parse_target(order.target), lmod) | order.variables
    environment[FAILURE_FILE_VARIABLE] = str(folder / FAILURE_FILE)
    if not order.forced:
        environment[IF_STALE_VARIABLE] = "1"
    scratch = folder / "first-lmod"
    try:
        if lmod is None:
            print("== unpacking a first Lmod...", flush=True)
            unpack = [sys.executable, "-P", "-m", "archstack.eb.first_lmod", str(lmod_easyconfig()), str(scratch)]
            if status := subprocess.call(unpack, env=environment):
                return status
            environment["LMOD_CMD"] = str(scratch / "prefix/lmod/lmod/libexec/lmod")
        quiet = ["--disable-trace", "--disable-show-progress-bar", "--output-style=no_color"]
        command = configuration.eb_command(
            "--rebuild", *quiet, *configuration.adding_to_ours(order.arguments, environment)
        )
        return subprocess.call(
            command, env=environment, cwd=order.directory if os.access(order.directory, os.X_OK) else folder
        )
    finally:
        remove_tree(scratch)


def main() -> None:
    # The signal reaches EasyBuild too. Waiting for it lets it put a previous installation back.
    stopped = []
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
    try:
        status = run(Path.cwd())
        if not stopped:
            write_atomically(Path(EXIT_STATUS_FILE), str(status))
    except OSError as error:
        sys.exit(explained(error, Path.cwd()))
    sys.exit(1 if status or stopped else 0)


if __name__ == "__main__":
    main()
