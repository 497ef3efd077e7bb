"""`archstack bench`."""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archstack.cli.options import AsJson, Launcher, Nodes, Root, Targets, chosen_targets, print_json
from archstack.errors import ArchstackError, InputError, did_you_mean
from archstack.model.launchers import LauncherName
from archstack.plumbing.console import say
from archstack.plumbing.locks import Busy, holding
from archstack.schedulers.registry import SchedulerName
from archstack.stack.layout import Stack

if TYPE_CHECKING:
    from archstack.model.targets import Cpu, Target
    from archstack.studies.definition import Study
    from archstack.studies.results import Results


def bench(
    name: Annotated[
        str | None, typer.Argument(metavar="[STUDY]", help="A name or a .yml file. None lists them.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For the results. Default: bench-STUDY.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Run the original matrix, whatever the machine.")] = False,
    repeat: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Runs of each point.")] = 5,
    code: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this code, such as port.")] = None,
    module: Annotated[list[str] | None, typer.Option(metavar="NAME/VERSION", help="Use this build of a code.")] = None,
    target: Targets = None,
    cores: Annotated[int | None, typer.Option(min=1, max=32768, metavar="N", help="Fit to so many cores.")] = None,
    time_limit: Annotated[int, typer.Option(min=1, max=10**7, metavar="SECONDS", help="For each run.")] = 3600,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the points.")] = False,
    scheduler: Annotated[SchedulerName, typer.Option(help="Where to run.")] = SchedulerName.LOCAL,
    site: Annotated[Path | None, typer.Option(metavar="FILE", help="Slurm resources. Default: site.yml.")] = None,
    root: Root = None,
    as_json: AsJson = False,
    nodes: Nodes = 1,
    launcher: Launcher = LauncherName.MPIRUN,
) -> None:
    """Run a scaling study. Run it again to go on after an interruption."""
    from archstack.schedulers.allocation import require_job
    from archstack.studies.codes import CODES
    from archstack.studies.definition import built_in, find_study
    from archstack.studies.machine import inspect_nodes
    from archstack.studies.planning import Choices, plan

    if name is None:
        _list_studies([find_study(each) for each in built_in()], as_json)
        return
    stack, study = Stack.locate(root), find_study(name)
    known = {each.lower(): each for each in (*CODES, *study.programs)}
    named = [each.strip().lower() for listed in code or [] for each in listed.split(",")]
    if unknown := next((each for each in named if each not in known), None):
        raise InputError(f"Unknown code {unknown!r}.{did_you_mean(unknown, known)} Choose from {', '.join(known)}.")
    codes = [known[each] for each in named]
    if site and scheduler == SchedulerName.LOCAL:
        raise InputError("A site file is for Slurm. Add --scheduler slurm, or leave --site out.")
    if paper and cores:
        raise InputError("--paper is not fitted to any number of cores. Leave out one of --paper and --cores.")
    folder = (out or Path(f"bench-{study.name}")).absolute()

    if scheduler == SchedulerName.SLURM and not dry_run:
        # The node fits the study to itself.
        options = {"repeat": repeat, "time-limit": time_limit, "cores": cores, "nodes": nodes, "launcher": launcher}
        arguments = [f"--{key}={value}" for key, value in options.items() if value]
        for key, names in {"code": codes, "module": module or [], "target": target or []}.items():
            arguments += [f"--{key}={each}" for each in names]
        if paper:
            arguments.append("--paper")
        arguments += ["--", str(study.path.absolute())]
        node = None
        if _names_trees(target):
            node = chosen_targets(stack, target)[0]
        _finish(_through_slurm(stack, arguments, folder, site, node, nodes), folder, as_json)
        return
    if dry_run:
        # No job exists yet, so its nodes are taken to be like this host.
        machine, runnable = inspect_nodes(stack, 1)
        machine = replace(machine, nodes=nodes)
    else:
        require_job(nodes, launcher)
        machine, runnable = inspect_nodes(stack, nodes)
    cores, cpus = cores or nodes * len(machine.cpus), _trees(stack, target, runnable)
    choices = Choices(paper, repeat, cores, cpus, bool(target), codes, module or [], launcher.value)
    planned = plan(stack, study, machine, choices)
    for line in planned.left_out:
        say(f"note: {line}")
    if dry_run:
        _show_plan(planned, as_json)
    else:
        _finish(_here(stack, study, planned, folder, time_limit), folder, as_json)


def _names_trees(texts: list[str] | None) -> bool:
    return bool(texts) and "all" not in map(str.lower, texts or [])


def _trees(stack: Stack, texts: list[str] | None, runnable: list[Cpu]) -> list[Cpu]:
    if not _names_trees(texts):
        return runnable
    chosen = list(dict.fromkeys(target.cpu for target in chosen_targets(stack, texts)))
    if foreign := next((cpu for cpu in chosen if cpu not in runnable), None):
        raise InputError(
            f"This host, or another node of its job, cannot run {foreign.path}. Use nodes that can,"
            " as with --scheduler slurm."
        )
    return chosen


def _here(stack: Stack, study: Study, planned: Results, folder: Path, time_limit: int) -> Results:
    from archstack.studies.running import LOCK_FILE, make_folder, measure, resume
    from archstack.studies.tables import write_tables

    make_folder(folder)
    try:
        with holding(folder / LOCK_FILE, seconds=0):
            results = resume(planned, folder)
            measure(stack, results, folder, time_limit, say)
            write_tables(results, study.columns, folder)
    except Busy as error:
        raise InputError(f"Another study is running in {folder}. Wait for it, or choose another --out.") from error
    except OSError as error:
        raise ArchstackError(f"Cannot write to {folder}: {error}. Mend that, and run this again to go on.") from error
    except KeyboardInterrupt:
        say("\nInterrupted. Run the same command again to carry on.")
        raise typer.Exit(130) from None
    return results


def _through_slurm(
    stack: Stack, arguments: list[str], folder: Path, site: Path | None, node: Target | None, nodes: int
) -> Results:
    from archstack.schedulers.site_file import SiteFile
    from archstack.studies.batch import run_as_job

    resources = SiteFile.chosen(site, stack.site_file)
    command = [sys.executable, "-P", "-m", "archstack", "bench", f"--root={stack.root}", f"--out={folder}"]
    command += [f"--stack-version={stack.version}", *arguments]
    try:
        return run_as_job(command, folder, resources, node, say, nodes)
    except KeyboardInterrupt:
        say("\nInterrupted. The job goes on; run the same command again to wait for it.")
        raise typer.Exit(130) from None


def _finish(results: Results, folder: Path, as_json: bool) -> None:
    from archstack.report.table import table_text

    if as_json:
        print_json(results.as_json())
    else:
        print(table_text(results))
    sys.stdout.flush()
    if failed := sum(1 for point in results.points if point.failure):
        raise ArchstackError(f"{failed} of {len(results.points)} points failed. The results are in {folder}.")
    say(f"The results are in {folder}. `archstack report` plots them.")


def _show_plan(planned: Results, as_json: bool) -> None:
    if as_json:
        print_json(planned.as_json())
        return
    for point in planned.points:
        launcher = ""
        if point.launcher:
            launcher = f"{point.launcher} -n {point.ranks} "
        notes = f"threads: {point.threads}, {point.target}"
        if point.nodes > 1:
            notes += f", {point.nodes} nodes"
        if point.oversubscribed:
            notes += ", oversubscribed"
        print(f"{point.code:11} {point.series:8} {launcher}{' '.join(point.command)}  ({notes})")


def _list_studies(studies: list[Study], as_json: bool) -> None:
    if as_json:
        print_json({"studies": {study.name: study.description for study in studies}})
        return
    for study in studies:
        print(f"{study.name:23} {study.description}")
