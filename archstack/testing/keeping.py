"""Store what the value checks found beside each installation's record, where `status` and `evidence` read it."""

from collections import defaultdict
from contextlib import suppress

from archstack.errors import InputError
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import CheckResults, Record
from archstack.testing.cases import Case
from archstack.testing.results import Result, TreeResults, Verdict


class ResultRecorder:
    """Made before the checks run, so that it can tell an installation that was replaced meanwhile."""

    def __init__(self, stack: Stack, cases: list[Case]) -> None:
        self._stack = stack
        self._stamps = {(case.tree, case.module): self._stamp(case.tree, case.module) for case in cases}

    def keep(self, tree_results: TreeResults) -> list[dict[str, object]]:
        """Record the results, and return an entry for each installation of which a value check ran."""
        grouped: dict[tuple[str, str], list[Result]] = defaultdict(list)
        for result in tree_results.results:
            if result.case.check.judges_values:
                grouped[result.case.tree, result.case.module].append(result)
        entries: list[dict[str, object]] = []
        for (subdir, module), results in grouped.items():
            if any(result.verdict in (Verdict.PASSED, Verdict.FAILED) for result in results):
                tree = Tree(self._stack.prefix, subdir)
                obstacle = self._store(tree, module, results, tree_results.stand_in)
                record = Record.load(tree, module)
                state = None
                if record:
                    state = record.standing(tree).state
                entries.append({"tree": subdir, "module": module, "state": state, "not_kept": obstacle})
        return entries

    def _store(self, tree: Tree, module: str, results: list[Result], stand_in: str | None) -> str | None:
        """Return why the findings were not stored, if they were not."""
        if stand_in:
            return f"{stand_in} stands in for the real hardware"
        if self._stamp(tree.subdir, module) != self._stamps[tree.subdir, module]:
            return "the module was rebuilt while it was being checked"
        if not (record := Record.load(tree, module)):
            return "the installation has no record"
        try:
            merged(CheckResults.load(tree, record), results).save(tree, record)
        except OSError as error:
            return f"the stack cannot be written to ({error.strerror})"
        return None

    def _stamp(self, subdir: str, module: str) -> int | None:
        with suppress(OSError):
            return Tree(self._stack.prefix, subdir).record_file(module).stat().st_mtime_ns
        return None


def dismiss(cases: list[Case], stack: Stack, check: str) -> list[str]:
    """Forget that the installations of those cases have failed the check of that name, and return them."""
    dismissed, standing = [], set()
    for subdir, module in dict.fromkeys((case.tree, case.module) for case in cases):
        if record := Record.load(tree := Tree(stack.prefix, subdir), module):
            found = CheckResults.load(tree, record)
            standing.update(found.failed)
            if check in found.failed:
                CheckResults(found.have_passed, [name for name in found.failed if name != check]).save(tree, record)
                dismissed.append(f"{module} in {subdir}")
    if not dismissed:
        raise InputError(
            f"None of these has failed a check {check!r}. Failed: {', '.join(sorted(standing)) or 'none'}."
        )
    return dismissed


def merged(earlier: CheckResults, results: list[Result]) -> CheckResults:
    """A failure stands until that check passes. The host's half of a GPU program proves nothing of the other half."""
    passed = {result.case.check.name for result in results if result.verdict == Verdict.PASSED}
    failed = [name for name in earlier.failed if name not in passed]
    failed += [
        each.case.check.name
        for each in results
        if each.verdict == Verdict.FAILED and each.case.check.name not in failed
    ]
    # The generic tree need not be installed.
    essential = [result for result in results if not result.case.check.against_generic]
    all_passed = bool(essential) and all(result.verdict == Verdict.PASSED for result in essential)
    return CheckResults(earlier.have_passed or all_passed, failed)
