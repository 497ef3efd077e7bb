"""`archstack report` and `compare`, which read the results of runs."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from archstack.cli.options import AsJson, Root, print_json
from archstack.compare.tolerances import HELP, Tolerances
from archstack.errors import require_extra


def report(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="A results.json, a folder of `archstack bench`, or one of the artifact's outputs."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write report.html, and a PNG of each study, here.")
    ] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Show the run time, speed-up, efficiency and gradient overhead of studies."""
    from archstack.plumbing.console import printable
    from archstack.report import document, inputs, table

    if out:
        require_extra("studies", "matplotlib")
    studies = inputs.read_studies(paths)
    written = []
    if out:
        from archstack.report.page import report_files

        written = document.write_files(out, report_files(studies))
    if as_json:
        print_json(document.as_json(studies, written))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    print("\n\n\n".join(map(table.table_text, studies)))
    if written:
        print("", *(f"Wrote {printable(str(path))}" for path in written), sep="\n")


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A run's output, or - for standard input.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The other run's.")],
    plaquette: Annotated[float | None, typer.Option(metavar="X", help=HELP["plaquette"])] = None,
    dh: Annotated[float | None, typer.Option(metavar="X", help=HELP["dh"])] = None,
    energy: Annotated[float | None, typer.Option(metavar="X", help=HELP["energy"])] = None,
    gradient: Annotated[float | None, typer.Option(metavar="X", help=HELP["gradient"])] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Check that two tmLQCD, LULESH or miniBUDE runs agree numerically.

    Exit 0: they agree. 1: they differ. 2: unreadable, or nothing in common.
    """
    from archstack.compare.report import print_comparison

    raise typer.Exit(print_comparison(a, b, Tolerances(plaquette, dh, energy, gradient), in_json=as_json))
