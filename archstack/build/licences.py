"""Refuse, before anything is built, what needs a licence that the user has not accepted."""

import os

from archstack.build.plan import Job
from archstack.errors import InputError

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
