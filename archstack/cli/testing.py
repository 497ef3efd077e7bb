"""`archstack test`."""

from __future__ import annotations

import sys
from collections import Counter
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archstack.cli.completion import recipe_names
from archstack.cli.options import AsJson, Launcher, Nodes, Root, Targets, print_json
from archstack.errors import ArchstackError, InputError, require_extra, trying_to
from archstack.model.launchers import LauncherName
from archstack.plumbing.console import say
from archstack.schedulers.registry import SchedulerName, scheduler_named
from archstack.stack.layout import Stack

if TYPE_CHECKING:
    from archstack.testing.cases import Case
    from archstack.testing.results import Result


def test(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="Software, modules or easystacks. Default: all.", autocompletion=recipe_names
        ),
    ] = None,
    target: Targets = None,
    only_list: Annotated[bool, typer.Option("--list", help="Only list the checks.")] = False,
    scheduler: Annotated[SchedulerName, typer.Option(help="Where to run them.")] = SchedulerName.LOCAL,
    site: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Slurm resources by target. Default: site.yml in the root.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
    work: Annotated[Path | None, typer.Option(metavar="DIR", help="Run in this folder, and keep the output.")] = None,
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, max=10**6, help="The limit for one check.")] = 900,
    root: Root = None,
    as_json: AsJson = False,
    nodes: Nodes = 1,
    launcher: Launcher = LauncherName.MPIRUN,
    dismiss: Annotated[
        str | None, typer.Option(metavar="CHECK", help="Forget that they failed this check, and run none.")
    ] = None,
) -> None:
    """Run the installed programs and check their results. By default, in every tree that can be run."""
    require_extra("studies", "reframe")
    from archstack.schedulers.allocation import require_job
    from archstack.stack.locks import reading
    from archstack.testing import keeping, runner
    from archstack.testing.cases import TreeChecks
    from archstack.testing.results import as_junit
    from archstack.testing.runner import workspace

    stack, is_local = Stack.locate(root), scheduler == SchedulerName.LOCAL
    if only_list and junit:
        raise InputError("--list runs nothing, so there are no results for --junit. Leave one of them out.")
    chosen_scheduler = scheduler_named(stack, scheduler, 1, site)
    cases = _chosen_cases(stack, names or [], target or [], is_local)
    if dismiss:
        for installation in keeping.dismiss(cases, stack, dismiss):
            print(f"{installation} no longer counts as having failed {dismiss}.")
        return
    if only_list:
        _show_list(cases, as_json)
        return

    if is_local:
        require_job(nodes, launcher)
    groups = groupby(cases, lambda case: case.tree)
    orders = [TreeChecks(stack, list(group), timeout, nodes, launcher) for _, group in groups]
    results: list[Result] = []
    installations: list[dict[str, object]] = []
    # Emptied first, so that a bad path costs no run, and an interrupted run leaves no earlier verdict.
    _write(junit, "")
    with (
        reading(stack.trees_seen_from(case.tree for case in cases), {case.module for case in cases}),
        workspace(stack, work, not is_local or nodes > 1) as folder,
        closing(runner.run(orders, chosen_scheduler, folder, say)) as trees,
    ):
        keeper = keeping.ResultRecorder(stack, cases)
        for tree_results in trees:
            results += tree_results.results
            installations += keeper.keep(tree_results)
            if not as_json:
                _show_tree(tree_results.results)
    results.sort(key=lambda result: cases.index(result.case))
    _write(junit, as_junit(results))
    if work:
        say(f"The checks' output is in {folder}.")
    _conclude(results, installations, as_json)


def _chosen_cases(stack: Stack, names: list[str], targets: list[str], is_local: bool) -> list[Case]:
    from archstack.stack.selection import inspect_host
    from archstack.testing.choosing import cases_in, testable_trees, trees_of_targets
    from archstack.testing.node import missing_hardware

    trees = testable_trees(stack)
    if targets:
        trees = trees_of_targets(trees, targets, inspect_host(stack))
    elif is_local:
        host = inspect_host(stack, with_gpus=True)
        if others := [tree for tree in trees if missing_hardware(host, tree.subdir, with_gpu=True)]:
            say(f"note: left out {', '.join(tree.subdir for tree in others)}, which this host cannot run.")
        trees = [tree for tree in trees if tree not in others]
    return cases_in(stack, trees, names)


def _show_list(cases: list[Case], as_json: bool) -> None:
    if as_json:
        print_json({"checks": [case.as_json() for case in cases]})
        return
    for (tree, module), group in groupby(cases, lambda case: (case.tree, case.module)):
        checks = (case.check.name if case.check.judges_values else "only that it loads" for case in group)
        print(f"{module} in {tree}: {', '.join(checks)}")


def _show_tree(results: list[Result]) -> None:
    node = results[0].node
    print(results[0].case.tree + (f" on {node}" if node else ""))
    shown = ""
    for result in results:
        print(f"  {_word(result):8} {result.case.module} {result.case.check.name}: {result.detail}")
        if result.output != shown:
            shown = result.output
            print("".join(f"    | {line}\n" for line in shown.splitlines()), end="")
    sys.stdout.flush()


def _word(result: Result) -> str:
    if result.verdict == "passed" and not result.case.check.judges_values:
        return "loads"
    if result.verdict in ("failed", "error"):
        return result.verdict.upper()
    return result.verdict


def _conclude(results: list[Result], installations: list[dict[str, object]], as_json: bool) -> None:
    counts = Counter(_word(result).lower() for result in results)
    if as_json:
        summary = {word: counts[word] for word in ("passed", "loads", "failed", "skipped", "error")}
        checks = [result.as_json() for result in results]
        print_json({"summary": summary, "checks": checks, "installations": installations})
    for reason, number in Counter(each["not_kept"] for each in installations if each["not_kept"]).items():
        say(f"note: the result was not kept for {number} of {len(installations)} installations: {reason}.")
    line = f"{counts['passed']} passed on values, {counts['loads']} only loaded, {counts['failed']} failed, "
    line += f"{counts['skipped']} skipped"
    if counts["error"]:
        line += f", {counts['error']} did not run"
    line += "."
    if counts["failed"] or counts["error"]:
        raise ArchstackError(line)
    say(line)


def _write(path: Path | None, text: str) -> None:
    with trying_to(f"write {path}", "Give --junit another file."):
        if path:
            path.write_text(text, encoding="utf-8")
