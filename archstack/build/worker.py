"""Run EasyBuild for one job, on whichever node the scheduler chose, in the job's own folder."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from archstack.build.aside import BuildAside
from archstack.build.instructions import EXIT_STATUS_FILE, FAILURE_FILE, BuildInstructions
from archstack.build.lookup import lmod_easyconfig
from archstack.eb import configuration
from archstack.eb.failure import FAILURE_FILE_VARIABLE, Failure
from archstack.errors import ArchstackError, explained
from archstack.model.targets import parse_target
from archstack.plumbing.files import remove_tree, write_atomically
from archstack.plumbing.sandbox import usable_bubblewrap
from archstack.schedulers.capacity import Capacity
from archstack.stack.locks import building_in
from archstack.stack.records import IF_STALE_VARIABLE
from archstack.stack.selection import inspect_host

COMMAND = (sys.executable, "-P", "-m", "archstack.build.worker")


def run(order: BuildInstructions, folder: Path, on_start: Callable[[], object]) -> int:
    """Build, and return the exit status. `on_start` is called once no lock is waited for and the build begins."""
    lmod = inspect_host(order.stack).lmod
    environment = configuration.environment(order.stack, parse_target(order.target), lmod) | order.variables
    environment[FAILURE_FILE_VARIABLE] = str(folder / FAILURE_FILE)
    environment = Capacity.of_this_process().variables | environment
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
        directory = folder
        if os.access(order.directory, os.X_OK):
            directory = Path(order.directory)
        if usable_bubblewrap():
            return BuildAside(order, environment, folder).run(command, directory, on_start)
        on_start()
        return subprocess.call(command, env=environment, cwd=directory)
    except ArchstackError as error:
        Failure("start", str(error), [], "").save(folder / FAILURE_FILE)
        return 1
    finally:
        remove_tree(scratch)


def main() -> None:
    stopped = []

    def let_easybuild_end() -> None:
        # The signal reaches EasyBuild too. Waiting for it lets a previous installation be put back.
        signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        order = BuildInstructions.load(Path.cwd())
        order.stack.share_new_files()
        with building_in(order.stack):
            status = run(order, Path.cwd(), let_easybuild_end)
        if not stopped:
            write_atomically(Path(EXIT_STATUS_FILE), str(status))
    except OSError as error:
        sys.exit(explained(error, Path.cwd()))
    sys.exit(1 if status or stopped else 0)


if __name__ == "__main__":
    main()
