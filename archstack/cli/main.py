"""The `archstack` program: its commands, and how errors end it."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from archstack import __version__
from archstack.cli import (
    audit,
    bench,
    binaries,
    bot,
    build,
    easybuild,
    evidence,
    help_pages,
    host,
    options,
    overlay,
    publishing,
    query,
    removing,
    report,
    site,
    sources,
    status,
    testing,
)
from archstack.errors import ArchstackError, explained
from archstack.plumbing.console import say

app = typer.Typer(
    cls=help_pages.GroupedCommands, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(build.build)
app.command(context_settings=easybuild.PASS_THROUGH)(easybuild.eb)
app.command()(status.status)
app.command("list")(query.list_modules)
app.command()(query.search)
app.command()(query.show)
app.command()(query.log)
app.command()(query.sbom)
app.command()(removing.remove)
app.command()(removing.clean)
app.command()(audit.audit)
app.command()(testing.test)
app.command()(bench.bench)
app.command()(report.report)
app.command()(report.compare)
app.command(context_settings=overlay.PASS_THROUGH)(overlay.overlay)
app.command()(publishing.pack)
app.command()(publishing.publish)
app.command()(removing.unpublish)
app.command()(publishing.rollback)
app.command()(publishing.promote)
app.command()(publishing.export)
app.command()(publishing.cvmfs_client)
app.command()(binaries.mirror)
app.command()(binaries.pull)
app.command(context_settings=binaries.PASS_THROUGH)(binaries.run)
app.command()(binaries.catalogue)
app.command()(site.new)
app.command()(host.init)
app.command()(host.detect)
app.command()(host.targets)
app.command()(host.doctor)
app.add_typer(sources.app, name="sources")
app.add_typer(evidence.app, name="evidence")
app.add_typer(site.app, name="site")
app.add_typer(bot.app, name="bot")
options.add_to_every_command(app)
help_pages.add_examples(app)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"archstack {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Build scientific software for each kind of CPU and GPU in a cluster, and give every node its best build.

    `archstack COMMAND --help` shows a command's options and an example.
    """


def main() -> None:
    # A large plan makes a million objects and no garbage, and the usual threshold has them searched again and again.
    gc.set_threshold(100_000)
    # Python's last search for garbage frees nothing that ending would not, and takes a tenth of a short command's time.
    atexit.register(gc.freeze)
    # A name that the terminal's encoding lacks is shown escaped, as it is on standard error.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    # As an exception, a termination stops running builds the way Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # EasyBuild makes installations readable by all, which is of no use unless their modules and folders are too.
    users_umask = os.umask(0)
    os.umask(users_umask & 0o022)
    try:
        app(prog_name="archstack", obj=users_umask)
    except ArchstackError as error:
        say(f"archstack: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        sys.exit(f"archstack: {explained(error)}")
