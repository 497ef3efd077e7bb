"""Obtain the sources of planned jobs before any of them starts."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from archstack.build.helper import ask_helper
from archstack.eb.source_reports import SourceFile, SourceReport

if TYPE_CHECKING:
    from archstack.build.plan import Job
    from archstack.eb.recipe import Recipe
    from archstack.stack.layout import Stack


@dataclass(frozen=True)
class FetchOptions:
    """What the fetcher does besides downloading and verifying."""

    import_from: str | None = None
    for_any_recipe: bool = False
    to_check: list[str] = field(default_factory=list)  # easyconfigs whose sources are unpacked and tried
    archive: str | None = None  # to try in place of the first source


def obtain(
    stack: Stack,
    jobs: list[Job],
    eb_options: list[str],
    import_from: Path | None = None,
    for_any_recipe: bool = False,
    **variables: str,
) -> list[SourceReport]:
    """Download what the source cache lacks, or take it from a folder, and verify all. Each recipe is met once.

    With `for_any_recipe`, it also takes from the folder whatever any other recipe of ours or EasyBuild's pins.
    """
    if import_from:
        variables["ARCHSTACK_OFFLINE"] = "1"
    order = FetchOptions(import_from=str(import_from) if import_from else None, for_any_recipe=for_any_recipe)
    return survey_recipes(stack, [(job.recipe, job.options) for job in jobs], order, eb_options, variables)


def survey_recipes(
    stack: Stack,
    recipes: list[tuple[Recipe, tuple[str, ...]]],
    order: FetchOptions,
    eb_options: list[str],
    variables: dict[str, str],
) -> list[SourceReport]:
    """Run the fetcher on recipes, each of which comes with its easystack's options."""
    easyconfigs_by_options: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for recipe, options in recipes:
        # A recipe that an option such as from-commit downloaded is gone by now. Its own build fetches for it.
        if Path(recipe.path).exists():
            easyconfigs_by_options[options][recipe.path] = None
    surveys: dict[str, SourceReport] = {}
    for options, easyconfigs in easyconfigs_by_options.items():
        request = {**asdict(order), "easyconfigs": list(easyconfigs)}
        request["for_any_recipe"] = order.for_any_recipe and not surveys
        named = [*easyconfigs, *filter(None, [order.import_from, order.archive])]
        answer = ask_helper(
            stack, "fetcher", request, (*options, *eb_options), variables, shows_progress=True, files=named
        )
        for survey in answer["surveys"]:
            files = [SourceFile(**file) for file in survey["files"]]
            surveys.setdefault(survey["module"], SourceReport(**{**survey, "files": files}))
    return list(surveys.values())


def may_download(job: Job) -> bool:
    """False if all its files lie beside the recipe, which saves starting EasyBuild."""
    paths = map(Path, (*job.recipe.input_files["sources"], *job.recipe.input_files["patches"]))
    return job.recipe.has_parts or any(not path.exists() and path.name != "checksums.json" for path in paths)
