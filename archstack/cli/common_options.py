"""Give every command --repo and --stack-version. Each sets its variable, which workers and Slurm's jobs inherit."""

import os
from typing import Annotated, Any

import typer
from typer.core import TyperCommand
from typer.main import get_command

from archstack.model.naming import checked_version
from archstack.model.repository import REPO_VARIABLE, repository_folder
from archstack.stack.layout import VERSION_VARIABLE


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
