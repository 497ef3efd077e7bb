"""`archstack compare`."""

from typing import Annotated

import typer

from archstack.cli.options import AsJson, Root
from archstack.compare.tolerances import HELP, Tolerances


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
