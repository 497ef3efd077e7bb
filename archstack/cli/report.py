"""`archstack report`."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from archstack.cli.options import AsJson, Root, print_json
from archstack.errors import require_studies_extra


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
        require_studies_extra("matplotlib", "jinja2")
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
