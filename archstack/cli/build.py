"""`archstack build`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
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
    confirm,
    print_json,
    require_known,
    stack_on,
)
from archstack.errors import ArchstackError, InputError, first_of
from archstack.model.repository import site_repository
from archstack.model.targets import require_real_build_host
from archstack.plumbing.console import say
from archstack.schedulers.registry import SchedulerName, scheduler_named
from archstack.stack.layout import Stack

if TYPE_CHECKING:
    from archstack.build.plan import Job, Plan
    from archstack.build.runner import Outcome


def build(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="Easystacks, software names or .eb files. Default: the repository's easystacks.",
            autocompletion=recipe_names,
        ),
    ] = None,
    target: Targets = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be built, and why.")] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Build the named recipes even if they are current.")
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", min=1, help="How many recipes to build at once, locally. Default: as many as fit."),
    ] = None,
    scheduler: Annotated[SchedulerName, typer.Option(help="Where to build.")] = SchedulerName.LOCAL,
    site: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Slurm resources by target. Default: site.yml in the root.")
    ] = None,
    accept_eula_for: AcceptedLicences = None,
    root: Root = None,
    as_json: AsJson = False,
    affected_by: AffectedBy = None,
    keep_installed: Annotated[
        bool, typer.Option("--keep-installed", help="Only add what is missing; replace nothing, even if it is stale.")
    ] = False,
    rebuild_outdated: Annotated[
        bool, typer.Option("--rebuild-outdated", help="Also rebuild what another EasyBuild or other options built.")
    ] = False,
    base: ChosenBase = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show each download's address, and flags.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Take a failed or interrupted build up again at the step that it was in.")
    ] = False,
    skip_source_check: Annotated[
        bool, typer.Option("--skip-source-check", help="Do not try the recipes on their sources before compiling.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Also rebuild what is installed on what is replaced.")
    ] = False,
    accept_replacement: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE", help="Rebuild this library, and keep its dependants if it proves compatible."),
    ] = None,
) -> None:
    """Build what is missing or stale, with its dependencies, for the repository's targets or for this host."""
    from archstack.build.affected import chosen_requests
    from archstack.build.building import BuildChoices, carry_out, warn_about
    from archstack.build.dependants import with_dependants
    from archstack.build.lookup import default_easystacks
    from archstack.build.plan import Replacing, plan, report_unsupported
    from archstack.build.resolution import described
    from archstack.schedulers.capacity import Capacity

    if keep_installed and (rebuild or rebuild_outdated or accept_replacement):
        raise InputError("--keep-installed replaces nothing, so it cannot go with a rebuild. Leave one of them out.")
    if not names and site_repository() and (affected_by or not accept_replacement):
        names = default_easystacks()
    if not (names or accept_replacement):
        raise InputError("Missing argument: name what to build, such as `quick`, or give --repo one with easystacks.")
    stack = stack_on(root, base)
    targets = chosen_targets(stack, target)
    require_known(stack, targets)
    requests = chosen_requests(stack, names or [], affected_by)
    chosen_scheduler = scheduler_named(stack, scheduler, jobs or Capacity.of_this_process().builds, site)
    if not dry_run:
        require_real_build_host()
        stack.open_for_writing()
    replacement, replacing = None, Replacing()
    if accept_replacement:
        from archstack.upkeep.replacing import replacement_of

        replacement = replacement_of(stack, accept_replacement, targets)
        requests, replacing = [*requests, *replacement.requests], replacement.replacing
    plan_with = partial(
        plan, stack, requests, targets, rebuild, keep_installed, rebuild_outdated, replacing=replacing, goes_on=True
    )
    planned, dependants = with_dependants(stack, targets, plan_with, mends=yes and not keep_installed)
    report_unsupported(planned, may_be_empty=bool(affected_by))
    warn_about(stack, planned)
    if planned.problems:
        say(f"These recipes are left out:\n{described(planned.problems)}")
    if dry_run:
        _show_plan(stack, planned, as_json, verbose)
        _fail_if_left_out(planned)
        return

    dependants += [job for job in planned.jobs if job.place in replacing.copies]
    if dependants and not yes:
        _ask_about(dependants)
    choices = BuildChoices(
        accept_eula_for or [], scheduler == SchedulerName.LOCAL, not skip_source_check, resume, verbose
    )

    def run(chosen: list[Job]) -> list[Outcome]:
        return carry_out(stack, replace(planned, jobs=chosen), targets[0], chosen_scheduler, choices)

    objections: list[str] = []
    if replacement and replacement.earlier:
        outcomes, objections = replacement.carry_out(planned, run, chosen_scheduler)
    else:
        outcomes = run(planned.jobs)
    if as_json:
        print_json(_as_json(stack, planned, outcomes))
    if objections:
        raise ArchstackError(
            "\n  ".join(["The replacement is refused, and the earlier build is in place:", *objections])
        )
    built = sum(1 for outcome in outcomes if outcome.record)
    if built < len(outcomes):
        raise ArchstackError(f"{len(outcomes) - built} of {len(outcomes)} installations were not built.")
    _summarise(stack, planned, [outcome.result for outcome in outcomes])
    _fail_if_left_out(planned)


def _fail_if_left_out(planned: Plan) -> None:
    if planned.problems:
        names = first_of([Path(name).name for name in planned.problems], 5)
        raise InputError(f"{', '.join(names)} could not be planned, for the reasons above.")


def _ask_about(dependants: list[Job]) -> None:
    """Go on only if the user agrees to rebuild the software that stands on what is replaced."""
    lines = [f"  {job} ({job.reason_to_build})" for job in dependants]
    say("\n".join(["This build replaces what other software stands on, so that must be rebuilt too:", *lines]))
    if not sys.stdin.isatty():
        raise InputError("Nothing was built. Add --yes to rebuild it, or --keep-installed to replace nothing.")
    confirm([], yes=False)


def _summarise(stack: Stack, planned: Plan, results: list[str]) -> None:
    unchanged = [job for job in planned.jobs if not job.has_work]
    kept = [job for job in unchanged if job.verdict.staleness]
    if outdated := [job for job in unchanged if job.outdated]:
        say(f"note: {len(outdated)} outdated. `archstack status` says why, and --rebuild-outdated rebuilds them.")
    counts = [f"{results.count('built')} built", f"{len(unchanged) - len(kept)} up to date"]
    if "checked" in results:
        counts.append(f"{results.count('checked')} checked again")
    if kept:
        counts.append(f"{len(kept)} kept although stale")
    say(f"{', '.join(counts)}. To use them: source {stack.init_for_users}/bash")
    if stack.live_version != stack.version:
        say(f"Users still get {stack.live_version}. `archstack promote {stack.version}` gives them this version.")


def _show_plan(stack: Stack, planned: Plan, as_json: bool, verbose: bool) -> None:
    if as_json:
        print_json(_as_json(stack, planned, []))
        return
    sys.stdout.writelines(f"{line}\n" for job in planned.jobs for line in _described(job, verbose))


def _described(job: Job, verbose: bool) -> Iterator[str]:
    if job.is_retest:
        yield f"check    {job} ({job.reason_to_check})"
        return
    if not job.reason_to_build:
        remark = job.verdict.staleness or job.outdated
        yield f"keep     {job} ({remark})" if remark else f"current  {job}"
        return
    yield f"build    {job} ({job.reason_to_build})"
    if verbose or job.is_installed or not job.recipe.is_shipped:
        yield f"         recipe: {job.recipe.path}"
    if job.tuning and verbose:
        yield f"         flags: {job.tuning.flags}"
    if job.tuning and job.tuning.notice:
        yield f"         note: {job.tuning.notice}"


def _as_json(stack: Stack, planned: Plan, outcomes: list[Outcome]) -> dict[str, object]:
    from archstack.build import JobReport
    from archstack.build.sources import restricted_jobs

    outcome_of = {outcome.job: outcome for outcome in outcomes}
    jobs = []
    restricted = restricted_jobs(planned.jobs)
    for job in dict.fromkeys([*planned.jobs, *outcome_of]):
        outcome = outcome_of.get(job)
        result = "current"
        if job.verdict.staleness:
            result = "kept"
        if outcome:
            result = outcome.result
        elif job.has_work:
            result = "planned"
        report = JobReport(
            job.recipe.module,
            job.recipe.path,
            job.tree.subdir,
            job.key,
            result,
            reason=job.reason_to_build,
            is_retest=job.is_retest,
            outdated=job.outdated,
            prebuilt_by=job.recipe.prebuilt_by,
            flags=job.tuning.flags if job.tuning else None,
            known_problems=job.recipe.known_problems,
            is_restricted=job in restricted,
            failure=outcome.failure if outcome else None,
        )
        jobs.append(vars(report) | {"failure": report.failure and asdict(report.failure)})
    unsupported = [
        {"module": item.recipe.module, "target": item.target.path, "reason": item.reason}
        for item in planned.unsupported
    ]
    return {"version": stack.version, "jobs": jobs, "unsupported": unsupported, "left_out": planned.problems}
