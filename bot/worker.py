"""One stage of a job: plan, fetch or build. It runs apart from the bot, and answers with a file."""

import contextlib
import platform
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from archstack.errors import ArchstackError, InputError
from archstack.model.naming import is_version
from archstack.model.repository import SETTINGS_FILE
from archstack.model.repository_file import read_settings
from archstack.model.targets import is_tree
from archstack.model.trees import is_common
from archstack.plumbing.locks import holding
from archstack.plumbing.redaction import without_passwords
from archstack.plumbing.stored import MALFORMED
from archstack.publishing.cvmfs_host import under_overlay
from archstack.publishing.manifest import MAX_FILE_NAME, MODULE, Build
from archstack.publishing.revision import Revision
from archstack.stack.layout import STACK_VERSION, Place
from bot import module_rules
from bot.changed_checks import changed_checks
from bot.order import JobFolder
from bot.results import Problem, Result, Row
from bot.sandbox import remove_untrusted
from bot.steps import Step, Steps

MAX_ROWS = 5000
MAX_ROUNDS_OF_DOWNLOADS = 5
_WORD_FOR_RESULT = {"built": "passed", "failed": "FAILED", "current": "published", "checked": "published"}
_WITHHELD_OUTPUT = ["This software is restricted, so its output is only in the job's logs."]


def work(job: JobFolder, stage: str) -> None:
    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)
        with contextlib.suppress(OSError):
            job.stopped_file(stage).touch()
        sys.exit(128 + number)

    signal.signal(signal.SIGTERM, stop)
    # Should a stage ever be started twice, the second waits, and finds it done.
    with holding(job.result_file(stage).with_name("worker.lock")):
        if job.result_file(stage).exists():
            return
        print(f"started on {platform.node()} at {time.ctime()}", flush=True)
        result, scratch = Result(), Path(tempfile.mkdtemp(prefix="archstack-bot-"))
        try:
            published = Path(job.read_order().published)
            with under_overlay(published, lambda: print("waiting for a publication", flush=True)) as committed:
                if committed:
                    job.on_publisher_file(stage).touch()
                steps = Steps(job, stage, scratch, committed or published)
                {"plan": _plan, "fetch": _fetch, "build": _build}[stage](steps, result)
        except (ArchstackError, OSError) as error:
            result.problems.append(Problem.clipped(stage, error))
        finally:
            remove_untrusted(scratch)
        if stage == "build" and not result.problems:
            remove_untrusted(job.work)
        result.save(job.result_file(stage))


def _plan(steps: Steps, result: Result) -> None:
    result.revision = steps.published.head["number"]
    step = steps.untrusted("plan", "build", *steps.selection, *steps.replacing, "--dry-run", "--json")
    with _reading(step, result):
        jobs = [job for job in step.answer["jobs"] if job["reason"] or job.get("is_retest")]
        rows = [Row(job["module"], job["tree"], is_retest=not job["reason"]) for job in jobs]
        if len(rows) > MAX_ROWS or not all(map(_is_well_named, rows)):
            raise ValueError(f"over {MAX_ROWS} installations, or one that is no module in a tree")
        version = step.answer.get("version", STACK_VERSION)
        if not is_version(version):
            raise ValueError("no stack version")
        result.rows, result.version = rows, version
        result.replaces = _replaced(steps.published, version, rows)
    if result.version and not result.problems:
        plan_removals(steps.job.checkout, steps.published, result.version, result)
    if result.version and not result.problems:
        result.rule_changes = module_rules.changes_in(steps.job)[:MAX_ROWS]
    result.changed_checks = changed_checks(steps.job)[:MAX_ROWS]


def _replaced(published: Revision, version: str, rows: list[Row]) -> dict[str, str]:
    """Map each published build that the rows would replace or hide to its key."""
    builds: list[Build | None] = []
    for place in (Place(version, row.tree, row.module) for row in rows if not row.is_retest):
        builds += [published.build_at(place), *published.twins_of(place)]
    return {str(build.place): build.key for build in builds if build}


def _fetch(steps: Steps, result: Result) -> None:
    _plan(steps, result)
    if not result.rows or result.problems:
        return
    tried: set[str] = set()
    # An easyblock may learn of further sources only from its first ones.
    for _ in range(MAX_ROUNDS_OF_DOWNLOADS):
        step = steps.untrusted("fetch", "sources", "fetch", *steps.selection, "--json")
        missing = {path: addresses for path, addresses in _missing_sources(steps, step).items() if path not in tried}
        if not missing:
            break
        for path, addresses in missing.items():
            tried.add(path)
            try:
                steps.downloader.obtain(path, addresses)
            except ArchstackError as error:
                message, *lines = without_passwords(str(error)).splitlines()
                result.problems.append(Problem.clipped("fetch", message, lines))
                return
    if step.status != 0:
        result.problems.append(step.problem)


def _missing_sources(steps: Steps, step: Step) -> dict[str, list[str]]:
    """Map the path in the cache of each source that the step lacks to its addresses."""
    cache = f"{steps.overlay.stack.source_cache}/"
    try:
        files = [file for recipe in step.answer["recipes"] for file in recipe["files"] if file["addresses"]]
        return {file["path"].removeprefix(cache): list(map(str, file["addresses"])) for file in files[:MAX_ROWS]}
    except MALFORMED:
        return {}


def _build(steps: Steps, result: Result) -> None:
    planned = Result.decode(steps.job.result_file("fetch").read_text())
    result.rows, result.version = planned.rows, planned.version
    result.revision, result.replaces = planned.revision, planned.replaces
    rows = {(row.module, row.tree): row for row in result.rows}
    restricted: set[str] = set()
    # Now, while nothing of the pull request has touched the overlay.
    for row in result.rows:
        if not row.is_retest:
            steps.overlay.hide(row.tree, row.module)
    step = steps.untrusted("build", "build", *steps.selection, *steps.replacing, "--json")
    with _reading(step, result):
        for job in step.answer["jobs"]:
            if found := rows.get((job["module"], job["tree"])):
                found.build = _WORD_FOR_RESULT.get(job["result"], "skipped")
            if failure := job["failure"]:
                result.problems.append(
                    Problem.clipped(failure["step"], failure["message"], failure["lines"], job["module"])
                )
            if job.get("is_restricted"):
                restricted.add(job["module"])
    for stage in (_test, _test_with_base, _inspect):
        if not result.problems:
            stage(steps, result)
    for problem in result.problems:
        if problem.module in restricted:
            problem.message, problem.lines = "It failed.", _WITHHELD_OUTPUT


def _test(steps: Steps, result: Result) -> None:
    deepest = max((row.tree for row in result.rows if not is_common(row.tree)), key=len, default=None)
    arguments = [*{row.module for row in result.rows}, "--json"]
    if deepest:
        arguments.append(f"--target={deepest}")
    with _reading(step := steps.untrusted("test", "test", *arguments), result):
        checks = step.answer["checks"]
        for row in result.rows:
            own = [check for check in checks if (check["module"], check["tree"]) == (row.module, row.tree)]
            failed = [check for check in own if check["result"] not in ("passed", "skipped")]
            kinds = {check["kind"] for check in own if check["result"] == "passed"}
            row.test = "loads" if kinds else "skipped"
            if failed:
                row.test = "FAILED"
            elif "value" in kinds:
                row.test = "passed"
            for check in failed:
                message, lines = f"{check['check']}: {check['detail']}", check["output"].splitlines()
                result.problems.append(Problem.clipped("test", message, lines, row.module))


def _test_with_base(steps: Steps, result: Result) -> None:
    """Run the base branch's checks, which the pull request can neither change nor judge."""
    rows = {(row.module, row.tree): row for row in result.rows}
    with _reading(listing := steps.list_base_checks(result.rows), result):
        for number, case in enumerate(listing.answer):
            program, judge = steps.run_base_check(number, case)
            row = rows[case["module"], case["tree"]]
            if program.status != 0 or judge.status != 0:
                problem = program.problem if program.status != 0 else judge.problem
            else:
                problem = Problem("", judge.answer or "")
            if problem.message:
                message = f"{case['check']['name']}, as the base branch has it: {problem.message}"
                result.problems.append(Problem.clipped("test", message, problem.lines, row.module))
                row.test = "FAILED"


def _inspect(steps: Steps, result: Result) -> None:
    """What is really in the overlay counts, whatever the pull request has said of it."""
    with _reading(step := steps.inspection(), result):
        found = Result.decode(step.output.read_text())
        planned = {(row.module, row.tree): row for row in result.rows}
        for row in found.rows:
            if known := planned.pop((row.module, row.tree), None):
                known.audit, known.note = row.audit, row.note
            else:
                result.problems.append(
                    Problem.clipped("audit", f"It is in {row.tree}, but in no plan.", (), row.module)
                )
        for row in planned.values():
            if row.build != "published":
                result.problems.append(
                    Problem.clipped("audit", "It was planned, but is not installed.", (), row.module)
                )
        result.problems += found.problems
        result.artefacts = {} if result.problems else found.artefacts


@contextlib.contextmanager
def _reading(step: Step, result: Result) -> Iterator[None]:
    """A step fails by its exit status, or by an answer that makes no sense; never by a word in its log."""
    try:
        yield
    except MALFORMED as error:
        if step.status == 0:
            result.problems.append(Problem.clipped(step.name, f"Its answer cannot be read: {error!r}"))
    if step.status != 0 and not result.problems:
        result.problems.append(step.problem)


def _is_well_named(row: Row) -> bool:
    return is_tree(row.tree) and len(row.module) <= MAX_FILE_NAME and bool(MODULE.fullmatch(row.module))


def plan_removals(checkout: Path, published: Revision, version: str, result: Result) -> None:
    """Note what a deploy would unpublish, or why it must not."""
    path = checkout / SETTINGS_FILE
    # This runs outside the sandbox, where a link could lead to the bot's own files.
    if path.is_symlink() or not path.is_file():
        return
    try:
        listed = [module for module in read_settings(path).modules.removed if MODULE.fullmatch(module)]
    except InputError as error:
        result.problems.append(Problem.clipped("plan", str(error).replace(f"{checkout}/", "")))
        return
    builds = [build for module in listed for build in published.builds_of(version, module)]
    rebuilt = {row.module for row in result.rows if not row.is_retest}
    for module in sorted(rebuilt.intersection(listed)):
        message = "It is listed as removed, but would be built. Take it out of the easystacks and of other recipes."
        result.problems.append(Problem.clipped("plan", message, (), module))
    needing = [build.place for build in published.dependants_of(builds, rebuilt)]
    if needing:
        message = "This software needs what is listed as removed. List it too, or rebuild it on something else."
        result.problems.append(Problem.clipped("plan", message, list(map(str, needing))))
    for place in (build.place for build in builds):
        result.removes.setdefault(place.module, []).append(place.tree)
