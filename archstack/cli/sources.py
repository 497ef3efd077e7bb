"""`archstack sources`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archstack.cli.completion import recipe_names
from archstack.cli.options import (
    AcceptedLicences,
    AffectedBy,
    AsJson,
    ChosenBase,
    Root,
    Targets,
    chosen_targets,
    print_json,
    stack_on,
)
from archstack.errors import ArchstackError, InputError
from archstack.plumbing.console import say
from archstack.stack.layout import Stack

if TYPE_CHECKING:
    from archstack.eb.sources import SourceReport

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Download, carry over, pin and check source archives."
)

Names = Annotated[
    list[str],
    typer.Argument(metavar="NAME...", help="Easystacks, software names or .eb files.", autocompletion=recipe_names),
]


@app.command()
def fetch(
    names: Names,
    to: Annotated[Path | None, typer.Option(metavar="DIR", help="Download here, not into the root's cache.")] = None,
    target: Targets = None,
    accept_eula_for: AcceptedLicences = None,
    root: Root = None,
    as_json: AsJson = False,
    affected_by: AffectedBy = None,
    base: ChosenBase = None,
) -> None:
    """Download and verify every source of these recipes and their dependencies."""
    from archstack.build.sources import obtain_named

    if to and ":" in str(to.absolute()):
        raise InputError(f"{to.absolute()} holds ':', at which EasyBuild would split it. Choose another folder.")
    cache = {}
    if to:
        cache = {"EASYBUILD_SOURCEPATH": str(to.absolute())}
    stack = stack_on(root, base)
    surveys = obtain_named(stack, names, chosen_targets(stack, target), accept_eula_for, None, affected_by, **cache)
    _finish(surveys, as_json, "downloaded")


@app.command("import")
def import_(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Searched with its subfolders, and left unchanged.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Default: any recipe that pins a file.", autocompletion=recipe_names),
    ] = None,
    target: Targets = None,
    root: Root = None,
    as_json: AsJson = False,
    base: ChosenBase = None,
) -> None:
    """Copy the archives in a folder into the cache, whatever their names. Given names, list what those still lack."""
    from archstack.build.lookup import lmod_easyconfig
    from archstack.build.sources import obtain_named

    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds the archives.")
    stack = stack_on(root, base)
    surveys = obtain_named(stack, names or [], chosen_targets(stack, target), None, folder.absolute())
    for survey in surveys:
        # Lmod's files are taken if they are there. A build will say if this site needs them.
        if not names or Path(survey.easyconfig) == lmod_easyconfig():
            survey.files = [file for file in survey.files if file.is_new or not file.problem]
    _finish(surveys, as_json, "imported")


@app.command()
def lock(
    names: Names,
    target: Targets = None,
    accept_eula_for: AcceptedLicences = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Download the sources that have no checksum yet, and write their checksums into the recipes."""
    from archstack.build.sources import lock_sources, obtain_named

    stack = Stack.locate(root)
    surveys = obtain_named(stack, names, chosen_targets(stack, target), accept_eula_for, None)
    lock_sources(surveys)
    _finish(surveys, as_json, "downloaded")


@app.command()
def check(
    names: Names,
    archive: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Try one recipe on this archive, in place of its first source.")
    ] = None,
    also_lock: Annotated[bool, typer.Option("--lock", help="Also write missing checksums into the recipes.")] = False,
    root: Root = None,
    as_json: AsJson = False,
    base: ChosenBase = None,
) -> None:
    """Try every edit, patch, submodule, file, make target and CMake option on the sources, compiling nothing."""
    from archstack.build.affected import chosen_requests
    from archstack.build.sources import check_requests, lock_sources

    if archive and not archive.is_file():
        raise InputError(f"There is no file {archive}. Name an archive of the software's source.")
    stack = stack_on(root, base)
    requests = chosen_requests(stack, names, None)
    stack.open_for_writing()
    surveys = check_requests(stack, requests, archive.absolute() if archive else None)
    if also_lock:
        lock_sources(surveys)
    if as_json:
        print_json({"recipes": [asdict(survey) for survey in surveys]})
    failed = 0
    for survey in surveys:
        findings = [*("\n    ".join(problem) for problem in survey.problems), *survey.mismatches, *survey.warnings]
        tried = ", ".join(f"{kind}: {count}" for kind, count in survey.tried.items()) or "nothing to unpack"
        say("\n  ".join([f"FAILED {survey.module}", *findings]) if findings else f"passed {survey.module} ({tried})")
        failed += bool(findings)
    if failed:
        raise ArchstackError(f"{failed} of {len(surveys)} recipes do not fit their sources.")
    if not surveys:
        say("These recipes install prebuilt packages, so they have no source to check.")


def _finish(surveys: list[SourceReport], as_json: bool, verb: str) -> None:

    if as_json:
        print_json({"recipes": [asdict(survey) for survey in surveys]})
    for survey in surveys:
        for first, *rest in survey.problems:
            say("\n  ".join([f"{survey.module}: {first}", *rest]))
    files = {file.path: file for survey in surveys for file in reversed(survey.files)}.values()
    good = [file for file in files if not file.problem]
    new = {file.path for survey in surveys for file in survey.files if file.is_new and not file.problem}
    say(f"{len(new)} {verb}, {len(good) - len(new)} already there.")
    if unlocked := [file.name for file in good if not file.is_locked]:
        say(f"No checksum is recorded for {', '.join(unlocked)}. `archstack sources lock` records them.")
    if len(good) < len(files):
        raise ArchstackError(f"{len(files) - len(good)} of {len(files)} files are missing or wrong.")
