"""What is installed where, set against what should be."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from archstack.build.evidence import Ledger
from archstack.build.failed import failed_builds
from archstack.build.plan import Plan
from archstack.model.repository import repositories
from archstack.model.trees import TreeKind
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import Record


@dataclass(frozen=True)
class Cell:
    module: str
    tree: str
    state: str  # tested, compiled, rehearsed, failed, stale, missing, unsupported or unknown
    note: str
    key: str | None = None  # of what is installed
    evidence: str | None = None  # of the recipe: the strongest that a repository has a record of
    outdated: str | None = None  # why `build --rebuild-outdated` would rebuild it


def cells(stack: Stack, planned: Plan, with_unlisted: bool, trees: Iterable[Tree] = ()) -> list[Cell]:
    """Return a cell for each job and unsupported pair; on request also for what else is installed or has failed."""
    found: dict[tuple[str, str], Cell] = {}
    ledgers = [Ledger(repository.evidence) for repository in repositories()]
    failures = failed_builds(stack)
    levels: dict[str, str | None] = {}
    tree_of = cache(lambda target, kind: stack.trees(target).of_kind(kind).subdir)
    for job in planned.jobs:
        # A failure says nothing of a recipe that has changed since.
        failure = failures.pop((job.recipe.module, job.tree.subdir), None)
        failure = failure if failure and failure.key == job.key else None
        # The dozens of EasyBuild's recipes under an easystack are listed once they are installed, or if asked for.
        is_background = not job.is_requested and (job.recipe.is_easybuilds or job.recipe.is_base)
        if with_unlisted and is_background and not (job.is_installed or failure):
            continue
        if job.record and not job.reason_to_build:
            state, note = _state_and_note(job.record, job.tree)
            note = "; ".join(filter(None, [note, job.outdated]))
        else:
            state, note = ("stale", job.reason_to_build or "") if job.is_installed else ("missing", "")
        if failure:
            state, note = state if job.is_installed else "failed", "; ".join(filter(None, [note, failure.note]))
        key = job.record.key if job.record else None
        if job.recipe.path not in levels:
            levels[job.recipe.path] = next(filter(None, (ledger.level(job.recipe) for ledger in ledgers)), None)
        cell = Cell(job.recipe.module, job.tree.subdir, state, note, key, levels[job.recipe.path], job.outdated)
        found[job.recipe.module, job.tree.subdir] = cell
    for item in planned.unsupported:
        # GPU software is never in a CPU tree, so there is no hole to explain.
        if item.target.accelerator or item.recipe.support.kind != TreeKind.ACCELERATOR:
            subdir = tree_of(item.target, item.recipe.support.kind)
            found[item.recipe.module, subdir] = Cell(item.recipe.module, subdir, "unsupported", item.reason)
    shown = {*(subdir for _, subdir in found), *(tree.subdir for tree in trees)}
    for tree in stack.installed_trees() if with_unlisted else ():
        for module in tree.installed_modules() if tree.subdir in shown else ():
            if (module, tree.subdir) not in found:
                record = Record.load(tree, module)
                state, note = _state_and_note(record, tree) if record else ("stale", "it has no record")
                if record and state != "failed":
                    state, note = "unknown", f"{state} when built, but its recipe cannot be found or read now"
                found[module, tree.subdir] = Cell(module, tree.subdir, state, note, record.key if record else None)
    for place, failure in failures.items() if with_unlisted else ():
        if place in found:
            found[place] = replace(found[place], note="; ".join(filter(None, [found[place].note, failure.note])))
        elif failure.tree in shown:
            found[place] = Cell(*place, "failed", failure.note)
    return list(found.values())


def _state_and_note(record: Record, tree: Tree) -> tuple[str, str]:
    standing = record.standing(tree)
    return standing.state, standing.record.remarks
