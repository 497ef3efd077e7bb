"""`archstack evidence`."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archstack.cli.options import AsJson, Root, print_json
from archstack.errors import InputError
from archstack.model.repository import repositories
from archstack.model.trees import accelerator_name
from archstack.stack.layout import Stack

if TYPE_CHECKING:
    from archstack.build.evidence import Run

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Show and record how far each recipe has been proved to work."
)

Folder = Annotated[Path | None, typer.Option("--in", metavar="DIR", help="The records. Default: the repository's.")]
Further = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME]...", help="Recipes of EasyBuild's to keep records of from now on.")
]


@app.command()
def show(folder: Folder = None, root: Root = None, as_json: AsJson = False) -> None:
    """Print each recipe's level, as a Markdown table."""
    from archstack.build.evidence import Ledger, recipes_to_prove

    ledger = Ledger(folder or repositories()[0].evidence)
    recipes = recipes_to_prove(Stack.locate(root), ledger.easybuilds_recipes())
    runs = {recipe.module: ledger.runs(recipe) for recipe in recipes}
    if as_json:
        print_json({"recipes": {module: list(map(asdict, each)) for module, each in runs.items()}})
        return
    print("| Module | Level | For | Remarks | Dry run passes for |\n|---|---|---|---|---|")
    for module in sorted(runs, key=str.lower):
        print(f"| `{module}` | {' | '.join(cell.replace('|', '&#124;') for cell in _cells(runs[module]))} |")


@app.command()
def collect(names: Further = None, folder: Folder = None, root: Root = None) -> None:
    """Record as evidence each installation of a stack that was built from today's text of its recipe."""
    from archstack.build.evidence import Ledger, Run, recipes_to_prove
    from archstack.stack.records import Record

    stack, ledger = Stack.locate(root), Ledger(folder or repositories()[0].evidence)
    if not stack.installed_trees():
        raise InputError(f"Nothing is installed in {stack.root}. Name a stack with --root.")
    for recipe in recipes_to_prove(stack, [*ledger.easybuilds_recipes(), *(names or ())]):
        built = {tree: Record.load(tree, recipe.module) for tree in stack.installed_trees()}
        for record in (each.standing(tree).record for tree, each in built.items() if each):
            if record.audit != "failed" and (run := Run.of_record(record)).proves(recipe):
                ledger.add(recipe, run)
                print(f"{run.level:9} {recipe.module} in {record.tree}")


@app.command()
def dry_run(folder: Folder = None, root: Root = None) -> None:
    """Take every recipe through an extended dry run, as x86_64 and aarch64 hosts would, and record that."""
    from concurrent.futures import ThreadPoolExecutor
    from tempfile import TemporaryDirectory

    from archstack.build.dry_run import cases, extended_dry_run
    from archstack.build.evidence import Ledger, Run, recipes_to_prove
    from archstack.stack.base import Base
    from archstack.stack.selection import inspect_host

    ledger, lmod = Ledger(folder or repositories()[0].evidence), inspect_host(Stack.locate(root)).lmod
    if lmod is None:
        raise InputError("EasyBuild needs Lmod. Run `archstack build Lmod` first.")
    # On the prebuilt base, every recipe would seem to be for this host's family alone.
    with TemporaryDirectory() as scratch:
        grouped = cases(recipes_to_prove(Stack(Path(scratch), base=Base.SOURCE)))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda case: extended_dry_run(grouped[case], case[0], case[1], lmod), grouped))
    for (host, target), recipes in grouped.items():
        name = f"{target.cpu.family}/{accelerator_name(target.path)}".rstrip("/")
        for recipe in recipes:
            ledger.add(recipe, Run.of_dry_run(recipe, name))
        print(f"{len(recipes)} recipes pass for {target.path} on {host}")


def _cells(runs: list[Run]) -> list[str]:
    if not runs:
        return ["none", "", "", ""]
    best = [run for run in runs if run.level == runs[0].level]
    targets = dict.fromkeys(run.target for run in best if run.level != "resolved")
    notes = dict.fromkeys(run.note for run in best if run.note)
    dry_runs = (run.target for run in runs if run.level == "resolved")
    return [runs[0].level, ", ".join(targets), "; ".join(notes), ", ".join(dry_runs)]
