"""The options that several commands share, and what they mean."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand
from typer.main import get_command

from archstack.cli.completion import target_names
from archstack.errors import ArchstackError, InputError
from archstack.model.launchers import LauncherName
from archstack.model.naming import checked_version
from archstack.model.repository import REPO_VARIABLE, repository_folder, site_repository
from archstack.model.targets import Target, cpu_named, parse_target
from archstack.plumbing.console import say
from archstack.plumbing.redaction import without_passwords
from archstack.stack.base import Base, check_choice
from archstack.stack.layout import VERSION_VARIABLE, Stack

JSON_FORMAT = 1
Root = Annotated[
    str | None,
    typer.Option("--root", metavar="DIR", help="The stack. Default: $ARCHSTACK_ROOT, else ~/.local/share/archstack."),
]
Nodes = Annotated[
    int, typer.Option(min=1, max=4096, metavar="N", help="Spread MPI ranks over so many nodes of a Slurm job.")
]
Launcher = Annotated[LauncherName, typer.Option(help="What starts MPI ranks.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AcceptedLicences = Annotated[
    list[str] | None, typer.Option("--accept-eula-for", metavar="NAME", help="Accept that software's licence: CUDA.")
]
AffectedBy = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Only what the files that are listed there affect; - is the input.")
]
ChosenBase = Annotated[
    Base | None,
    typer.Option("--base", help="Take GCC from conda-forge, or bootstrap it. Default: the stack's own, else prebuilt."),
]
OneTarget = Annotated[
    str | None,
    typer.Option(
        "--target",
        metavar="T",
        help="A tree's path, or a short form such as zen3. Default: this host.",
        autocompletion=target_names,
    ),
]
Targets = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        metavar="T",
        help="A tree's path, a short form such as zen3 or zen3/cc80, or all. Repeat it, or separate with commas.",
        autocompletion=target_names,
    ),
]


def print_json(content: Mapping[str, object]) -> None:
    print(without_passwords(json.dumps({"format": JSON_FORMAT, **content}, indent=2)))


def confirm(lines: list[str], yes: bool) -> None:
    """Show the lines, and stop unless the user agrees."""
    if yes:
        return
    for line in lines:
        say(line)
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        say("")
        raise InputError(
            "There is no terminal to ask for confirmation, so nothing was changed. Add --yes or --dry-run."
        )
    if answer.strip().lower() not in ("y", "yes"):
        raise ArchstackError("Nothing was changed.")


def existing_stack(root: str | None) -> Stack:
    stack = Stack.locate(root)
    if not stack.prefix.is_dir():
        raise InputError(f"{stack.root} holds no stack of version {stack.version}. Check --root and --stack-version.")
    return stack


def stack_on(root: str | None, base: Base | None) -> Stack:
    """Return the stack at that root, with the base that was asked for."""
    stack = Stack.locate(root)
    stack = replace(stack, base=base or stack.base)
    check_choice(stack)
    return stack


def host_target(stack: Stack) -> Target:
    """Return the best known target that this host can run, with its GPUs if one tree serves them all."""
    from archstack.stack.selection import inspect_host

    return inspect_host(stack, with_gpus=True).best_target


def chosen_targets(stack: Stack, texts: list[str] | None) -> list[Target]:
    """Return the named targets; by default the repository's, or else this host's."""
    from archstack.stack.selection import inspect_host, known_targets

    if not texts and (repository := site_repository()):
        texts = list(repository.targets)
    if not texts:
        return [host_target(stack)]
    host_cpu, known = inspect_host(stack).runnable[0], known_targets(stack)
    targets: list[Target] = []
    for text in (part for listed in texts for part in listed.split(",")):
        if text.strip().lower() == "all":
            targets += [Target(cpu) for cpu in known.cpus]
            # Every host looks under its family's generic tree, so one build of each GPU target serves them all.
            targets += [Target(cpu_named("generic"), gpu) for gpu in known.accelerators]
        else:
            targets.append(parse_target(text, host_cpu))
    return list(dict.fromkeys(targets))


def require_known(stack: Stack, targets: list[Target]) -> None:
    """Refuse to start a tree for a target that neither archstack nor the repository lists."""
    from archstack.stack.selection import known_targets

    known = known_targets(stack)
    for target in targets:
        known.require(target)


def chosen_target(stack: Stack, text: str | None) -> Target:
    if text and (text.strip().lower() == "all" or "," in text):
        raise InputError("This command takes one target. Run it once for each.")
    if text:
        return chosen_targets(stack, [text])[0]
    return host_target(stack)


def _use_repository(folder: str | None) -> None:
    # A worker runs in another folder, so the variable must be an absolute path too.
    if folder := folder or os.environ.get(REPO_VARIABLE):
        os.environ[REPO_VARIABLE] = str(repository_folder(folder))


def _use_version(version: str | None) -> None:
    if version is not None:
        os.environ[VERSION_VARIABLE] = checked_version(version.strip())


_declarations = typer.Typer(add_completion=False, rich_markup_mode=None)


@_declarations.command()
def _declare(
    repo: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            callback=_use_repository,
            expose_value=False,
            help=f"A site's repository. Default: ${REPO_VARIABLE}.",
        ),
    ] = None,
    stack_version: Annotated[
        str | None,
        typer.Option(
            metavar="V", callback=_use_version, expose_value=False, help="Default: the repository's, else the live one."
        ),
    ] = None,
) -> None:
    """Declare the options. This is never run."""


_OPTIONS = get_command(_declarations).params


class _CommandWithCommonOptions(TyperCommand):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params = [*self.params, *_OPTIONS]


def add_to_every_command(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = _CommandWithCommonOptions
    for group in app.registered_groups:
        if group.typer_instance:
            add_to_every_command(group.typer_instance)
