"""Carry a plan out: check the licences and the sources, write the init files, and run the jobs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from archstack.build import sources
from archstack.build.lookup import software_folders
from archstack.build.plan import Job, Plan, jobs_for_lmod
from archstack.build.progress import BuildProgress
from archstack.build.runner import Outcome, Runner, remembered
from archstack.build.sources import acceptance_options
from archstack.eb import confinement
from archstack.eb.configuration import users_hooks
from archstack.eb.init_folder import write_init
from archstack.eb.sources import VERBOSE_VARIABLE
from archstack.errors import InputError, Interrupted, did_you_mean
from archstack.model.repository import own_easyconfigs, site_repository, software_of
from archstack.model.targets import Target, build_family
from archstack.plumbing import locks, sandbox
from archstack.plumbing.console import say
from archstack.plumbing.files import write_atomically
from archstack.schedulers import Scheduler
from archstack.stack import sharing
from archstack.stack.base import COMPILER, Base, base_of, chosen_base, locked_generations
from archstack.stack.layout import Stack
from archstack.stack.locks import building_in
from archstack.stack.selection import inspect_host


@dataclass(frozen=True)
class BuildChoices:
    accepted_licences: Sequence[str] = ()
    builds_here: bool = True  # so this host must have the recipes' packages
    checks_sources: bool = True
    resumes: bool = False
    is_verbose: bool = False


def warn_about(stack: Stack, planned: Plan) -> None:
    """Tell the user what in the plan they may not expect."""
    for recipe in {job.recipe.module: job.recipe for job in planned.jobs}.values():
        for problem in recipe.known_problems:
            say(f"warning: {recipe.module} has a known problem. {problem}")
    jobs = [job for job in planned.jobs if job.reason_to_build]
    _note_bootstraps(stack, jobs)
    _note_site_settings(jobs)
    _note_sharing_choices(stack, planned)


def _note_sharing_choices(stack: Stack, planned: Plan) -> None:
    """Name the entries of `tuned` and `shared` that have no effect."""
    repository = site_repository()
    if not repository:
        return
    known = {job.recipe.software for job in planned.jobs}
    if repository.sharing:
        known |= {*software_folders(), *map(software_of, own_easyconfigs())}
    for name, choice in repository.sharing:
        software = name.partition("/")[0]
        if software not in known:
            say(f"warning: `{choice}` lists {software}, which has no recipe.{did_you_mean(software, known)}")
    for name in sharing.ignored_choices(stack):
        say(
            f"note: {name} stays where it is installed, whatever `tuned` and `shared` say now. "
            "To move it, remove it with its dependants first, or start a new version of the stack."
        )


def _note_missing_sandbox() -> None:
    if os.environ.get(sandbox.CONTAINMENT_VARIABLE) != "detect" and (reason := sandbox.obstacle()):
        say(
            f"warning: builds run without a sandbox, because {reason} Until then, a recipe can read and change all of "
            "your files, and only changes to the stack are detected."
        )


def _require_locks_across_nodes(stack: Stack) -> None:
    if option := locks.option_that_binds_one_node(stack.root):
        raise InputError(
            f"The file system of {stack.root} is mounted with `{option}`, so jobs on two nodes would not see each "
            f"other's file locks. {locks.REMEDY} Or build on one node, with --scheduler local."
        )


def _note_site_settings(jobs: list[Job]) -> None:
    repository = site_repository()
    if hooks := users_hooks():
        say(f"note: `build` leaves out EASYBUILD_HOOKS. To run {hooks}, list it in a repository's archstack.toml.")
    for job in jobs:
        if job.record and job.record.repository and not repository:
            say(f"warning: {job} was built with the repository {job.record.repository}. Did you forget --repo?")
    folders = repository.external_modules if repository else ()
    for module in sorted({module for job in jobs for module in job.recipe.external_modules}):
        if not any((folder / f"{module}{ending}").exists() for folder in folders for ending in ("", ".lua")):
            say(f"warning: found no external module {module}. Add its folder to external_modules in archstack.toml.")


def carry_out(
    stack: Stack, planned: Plan, target: Target, scheduler: Scheduler, choices: BuildChoices
) -> list[Outcome]:
    """Build what the plan says must be built. If this host has no Lmod, install one first, for that target."""
    jobs = [job for job in planned.jobs if job.has_work]
    eb_options = acceptance_options(jobs, list(choices.accepted_licences))
    if jobs and not choices.builds_here:
        _require_locks_across_nodes(stack)
    write_init(stack, {job.tree for job in planned.jobs})
    _note_requests(planned)
    if not any(job.recipe.software == "Lmod" for job in jobs):
        jobs = jobs_for_lmod(stack, target) + jobs
    for job in jobs:
        job.resumes = choices.resumes
    if jobs and choices.builds_here:
        confinement.added_folders(os.environ)
    if jobs:
        say(f"Building in version {stack.version}.")
        _note_missing_sandbox()
    with building_in(stack):
        outcomes = _stopped_by_sources(stack, jobs, eb_options, choices)
        others = [job for job in jobs if job not in outcomes]
        if outcomes and others:
            say(f"Building the {len(others)} installations that do not depend on that.")
        for outcome in run_jobs(stack, others, scheduler, eb_options):
            outcomes[outcome.job] = outcome
    return [outcomes[job] for job in jobs]


def _note_requests(planned: Plan) -> None:
    """Keep what was named from `clean`, which takes away what was built only for other software."""
    for marker in (job.tree.request_marker(job.recipe.module) for job in planned.requested):
        if not marker.exists():
            write_atomically(marker, "")


def run_jobs(stack: Stack, jobs: list[Job], scheduler: Scheduler, eb_options: list[str] | None = None) -> list[Outcome]:
    try:
        return Runner(stack, scheduler, BuildProgress(len(jobs)), eb_options or []).run(jobs)
    except KeyboardInterrupt:
        left = ""
        if scheduler.outlives_command:
            left = "The submitted jobs go on. "
        raise Interrupted(
            f"{left}Run the same command again to carry on, with --resume to keep what was compiled."
        ) from None


def _stopped_by_sources(
    stack: Stack, jobs: list[Job], eb_options: list[str], choices: BuildChoices
) -> dict[Job, Outcome]:
    """Return the outcomes of the jobs whose sources are missing or wrong, and of those that depend on them.

    Sources are fetched and checked first, so that nobody learns of a wrong one after hours of compiling.
    """
    failures, builds = {}, [job for job in jobs if not job.is_retest]
    variables = {}
    if choices.is_verbose:
        variables = {VERBOSE_VARIABLE: "1"}
    for survey in sources.survey_jobs(stack, builds, eb_options, variables, choices.checks_sources):
        for warning in survey.warnings:
            say(f"warning: {survey.module}: {warning}")
        if failure := sources.failure_of(survey, choices.builds_here):
            failures[survey.module] = failure
    stopped: dict[Job, Outcome] = {}
    progress = BuildProgress(len(failures))
    shown = set()
    for job in jobs:
        if (failure := failures.get(job.recipe.module)) and not job.is_retest:
            stopped[job] = remembered(stack, Outcome(job, failure=failure))
            # The sources are the same for every target.
            if job.recipe.module not in shown:
                shown.add(job.recipe.module)
                progress.finish(stopped[job])
    # EasyBuild cannot run without Lmod.
    lmod = [job for job in stopped if job.recipe.software == "Lmod" and not inspect_host(stack).lmod]
    for job in jobs:
        culprits = [each for each in (*lmod, *job.dependencies) if each in stopped]
        if culprits and job not in stopped:
            stopped[job] = Outcome(job, blocked_by=stopped[culprits[0]].blocked_by or culprits[0])
    return stopped


def _note_bootstraps(stack: Stack, jobs: list[Job]) -> None:
    """Say why GCC is about to be compiled, unless that is the base that was chosen."""
    compilers = {job.recipe.module for job in jobs if job.recipe.software == COMPILER and not job.recipe.prebuilt_by}
    compilers.discard(f"{COMPILER}/system")
    if not compilers or chosen_base(stack) == Base.SOURCE:
        return
    if base_of(stack) == Base.SOURCE:
        reason = f"no prebuilt base is locked for {build_family()}, so this host uses the source base"
    else:
        reason = f"the prebuilt base has only GCC {', '.join(locked_generations(site_repository()).values())}"
    say(
        f"note: {reason}. Bootstrapping {', '.join(sorted(compilers))} takes hours, "
        "and what it compiles needs this host's glibc."
    )
