"""Replace a library by a compatible build, and keep the software that stands on it.

The new build's record names the builds that it stands in for only once all checks have passed. Until then its
dependants count as stale, and a copy of the earlier build is kept, so a command that is killed can be run again.
"""

import contextlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from archstack.audit.interface import Library, Uses
from archstack.build.dependants import requests_of_installed, with_all_above
from archstack.build.easystack import Request
from archstack.build.plan import Job, Plan, Replacing, plan
from archstack.build.runner import Outcome
from archstack.errors import InputError, first_of
from archstack.model.targets import Target, target_of_tree
from archstack.plumbing.console import say
from archstack.plumbing.files import copy_atomically, remove_tree, write_atomically
from archstack.plumbing.locks import holding
from archstack.schedulers import Scheduler
from archstack.stack import damage
from archstack.stack.access import close_to_others, give_to_group
from archstack.stack.audiences import audience_of_record
from archstack.stack.graph import AfterChanges, Graph, Installation, hidden_builds, module_named
from archstack.stack.layout import Place, Stack, Tree
from archstack.stack.records import Record
from archstack.stack.selection import inspect_host
from archstack.stack.transaction import Transaction
from archstack.testing.cases import Case, TreeChecks, cases_of
from archstack.testing.catalogue import checks_of
from archstack.upkeep.removal import with_extensions

MAX_LISTED = 20
SECONDS_FOR_CHECK = 900


@dataclass
class Replacement:
    """What `build --accept-replacement` does besides building."""

    stack: Stack
    requests: list[Request] = field(default_factory=list)  # of the libraries
    replacing: Replacing = field(default_factory=Replacing)
    earlier: list[Installation] = field(default_factory=list)  # the builds that are replaced

    def carry_out(
        self, planned: Plan, build: Callable[[list[Job]], list[Outcome]], scheduler: Scheduler
    ) -> tuple[list[Outcome], list[str]]:
        """Run the plan's jobs with `build`. Return their outcomes, and the reasons if the replacement was undone."""
        first = _needed_for_verdict(planned)
        with contextlib.ExitStack() as held:
            for each in self.earlier:
                held.enter_context(holding(self._tree_of(each.place).replacing_lock(each.module)))
                self._keep_copy(each)
            retests = {path: _content_of(path) for path in map(self._retest_file, self._places_under_trial)}
            try:
                outcomes = build(first)
                objections = [f"{each.job} {each.result}" for each in outcomes if each.failure]
                objections = objections or self._missing_symbols() or self._wrong_values(scheduler)
            except BaseException:
                self._undo(retests)
                raise
            if objections:
                self._undo(retests)
                return outcomes, first_of(objections, MAX_LISTED)
            self._accept()
        return [*outcomes, *build([job for job in planned.jobs if job not in first])], []

    @property
    def _places_under_trial(self) -> list[Place]:
        return [*self.replacing.keys, *self.replacing.checked]

    def _tree_of(self, place: Place) -> Tree:
        return place.tree_in(self.stack.root)

    def _retest_file(self, place: Place) -> Path:
        return self._tree_of(place).retest_file(place.module)

    def _keep_copy(self, earlier: Installation) -> None:
        module, kept = earlier.module, self._tree_of(earlier.place).for_replaced(earlier.module)
        if earlier.tree == kept:
            return
        remove_tree(kept.prefix)
        kept.prefix.mkdir()
        close_to_others(kept.prefix, self.stack.is_shared)
        shutil.copytree(earlier.tree.installation(module), kept.installation(module), symlinks=True)
        # Last, since it says that the copy is whole.
        copy_atomically(earlier.tree.module_file(module), kept.module_file(module))

    def _missing_symbols(self) -> list[str]:
        """Check the new builds where they are. In a sandbox, their workers did that before they were put there."""
        lines = []
        for place, uses in self.replacing.uses.items():
            folder = self._tree_of(place).installation(place.module)
            lines += Library(folder, folder).lacks(uses)
        return lines

    def _wrong_values(self, scheduler: Scheduler) -> list[str]:
        """Run the checks of `archstack test` that judge the dependants' results. A node skips what it cannot run."""
        from archstack.testing import runner

        cases: list[Case] = []
        for place in sorted(self.replacing.checked):
            if any(check.judges_values for check in checks_of(place.module)):
                cases += cases_of(self.stack, self._tree_of(place), place.module)
        if not cases:
            return []
        if not find_spec("reframe"):
            return ["their checks of values need ReFrame. Install archstack with the extra `studies`"]
        groups = groupby(cases, lambda case: case.tree)
        orders = [TreeChecks(self.stack, list(group), SECONDS_FOR_CHECK) for _, group in groups]
        with (
            runner.workspace(self.stack, None, is_for_other_nodes=scheduler.outlives_command) as folder,
            contextlib.closing(runner.run(orders, scheduler, folder, say)) as trees,
        ):
            results = [result for tree in trees for result in tree.results]
        failed = (result for result in results if result.verdict not in ("passed", "skipped"))
        return [
            f"{each.case.module} in {each.case.tree} failed {each.case.check.name}: {each.detail}" for each in failed
        ]

    def _accept(self) -> None:
        # First, so that these are stale from the moment at which the others are current.
        for place, library in self.replacing.copies.items():
            damage.mark_static_copy(self._tree_of(place), place.module, library)
        for place, keys in self.replacing.keys.items():
            tree = self._tree_of(place)
            if record := Record.load(tree, place.module):
                replace(record, stands_in_for=keys).save(tree)
            remove_tree(tree.for_replaced(place.module).prefix)
            say(f"{place} now stands in for the build that its dependants were built on.")

    def _undo(self, retests: dict[Path, bytes | None]) -> None:
        """Put the earlier builds back, and forget what the checks found with the new ones."""
        for place in self.replacing.keys:
            tree = self._tree_of(place)
            self._put_back(tree, place.module)
            remove_tree(tree.for_replaced(place.module).prefix)
        for path, content in retests.items():
            if content is None:
                path.unlink(missing_ok=True)
            else:
                write_atomically(path, content)

    def _put_back(self, tree: Tree, module: str) -> None:
        kept = tree.for_replaced(module)
        transaction = Transaction(tree, module, inspect_host(self.stack).lmod)
        transaction.begin(on_wait=lambda: say(f"Waiting for a build of {module}..."))
        try:
            earlier, present = Record.load(kept, module), Record.load(tree, module)
            if earlier and not (present and present.key == earlier.key):
                aside = tree.aside(module) / transaction.directory.name
                aside.parent.mkdir()
                close_to_others(aside.parent, self.stack.is_shared)
                shutil.copytree(kept.installation(module), aside, symlinks=True)
                give_to_group(aside, audience_of_record(earlier))
                transaction.swap_in(kept.module_file(module).read_bytes(), as_default=False)
        finally:
            transaction.end()


def replacement_of(stack: Stack, names: list[str], targets: list[Target]) -> Replacement:
    """Find the builds that the named libraries would replace on those targets, and what stands on them."""
    replacement = Replacement(stack)
    # An overlay has hidden what it rebuilds.
    graph = AfterChanges(with_extensions(stack), hidden_builds(stack.installed_trees()))
    known = [each.module for each in graph.builds() if not each.place.extension]
    modules = [module_named(name, known, f"in {stack.root}") for name in names]
    recipes = requests_of_installed(stack)
    replacement.requests = [_request_for(module, recipes) for module in modules]
    for job in plan(stack, replacement.requests, targets).requested:
        earlier = _earlier_build(graph, job)
        if earlier and earlier.record and earlier.key != job.key:
            if job.place not in replacement.replacing.keys:
                replacement.earlier.append(earlier)
                replacement.replacing.keys[job.place] = sorted({earlier.key, *earlier.stands_in_for})
        elif earlier:
            say(f"note: nothing of {job} has changed, so there is no other build to accept.")
    for earlier in replacement.earlier:
        _add_dependants(replacement, graph, earlier, targets)
    places = {*replacement.replacing.checked, *replacement.replacing.copies} - replacement.replacing.keys.keys()
    for place in sorted(places):
        replacement.replacing.dependants.append((_request_for(place.module, recipes), target_of_tree(place.tree)))
    return replacement


def _request_for(module: str, recipes: dict[str, Request]) -> Request:
    if module not in recipes:
        raise InputError(
            f"The replacement needs the recipe of {module}, which is not found. Give --repo, or remove it."
        )
    return recipes[module]


def _earlier_build(graph: Graph[Installation], job: Job) -> Installation | None:
    """Return the build that the dependants know. After a command that was killed, that is the copy which it kept."""
    kept = Installation(job.tree.for_replaced(job.recipe.module), job.recipe.module, job.place)
    if kept.record and job.record and kept.key not in job.record.stands_in_for:
        users = graph.direct_dependants_of([kept])
        if any(each.dependencies[kept.module] in (kept.key, *kept.stands_in_for) for each in users):
            return kept
    return graph.build_at(job.place)


def _add_dependants(
    replacement: Replacement, graph: Graph[Installation], earlier: Installation, targets: list[Target]
) -> None:
    """Note what the dependants use of the earlier build, which of them to check, and which to rebuild."""
    stack, replacing = replacement.stack, replacement.replacing
    known_as = earlier.place.tree_in(stack.root).installation(earlier.module)
    library = Library(earlier.tree.installation(earlier.module), known_as)
    copies = []
    if library.can_be_copied:
        copies = list(_holders_of_copies(graph, earlier, library))
    linked = [each for each in graph.dependants_of([earlier]) if each not in copies]
    uses: Uses = replacing.uses.setdefault(earlier.place, {})
    for each in linked:
        library.note_uses(each.tree.installation(each.module), each.module, uses)

    within_reach = _trees_within_reach(stack, targets)
    for each in copies:
        say(f"{each} holds a copy of the code of {earlier.module}, so it must be rebuilt.")
        if each.place.extension or each.place.tree not in within_reach:
            say("warning: this command cannot rebuild it. Until you do, it keeps the earlier code.")
        else:
            replacing.copies[each.place] = earlier.module
    for each in linked:
        if each.record and each.record.standing(each.tree).state == "failed":
            say(f"note: {each} has failed its checks before, so they are not run.")
        elif not each.place.extension and each.place.tree in within_reach:
            replacing.checked.add(each.place)


def _holders_of_copies(graph: Graph[Installation], earlier: Installation, library: Library) -> Iterable[Installation]:
    """Yield the software that has linked the library statically. It may have needed that only for its build."""
    above = with_all_above({earlier.module}, graph.builds()) - {earlier.module}
    for each in graph.builds():
        seen = graph.resolved(each.place, earlier.module)
        if each.module in above and seen and seen.place == earlier.place:
            is_direct = earlier.module in each.dependencies
            if library.is_copied_into(each.tree.installation(each.module), is_direct):
                yield each


def _trees_within_reach(stack: Stack, targets: list[Target]) -> set[str]:
    """Return the trees in which this command builds and checks. In an overlay, each target is built apart."""
    if stack.is_published:
        return {tree.subdir for target in targets for tree in stack.trees(target).visible}
    return {tree.subdir for tree in stack.installed_trees()}


def _needed_for_verdict(planned: Plan) -> list[Job]:
    """Return the jobs of the libraries and of the checks, with those that they cannot do without."""
    needed = {job for job in planned.jobs if job.replaces or (job.is_checked and job.is_retest)}
    for job in reversed(planned.jobs):
        if job in needed:
            needed.update(each for each in job.dependencies if job.reason_to_build or not each.is_installed)
    return [job for job in planned.jobs if job in needed]


def _content_of(path: Path) -> bytes | None:
    if not path.exists():
        return None
    return path.read_bytes()
