"""Obtain, check and lock the sources of planned jobs before any of them starts, and see to their licences."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from archstack.build.affected import chosen_requests
from archstack.build.easystack import Request
from archstack.build.helper import ask_helper
from archstack.build.lookup import default_easystacks, lmod_easyconfig, requests_for, with_one_order
from archstack.build.plan import Job, jobs_for_lmod, plan, report_unsupported
from archstack.build.resolution import resolve
from archstack.eb.failure import Failure
from archstack.eb.recipe import Recipe
from archstack.eb.sources import SourceFile, SourceReport
from archstack.errors import InputError, trying_to
from archstack.model import resources
from archstack.model.audience import ANYONE, RecipeText, decision_on
from archstack.model.repository import audience_decisions, site_repository
from archstack.model.targets import Target
from archstack.plumbing.console import say
from archstack.plumbing.files import write_atomically
from archstack.stack.layout import Stack

EULA_OPTION = "--accept-eula-for"
MAX_LINE_LENGTH = 120  # of EasyBuild's style check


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
            stack, "sources.fetcher", request, (*options, *eb_options), variables, shows_progress=True, files=named
        )
        for survey in answer["surveys"]:
            files = [SourceFile(**file) for file in survey["files"]]
            surveys.setdefault(survey["module"], SourceReport(**{**survey, "files": files}))
    return list(surveys.values())


def may_download(job: Job) -> bool:
    """False if all its files lie beside the recipe, which saves starting EasyBuild."""
    paths = map(Path, (*job.recipe.input_files["sources"], *job.recipe.input_files["patches"]))
    return job.recipe.has_parts or any(not path.exists() and path.name != "checksums.json" for path in paths)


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
    return survey_recipes(stack, chosen, order, [f"{EULA_OPTION}=.*"], {})


def _is_unproven(recipe: Recipe) -> bool:
    """EasyBuild has built each of its own recipes from the very archive that it pins."""
    return recipe.has_source_needs and not recipe.prebuilt_by and not resources.is_easybuilds_recipe(Path(recipe.path))


def _is_first_compilation(job: Job) -> bool:
    return job.record is None or any(
        name in job.recipe.input_files for name in job.verdict.changed + job.verdict.optional
    )


def acceptance_options(jobs: list[Job], accepted: list[str]) -> list[str]:
    """Return the eb options that pass the user's acceptance on."""
    lists = [*accepted, os.environ.get("EASYBUILD_ACCEPT_EULA_FOR", "")]
    lists += [
        option.partition("=")[2] for job in jobs for option in job.options if option.startswith(f"{EULA_OPTION}=")
    ]
    names = {name.strip().lower() for listed in lists for name in listed.split(",")}
    licensed = {job.recipe.software: job.recipe.licence_to_accept for job in jobs if job.recipe.licence_to_accept}
    for software, licence in licensed.items():
        if software.lower() not in names:
            raise InputError(f"{software} has a licence: {licence}. If you accept it, add {EULA_OPTION} {software}.")
    if not licensed:
        return []
    return [f"{EULA_OPTION}={','.join(licensed)}"]


def restricted_jobs(jobs: list[Job]) -> set[Job]:
    """Return the jobs whose software will not be for anyone. Each job must come after its dependencies."""
    repository = site_repository()
    decisions = {}
    if repository:
        decisions = audience_decisions(repository.folder)

    @cache
    def is_restricted(module: str, path: str) -> bool:
        if decision := decision_on(module, decisions):
            return decision != ANYONE
        return RecipeText(Path(path)).restriction() is not None

    restricted: set[Job] = set()
    for job in jobs:
        if is_restricted(job.recipe.module, job.recipe.path) or not restricted.isdisjoint(job.dependencies):
            restricted.add(job)
    return restricted


def record_checksum(easyconfig: Path, name: str, sha256: str) -> Path:
    """Replace the recipe's `'name': None`; without one, use EasyBuild's checksums.json. Return the changed file."""
    text = easyconfig.read_bytes().decode()
    gap = re.search(rf"""^([^#\n]*?)(['"]){re.escape(name)}\2:\s*None""", text, flags=re.MULTILINE)
    if gap:
        rest_of_line = text[gap.end() :].partition("\n")[0]
        start, checksum = f"{gap[1]}{gap[2]}{name}{gap[2]}:", f"'{sha256}'"
        fits = len(f"{start} {checksum}{rest_of_line}") <= MAX_LINE_LENGTH
        entry = f"{start} {checksum}" if fits else f"{start}\n{' ' * len(gap[1])}{checksum}"
        return _write(easyconfig, text[: gap.start()] + entry + text[gap.end() :])
    table = easyconfig.with_name("checksums.json")
    known = {}
    if table.exists():
        known = json.loads(table.read_text())
    return _write(table, json.dumps({**known, name: sha256}, indent=2, sort_keys=True) + "\n")


def record_commit(easyconfig: Path, commit: str) -> bool:
    """Replace an abbreviated `source_commit` with the whole one. Return False if it is not written as plain text."""
    text = easyconfig.read_bytes().decode()
    pin = re.search(r"""^source_commit\s*=\s*(['"])([0-9a-f]+)\1""", text, flags=re.MULTILINE)
    if not pin or not commit.startswith(pin[2]):
        return False
    # If the archive's name is made from it, the checksum would then be recorded under another name.
    if re.search(r"""(?<!download_)filename['"]:[^,}]*source_commit|^sources\s*=\s*\[[^{]*source_commit""", text, re.M):
        return False
    _write(easyconfig, text[: pin.start(2)] + commit + text[pin.end(2) :])
    return True


def _write(path: Path, text: str) -> Path:
    with trying_to(f"write {path}", "Run this in a clone that you own."):
        write_atomically(path, text)
    return path


def lock_sources(surveys: list[SourceReport]) -> None:
    """Record the checksum of each file that has none, and each whole commit, unless its recipe is EasyBuild's."""
    for survey in surveys:
        easyconfig = Path(survey.easyconfig)
        if resources.is_easybuilds_recipe(easyconfig):
            continue
        for file in survey.files:
            if file.sha256:
                changed = record_checksum(easyconfig, file.name, file.sha256)
                file.is_locked = True
                say(f"locked {file.name} to {file.sha256} in {changed}")
            if file.commit and record_commit(easyconfig, file.commit):
                say(f"locked {file.name} to commit {file.commit} in {easyconfig}")


def obtain_named(
    stack: Stack,
    names: list[str],
    targets: list[Target],
    accepted: list[str] | None,
    import_from: Path | None,
    affected_by: Path | None = None,
    **variables: str,
) -> list[SourceReport]:
    """Download the sources of these recipes and their dependencies, or take them from the folder `import_from`."""
    requests = chosen_requests(stack, names or default_easystacks(), affected_by)
    stack.open_for_writing()
    planned = plan(stack, requests, targets)
    if not import_from:
        report_unsupported(planned, may_be_empty=bool(affected_by))
    jobs = planned.jobs
    if affected_by:
        jobs = [job for job in jobs + jobs_for_lmod(stack, targets[0]) if job.reason_to_build]
    elif import_from or "EASYBUILD_SOURCEPATH" in variables:
        # The site that these files are for may have no Lmod.
        jobs = jobs + plan(stack, requests_for(lmod_easyconfig().name), targets[:1]).jobs
    # Copying a file accepts no licence. Building from it will ask.
    options = [f"{EULA_OPTION}=.*"] if import_from else acceptance_options(jobs, accepted or [])
    return obtain(stack, jobs, options, import_from, not names, **variables)
