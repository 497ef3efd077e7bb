"""Find out what is wrong with sources before anything is compiled."""

from collections import defaultdict
from pathlib import Path

from archstack.build.easystack import Request
from archstack.build.licences import OPTION
from archstack.build.look_up import with_one_order
from archstack.build.plan import Job
from archstack.build.resolution import resolve
from archstack.build.sources import FetchOptions, may_download, survey_recipes
from archstack.eb.failure import Failure
from archstack.eb.recipe import Recipe
from archstack.eb.source_reports import SourceReport
from archstack.errors import InputError
from archstack.model import resources
from archstack.stack.layout import Stack


def survey_jobs(
    stack: Stack, jobs: list[Job], eb_options: list[str], variables: dict[str, str], checks: bool
) -> list[SourceReport]:
    """Obtain the sources of all jobs, and check those of the recipes that have not been built as they are now."""
    to_check = [job for job in jobs if checks and _is_unproven(job.recipe) and _is_first_compilation(job)]
    recipes = [(job.recipe, job.options) for job in jobs if may_download(job) or job in to_check]
    order = FetchOptions(to_check=[job.recipe.path for job in to_check])
    return survey_recipes(stack, recipes, order, eb_options, variables)


def failure_of(survey: SourceReport, builds_here: bool) -> Failure | None:
    """Return why the recipe cannot be built, if its survey shows that."""
    lines = [line for problem in survey.problems for line in problem]
    if builds_here and survey.lacking_on_host:
        lines.append(f"This host lacks {', '.join(survey.lacking_on_host)}. Install that with its package manager.")
    if lines:
        return Failure("fetch", lines[0], [*lines[1:], *survey.mismatches], "")
    if survey.mismatches:
        message = f"Its sources are not as {Path(survey.easyconfig).name} expects. Correct the recipe."
        return Failure("check", message, survey.mismatches, "")
    return None


def check_requests(stack: Stack, requests: list[Request], archive: Path | None) -> list[SourceReport]:
    """Check the named recipes, for any target, and those of their dependencies that EasyBuild has not tested."""
    names_by_options = defaultdict(list)
    for request in with_one_order(requests):
        names_by_options[request.plain_options].append(request.easyconfig)
    chosen: list[tuple[Recipe, tuple[str, ...]]] = []
    for options, names in names_by_options.items():
        resolution = resolve(stack, names, options)
        for recipe in resolution.recipes.values():
            is_named = recipe.module in resolution.requested
            if (is_named and not recipe.prebuilt_by) or (_is_unproven(recipe) and not archive):
                chosen.append((recipe, options))
    if archive and len(chosen) != 1:
        raise InputError(
            f"--archive is for one recipe that has a source, and these are {len(chosen)}. Name a .eb file."
        )
    order = FetchOptions(to_check=[recipe.path for recipe, _ in chosen], archive=str(archive) if archive else None)
    # Reading a file accepts no licence. Building from it will ask.
    return survey_recipes(stack, chosen, order, [f"{OPTION}=.*"], {})


def _is_unproven(recipe: Recipe) -> bool:
    """EasyBuild has built each of its own recipes from the very archive that it pins."""
    return recipe.has_source_needs and not recipe.prebuilt_by and not resources.is_easybuilds_recipe(Path(recipe.path))


def _is_first_compilation(job: Job) -> bool:
    inputs = job.record.inputs if job.record else {}
    return any(inputs.get(name) != digest for name, digest in job.recipe.digests.items())
