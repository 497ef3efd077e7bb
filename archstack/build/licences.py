"""The licences of what is about to be built: those to accept first, and those that keep it from outsiders."""

import os
from functools import cache
from pathlib import Path

from archstack.build.plan import Job
from archstack.errors import InputError
from archstack.model.audience import ANYONE, RecipeText, decision_on
from archstack.model.repository import audience_decisions, site_repository

OPTION = "--accept-eula-for"


def acceptance_options(jobs: list[Job], accepted: list[str]) -> list[str]:
    """Return the eb options that pass the user's acceptance on."""
    lists = [*accepted, os.environ.get("EASYBUILD_ACCEPT_EULA_FOR", "")]
    lists += [option.partition("=")[2] for job in jobs for option in job.options if option.startswith(f"{OPTION}=")]
    names = {name.strip().lower() for listed in lists for name in listed.split(",")}
    licensed = {job.recipe.software: job.recipe.licence_to_accept for job in jobs if job.recipe.licence_to_accept}
    for software, licence in licensed.items():
        if software.lower() not in names:
            raise InputError(f"{software} has a licence: {licence}. If you accept it, add {OPTION} {software}.")
    return [f"{OPTION}={','.join(licensed)}"] if licensed else []


def restricted_jobs(jobs: list[Job]) -> set[Job]:
    """Return the jobs whose software will not be for anyone. Each job must come after its dependencies."""
    repository = site_repository()
    decisions = audience_decisions(repository.folder) if repository else {}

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
