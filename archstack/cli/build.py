"""`archstack build`."""

from __future__ import annotations

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archstack.base import Base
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
from archstack.layout import Stack, TreeKind
from archstack.targets import Target, build_family, require_real_build_host

if TYPE_CHECKING:
    from archstack.build.easystack import Request
    from archstack.build.plan import Job, Plan
    from archstack.build.runner import Outcome
    from archstack.schedulers import Scheduler


class SchedulerName(StrEnum):
    LOCAL = "local"
    SLURM = "slurm"


def build(
    names: Annotated[
        list[str],
        typer.Argument(metavar="NAME...", help="Easystacks, software names or .eb files.", autocompletion=recipe_names),
    ],
    target: Targets = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be built, and why.")] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Build the named recipes even if they are current.")
    ] = False,
    jobs: Annotated[int, typer.Option("--jobs", min=1, help="How many recipes to build at once, locally.")] = 1,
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
) -> None:
    """Build what is missing or out of date, with its dependencies. The default target is this host."""
    from archstack.build.licences import acceptance_options
    from archstack.build.plan import plan
    from archstack.cli.progress import say
    from archstack.initfiles import write_init

    if keep_installed and (rebuild or rebuild_outdated):
        raise InputError("--keep-installed replaces nothing, so it cannot go with a rebuild. Leave one of them out.")
    stack = stack_on(root, base)
    targets = chosen_targets(stack, target)
    requests = chosen_requests(stack, names, affected_by)
    chosen_scheduler = scheduler_named(stack, scheduler, jobs, site)
    if not dry_run:
        require_real_build_host()
        stack.open_for_writing()
    planned = plan(stack, requests, targets, rebuild, keep_installed, rebuild_outdated)
    report_unsupported(planned, may_be_empty=bool(affected_by))
    todo = [job for job in planned.jobs if job.reason_to_build]
    for recipe in {job.recipe.module: job.recipe for job in planned.jobs}.values():
        for problem in recipe.known_problems:
            say(f"warning: {recipe.module} has a known problem. {problem}")
    _note_bootstraps(stack, todo)
    if dry_run:
        _show_plan(planned, as_json, verbose)
        return

    eb_options = acceptance_options(todo, accept_eula_for or [])
    write_init(stack)
    if not any(job.recipe.software == "Lmod" for job in todo):
        todo = jobs_for_lmod(stack, targets[0]) + todo
    for job in todo:
        job.resumes = resume
    builds_here = scheduler == SchedulerName.LOCAL
    outcomes = _stopped_by_sources(stack, todo, eb_options, builds_here, verbose, checks=not skip_source_check)
    outcomes = outcomes or run_jobs(stack, todo, chosen_scheduler, eb_options)
    if as_json:
        print_json(_as_json(planned, outcomes))
    built = sum(1 for outcome in outcomes if outcome.record)
    if built < len(outcomes):
        raise ArchstackError(f"{len(outcomes) - built} of {len(outcomes)} installations were not built.")
    _summarise(stack, planned, built)


def _note_bootstraps(stack: Stack, jobs: list[Job]) -> None:
    """Say why GCC is about to be compiled, unless that is the base that was chosen."""
    from archstack.base import COMPILER, GENERATIONS, base_of, chosen_base
    from archstack.cli.progress import say

    compilers = {job.recipe.module for job in jobs if job.recipe.software == COMPILER and not job.recipe.prebuilt_by}
    if not compilers or chosen_base(stack) == Base.SOURCE:
        return
    if base_of(stack) == Base.SOURCE:
        reason = f"no prebuilt base is locked for {build_family()}, so this host uses the source base"
    else:
        reason = f"the prebuilt base has only GCC {', '.join(GENERATIONS.values())}"
    say(
        f"note: {reason}. Bootstrapping {', '.join(sorted(compilers))} takes hours, "
        "and what it compiles needs this host's glibc."
    )


def _summarise(stack: Stack, planned: Plan, built: int) -> None:
    from archstack.cli.progress import say

    unchanged = [job for job in planned.jobs if not job.reason_to_build]
    kept = [job for job in unchanged if job.staleness]
    if outdated := [job for job in unchanged if job.outdated]:
        say(f"note: {len(outdated)} outdated. `archstack status` says why, and --rebuild-outdated rebuilds them.")
    counts = [f"{built} built", f"{len(unchanged) - len(kept)} up to date"]
    if kept:
        counts.append(f"{len(kept)} kept although stale")
    say(f"{', '.join(counts)}. To use them: source {stack.latest}/init/bash")


def chosen_requests(stack: Stack, names: list[str], affected_by: Path | None) -> list[Request]:
    from archstack.build.affected import affected_requests, read_changed
    from archstack.build.generations import generation_of
    from archstack.build.names import requests_for
    from archstack.cli.progress import say

    if affected_by:
        return affected_requests(stack, names, read_changed(affected_by))
    generation = generation_of(stack, names)
    requests = []
    for name in names:
        for request in requests_for(name, generation):
            if request.is_chosen:
                say(f"{name}: took {request.easyconfig} (this stack's generation is {generation})")
            requests.append(request)
    return requests


def jobs_for_lmod(stack: Stack, target: Target) -> list[Job]:
    """Nothing, if this host has an Lmod."""
    from archstack.build.names import lmod_easyconfig, requests_for
    from archstack.build.plan import plan
    from archstack.selection import inspect_host

    return [] if inspect_host(stack).lmod else plan(stack, requests_for(lmod_easyconfig().name), [target]).jobs


def _stopped_by_sources(
    stack: Stack, jobs: list[Job], eb_options: list[str], builds_here: bool, verbose: bool, checks: bool
) -> list[Outcome]:
    """Fetch and check first, so that nobody learns of a wrong source after hours of compiling. Empty if all is well."""
    from archstack.build import preflight
    from archstack.build.download_line import VERBOSE_VARIABLE
    from archstack.build.runner import Outcome, remembered
    from archstack.cli.progress import BuildProgress, say

    failures = {}
    for survey in preflight.survey_jobs(stack, jobs, eb_options, {VERBOSE_VARIABLE: "1"} if verbose else {}, checks):
        for warning in survey.warnings:
            say(f"warning: {survey.module}: {warning}")
        if failure := preflight.failure_of(survey, builds_here):
            failures[survey.module] = failure
    failed = {
        job: remembered(stack, Outcome(job, failure=failures[job.recipe.module]))
        for job in jobs
        if job.recipe.module in failures
    }
    if not failed:
        return []
    progress = BuildProgress(len(failures))
    for outcome in {job.recipe.module: outcome for job, outcome in failed.items()}.values():
        progress.finish(outcome)
    say("Nothing was built: every source is fetched and checked before the first build starts.")
    return [failed.get(job) or Outcome(job, blocked_by=next(iter(failed))) for job in jobs]


def scheduler_named(stack: Stack, name: SchedulerName, slots: int, site: Path | None) -> Scheduler:
    from archstack.schedulers.local import LocalScheduler
    from archstack.schedulers.site_file import SiteFile
    from archstack.schedulers.slurm import SlurmScheduler

    if name == SchedulerName.LOCAL:
        if site:
            raise InputError("A site file is for Slurm. Add --scheduler slurm, or leave --site out.")
        return LocalScheduler(slots)
    return SlurmScheduler(SiteFile.chosen(site, stack.site_file))


def run_jobs(stack: Stack, jobs: list[Job], scheduler: Scheduler, eb_options: list[str] | None = None) -> list[Outcome]:
    from archstack.build.runner import Runner
    from archstack.cli.progress import BuildProgress, say

    try:
        return Runner(stack, scheduler, BuildProgress(len(jobs)), eb_options or []).run(jobs)
    except KeyboardInterrupt:
        left = "The submitted jobs go on. " if scheduler.outlives_command else ""
        say(f"\nInterrupted. {left}Run the same command again to carry on, with --resume to keep what was compiled.")
        raise typer.Exit(130) from None


def report_unsupported(planned: Plan, may_be_empty: bool = False) -> None:
    from archstack.cli.progress import say

    targets_by_cause: dict[tuple[str, str], list[str]] = {}
    served = {job.recipe.software for job in planned.requested}
    for item in planned.unsupported:
        # Among several targets, nobody expects GPU software on those that have no GPU.
        if item.recipe.support.gpu_vendor and not item.target.accelerator and item.recipe.software in served:
            continue
        targets_by_cause.setdefault((item.recipe.module, item.reason), []).append(item.target.path)
    lines = [
        f"{module} is not for {', '.join(paths[:3])}{f' and {len(paths) - 3} more' if paths[3:] else ''}: {reason}."
        for (module, reason), paths in targets_by_cause.items()
    ]
    # Tools from the common tree are no answer to a request for a target that none of its software supports.
    is_empty = all(job.recipe.support.kind == TreeKind.COMMON for job in planned.requested)
    if lines and is_empty and not may_be_empty:
        raise InputError("\n".join([*lines, "Choose another target with --target."]))
    for line in lines:
        say(f"note: {line}")


def _show_plan(planned: Plan, as_json: bool, verbose: bool) -> None:
    if as_json:
        print_json(_as_json(planned, []))
        return
    for job in planned.jobs:
        if job.reason_to_build:
            print(f"build    {job} ({job.reason_to_build})")
        elif job.staleness or job.outdated:
            print(f"keep     {job} ({job.staleness or job.outdated})")
        else:
            print(f"current  {job}")
        if job.reason_to_build and job.tuning:
            if verbose:
                print(f"         flags: {job.tuning.flags}")
            if job.tuning.notice:
                print(f"         note: {job.tuning.notice}")


def _as_json(planned: Plan, outcomes: list[Outcome]) -> dict[str, object]:
    outcome_of = {outcome.job: outcome for outcome in outcomes}
    jobs = []
    for job in dict.fromkeys([*planned.jobs, *outcome_of]):
        outcome = outcome_of.get(job)
        if outcome is None:
            result = "planned" if job.reason_to_build else "kept" if job.staleness else "current"
        else:
            result = "built" if outcome.record else "failed" if outcome.failure else "skipped"
        jobs.append(
            {
                "module": job.recipe.module,
                "easyconfig": job.recipe.path,
                "prebuilt_by": job.recipe.prebuilt_by,
                "tree": job.tree.subdir,
                "key": job.key,
                "flags": job.tuning.flags if job.tuning else None,
                "reason": job.reason_to_build,
                "outdated": job.outdated,
                "known_problems": job.recipe.known_problems,
                "result": result,
                "failure": asdict(outcome.failure) if outcome and outcome.failure else None,
            }
        )
    unsupported = [
        {"module": item.recipe.module, "target": item.target.path, "reason": item.reason}
        for item in planned.unsupported
    ]
    return {"format": 1, "jobs": jobs, "unsupported": unsupported}
