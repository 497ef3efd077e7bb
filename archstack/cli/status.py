"""`archstack status`."""

from __future__ import annotations

import shutil
from typing import TYPE_CHECKING, Annotated

import typer

from archstack.cli.completion import recipe_names
from archstack.cli.options import AsJson, Root, Targets, chosen_targets, print_json
from archstack.model.trees import kind_of, short_name
from archstack.stack.layout import Stack

if TYPE_CHECKING:
    from archstack.build.status import Cell

LEVEL_WIDTH = len("rehearsed")


def status(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Default: what is wanted or installed.", autocompletion=recipe_names),
    ] = None,
    target: Targets = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Show which recipes are built for which targets. The default targets are this host's and the installed ones."""
    from archstack.build.status import status_of, tried_targets

    stack = Stack.locate(root)
    targets = chosen_targets(stack, target)
    if not target:
        targets = list(dict.fromkeys([*targets, *tried_targets(stack)]))
    matrix = status_of(stack, names or [], targets)
    if as_json:
        print_json(
            {"version": stack.version, "live_version": stack.live_version, "cells": [vars(cell) for cell in matrix]}
        )
    else:
        if stack.live_version not in (None, stack.version):
            print(f"This is version {stack.version}. Users get {stack.live_version}.\n")
        _print_matrix(matrix)


def _print_matrix(matrix: list[Cell]) -> None:
    notes = {note: number for number, note in enumerate(dict.fromkeys(cell.note for cell in matrix if cell.note), 1)}
    texts = {(cell.module, cell.tree): cell.state + (f"[{notes[cell.note]}]" if cell.note else "") for cell in matrix}
    modules = list(dict.fromkeys(cell.module for cell in matrix))
    margin = max(map(len, modules), default=0)
    levels = {"": "evidence", **{cell.module: cell.evidence for cell in matrix if cell.evidence}}
    widths = {tree: len(short_name(tree)) for tree in dict.fromkeys(cell.tree for cell in matrix)}
    for (_, tree), text in texts.items():
        widths[tree] = max(widths[tree], len(text))

    for trees in _column_groups(widths, shutil.get_terminal_size((120, 24)).columns - margin - LEVEL_WIDTH - 2):
        rows = {"": [short_name(tree) for tree in trees]}
        rows |= {module: [texts.get((module, tree), "") for tree in trees] for module in modules}
        for module, row in rows.items():
            if any(row):
                columns = (f"{text or '.':{widths[tree]}}" for tree, text in zip(trees, row, strict=True))
                print("  ".join([f"{module:{margin}}", *columns, levels.get(module, "")]).rstrip())
        print()
    for note, number in notes.items():
        print(f"[{number}] {note}")
    if any(cell.outdated for cell in matrix):
        print("What is outdated stays as it is until you run `archstack build NAME --rebuild-outdated`.")


def _column_groups(widths: dict[str, int], room: int) -> list[list[str]]:
    """Common, CPU and accelerator trees hold different recipes, so each kind gets tables of its own."""
    groups: list[list[str]] = []
    for tree in sorted(widths, key=kind_of):
        if (
            groups
            and kind_of(groups[-1][0]) == kind_of(tree)
            and sum(widths[each] + 2 for each in (*groups[-1], tree)) <= room
        ):
            groups[-1].append(tree)
        else:
            groups.append([tree])
    return groups
