"""Runs on the node, in a folder that holds an order: skips what the node cannot run, and gives ReFrame the rest."""

import json
import platform
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from archstack.errors import ArchstackError
from archstack.model import resources
from archstack.model.trees import has_accelerator
from archstack.stack.layout import VERSION_VARIABLE
from archstack.stack.selection import Selection, inspect_host
from archstack.testing import commands, node
from archstack.testing.cases import ORDER_VARIABLE, Case, TreeChecks
from archstack.testing.results import Result, TreeResults, Verdict, end_of

REPORT_FILE = "report.json"
# Before it reads any configuration, ReFrame opens a log among the temporary files, and never removes it.
_START = "import os, tempfile; tempfile.tempdir = os.getcwd(); from reframe.frontend.cli import main; main()"
REFRAME = [sys.executable, "-P", "-B", "-c", _START]


def main() -> None:
    # The scheduler's signal reaches ReFrame too, which needs a moment to end the check that it is running.
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    folder = Path.cwd()
    order = TreeChecks.read(folder)
    host = inspect_host(order.stack, with_gpus=has_accelerator(order.tree))
    others = {}
    if order.nodes > 1:
        others = node.nodes_of_job(order.stack, order.tree)
    reasons = {case.name: _reason_to_skip(order, case, host, others) for case in order.cases}
    runnable = [case for case in order.cases if not reasons[case.name]]
    entries = {}
    if runnable:
        entries = _run_reframe(replace(order, cases=runnable), host, folder / "reframe")
    if signals:
        # Slurm signals the running check too, whose end must not pass for the module's failure.
        raise ArchstackError("The job was stopped.")
    results = []
    for case in order.cases:
        if reason := reasons[case.name]:
            results.append(Result(case, Verdict.SKIPPED, reason, platform.node()))
        else:
            results.append(_result(case, entries.get(case.name)))
    results = [replace(result, node=",".join(others) or result.node) for result in results]
    TreeResults(results, node.stand_in_variable()).write(folder)


def _reason_to_skip(order: TreeChecks, case: Case, host: Selection, others: dict[str, Selection]) -> str | None:
    if reason := node.reason_to_skip(order.stack, host, case):
        return reason
    if case.check.ranks:
        for name, other in others.items():
            if reason := node.missing_hardware(other, case.tree, case.check.needs_gpu):
                return f"on {name}, {reason}"
    return None


def _run_reframe(order: TreeChecks, host: Selection, folder: Path) -> dict[str, dict[str, Any]]:
    if not host.lmod:
        raise ArchstackError("The node has no Lmod. Install it, or run `archstack build Lmod`.")
    order.write(folder)
    command = [*REFRAME, "--config-file", str(resources.CHECKS / "settings.py"), "--system", "archstack"]
    command += ["--checkpath", str(resources.CHECKS / "installed_module.py"), "--report-file", REPORT_FILE]
    variables = {
        "tree": order.tree,
        "nodes": order.nodes,
        "launcher": order.launcher,
        "time_limit": f"{order.seconds}s",
    }
    command += [f"--setvar={name}={value}" for name, value in variables.items()]
    environment = {**commands.callers_environment(host), ORDER_VARIABLE: str(folder)}
    environment |= {"ARCHSTACK_ROOT": str(order.stack.root), VERSION_VARIABLE: order.stack.version}
    subprocess.run([*command, "--exec-policy=serial", "--run"], cwd=folder, env=environment)
    try:
        (run,) = json.loads((folder / REPORT_FILE).read_text())["runs"]
    except (OSError, ValueError) as error:
        raise ArchstackError("ReFrame wrote no report.") from error
    return {entry["case"]: entry for entry in run["testcases"]}


def _result(case: Case, entry: dict[str, Any] | None) -> Result:
    if entry and entry["result"] == "skip":
        return Result(case, Verdict.SKIPPED, entry["fail_reason"] or "ReFrame skipped it", platform.node())
    if entry is None or entry["result"] not in ("pass", "fail"):
        return Result(case, Verdict.ERROR, "ReFrame was stopped before the check ended", platform.node())
    seconds = round(entry["time_total"] or 0, 2)
    if entry["result"] == "pass":
        detail = "it loads from this tree; nothing else was checked"
        if case.check.judges_values:
            detail = entry["observed"]
        return Result(case, Verdict.PASSED, detail, platform.node(), seconds)
    reason = entry["fail_reason"] or "no reason given"
    # Anything else, such as a full disk, is ReFrame's own trouble.
    is_the_modules = reason.startswith("sanity error") or "timed out" in reason
    output = end_of(*(Path(entry["stagedir"] or "", entry[name] or "") for name in ("job_stdout", "job_stderr")))
    verdict = Verdict.ERROR
    if is_the_modules:
        verdict = Verdict.FAILED
    return Result(case, verdict, reason.removeprefix("sanity error: "), platform.node(), seconds, output)


if __name__ == "__main__":
    try:
        main()
    except ArchstackError as error:
        sys.exit(f"archstack: {error}")
