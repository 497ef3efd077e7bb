"""`archstack overlay`."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archstack.cli.options import Root
from archstack.errors import InputError
from archstack.plumbing.console import say
from archstack.plumbing.locks import Busy, holding
from archstack.stack.layout import Stack

if TYPE_CHECKING:
    from archstack.publishing.overlay import Overlay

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
    from archstack.publishing.cvmfs_host import under_overlay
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
    published = (published or stack.root).absolute()
    try:
        with under_overlay(published, lambda: say("Waiting for a publication on this host...")) as committed:
            status = _run_in(Overlay(stack, committed or published, workspace.absolute()), command)
    except Busy as error:
        raise InputError(f"Another command is using {workspace}. Wait for it, or use another workspace.") from error
    except OSError as error:
        raise InputError(f"Cannot use {error.filename}: {error.strerror}. Choose a workspace that you own.") from error
    raise typer.Exit(status)


def _run_in(view: "Overlay", command: list[str]) -> int:
    from archstack.plumbing import bubblewrap

    view.prepare()
    inner = view.command([sys.executable, "-P", "-m", "archstack", *command])
    with holding(view.workspace / "lock", seconds=0):
        if (probe := subprocess.run(view.command(["true"]), capture_output=True, text=True)).returncode:
            cause = bubblewrap.overlay_obstacle(view.workspace) or probe.stderr.strip()
            raise InputError(f"The overlay cannot be made: {cause}")
        if command[0] == "build" and not {"--dry-run", "--help"} & set(command):
            planning = subprocess.run([*inner, "--dry-run", "--json"], capture_output=True, text=True)
            if planning.returncode == 0:
                for job in json.loads(planning.stdout)["jobs"]:
                    if job["reason"]:
                        view.hide(job["tree"], job["module"])
        return subprocess.run(inner).returncode
