"""`archstack audit`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from archstack.cli.options import AsJson, OneTarget, Root, chosen_target, print_json
from archstack.errors import InputError
from archstack.stack.layout import Stack, chosen_version


def audit(
    path: Annotated[Path | None, typer.Argument(help="A file or folder. Default: all that the target sees.")] = None,
    target: OneTarget = None,
    root: Root = None,
    as_json: AsJson = False,
    whole_stack: Annotated[
        bool, typer.Option("--stack", help="Verify the stack's files, dependencies and caches instead.")
    ] = False,
) -> None:
    """Check that binaries match the target: instruction sets, GPU code and libraries. Exits 1 if they do not."""
    from archstack.audit.scope import audit_path, audit_target

    stack = Stack.locate(root)
    if whole_stack:
        if path or target:
            raise InputError(
                "--stack verifies every tree. Leave out the path and --target; name the stack with --root."
            )
        _verify(stack, as_json)
        return
    chosen = chosen_target(stack, target)
    if path and not os.access(path, os.R_OK):
        raise InputError(f"Cannot read {path}. Name a file or a folder.")
    report = audit_path(stack, chosen, path.absolute()) if path else audit_target(stack, chosen)
    if not report.files:
        raise InputError(
            f"Found no binary in {path or chosen.path}, so nothing was checked. Check the path and target."
        )
    if as_json:
        print_json({"target": chosen.path, **asdict(report)})
    else:
        for finding in report.findings:
            print(finding)
        print(
            f"{chosen.path}: {report.files} binaries, {report.bytes_read / 1e6:.1f} MB, {len(report.findings)} findings"
        )
    if report.findings:
        raise typer.Exit(1)


def _verify(stack: Stack, as_json: bool) -> None:
    from archstack.publishing.verification import verify

    result = verify(stack.root, chosen_version())
    if as_json:
        print_json({**asdict(result)})
    else:
        for fault in result.faults:
            # A file's name need not be text.
            print(str(fault).encode(errors="backslashreplace").decode())
        for place in result.accepted:
            print(f"note: {place} was declared compatible with an earlier build.")
        if result.without_list:
            print(f"note: {result.without_list} installations have no list of files to compare with, until rebuilt.")
        revision = ""
        if result.revision:
            revision = f", revision {result.revision}"
        print(f"{stack.root}{revision}: {result.installations} installations, {len(result.faults)} faults")
    if result.faults:
        raise typer.Exit(1)
