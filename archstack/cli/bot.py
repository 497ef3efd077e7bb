"""`archstack bot`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from archstack.cli.options import Root
from archstack.errors import require_extra
from archstack.model import resources

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Build, test and deploy pull requests.")

ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The bot's settings.")]


@app.callback()
def _find_the_bot() -> None:
    require_extra("bot", "flask", "jwt", "reframe", "requests", "waitress")
    # In a wheel it lies among the recipes and hooks.
    sys.path.insert(0, str(resources.SHARE))


@app.command()
def serve(config: ConfigFile = Path("bot.yml"), root: Root = None) -> None:
    """Listen for webhooks, and also poll in case one was lost."""
    from bot.service import run

    run(config, with_server=True)


@app.command()
def poll(
    config: ConfigFile = Path("bot.yml"),
    once: Annotated[bool, typer.Option("--once", help="One round, as from cron. Jobs go on by themselves.")] = False,
    root: Root = None,
) -> None:
    """Poll GitHub or Gitea for pull requests and commands. This needs no inbound port."""
    from bot.service import run

    run(config, with_server=False, once=once)


@app.command(hidden=True)
def work(folder: Path, stage: str) -> None:
    """One stage of a job, as the bot starts it."""
    from bot.order import JobFolder
    from bot.worker import work

    work(JobFolder(folder), stage)
