"""Obtain the sources of what a command names, for `archstack sources`."""

from pathlib import Path

from archstack.build.building import jobs_for_lmod
from archstack.build.licences import OPTION, acceptance_options
from archstack.build.names import default_easystacks, lmod_easyconfig, requests_for
from archstack.build.plan import plan
from archstack.build.requests import chosen_requests, report_unsupported
from archstack.build.sources import obtain
from archstack.eb.source_reports import SourceReport
from archstack.model.targets import Target
from archstack.stack.layout import Stack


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
    options = [f"{OPTION}=.*"] if import_from else acceptance_options(jobs, accepted or [])
    return obtain(stack, jobs, options, import_from, not names, **variables)
