"""`archstack overlay`."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from archstack.cli.options import Root
from archstack.errors import InputError
from archstack.stack.layout import Stack

# Options after the command are that command's.
PASS_THROUGH = {"allow_interspersed_args": False}


def overlay(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND...", help="Such as: build quick --target zen3")],
    workspace: Annotated[Path, typer.Option("--in", metavar="DIR", help="Keeps what is new. On a local disk.")],
    published: Annotated[
        Path | None, typer.Option("--on", metavar="DIR", help="The published stack. Default: what is at the root.")
    ] = None,
    root: Root = None,
) -> None:
    """Run an archstack command on a root that you cannot write to, such as /cvmfs/REPOSITORY."""
    from filelock import FileLock, Timeout

    from archstack.publishing.overlay import Overlay

    stack = Stack.locate(root)
    if published and not published.is_dir():
        raise InputError(f"{published} is not a folder. Leave --on out if nothing is published yet.")
    for option in {"--root", "--repo", "--stack-version"} & {word.partition("=")[0] for word in command}:
        raise InputError(f"Give {option} before the command, as an option of `overlay`.")
    if command[0] == "promote":
        raise InputError(
            "A promotion in an overlay would reach no user. Run `archstack promote VERSION --to DEST` outside it."
        )
    if published:
        stack = replace(stack, version=Stack.locate(published).version)
    if {"slurm", "--scheduler=slurm"} & set(command):
        raise InputError("Slurm's jobs would not see the overlay. Run `archstack overlay` inside a job instead.")
    view = Overlay(stack, (published or stack.root).absolute(), workspace.absolute())
    inner = view.command([sys.executable, "-P", "-m", "archstack", *command])
    try:
        view.prepare()
        with FileLock(view.workspace / "lock", timeout=0):
            if (probe := subprocess.run(view.command(["true"]), capture_output=True, text=True)).returncode:
                advice = "It needs user namespaces, Linux 5.11 or later, and a workspace on a local disk."
                raise InputError(f"The overlay cannot be made. {advice} {probe.stderr.strip()}")
            if command[0] == "build" and not {"--dry-run", "--help"} & set(command):
                planning = subprocess.run([*inner, "--dry-run", "--json"], capture_output=True, text=True)
                if planning.returncode == 0:
                    for job in json.loads(planning.stdout)["jobs"]:
                        if job["reason"]:
                            view.hide(job["tree"], job["module"])
            status = subprocess.run(inner).returncode
    except Timeout as error:
        raise InputError(f"Another command is using {workspace}. Wait for it, or use another workspace.") from error
    except OSError as error:
        raise InputError(f"Cannot use {error.filename}: {error.strerror}. Choose a workspace that you own.") from error
    raise typer.Exit(status)
