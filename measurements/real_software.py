"""Build EasyBuild's unchanged recipes on the prebuilt base, from archives that Debian and PyPI have.

Usage: .venv/bin/python -m measurements.real_software FOLDER [RECIPE...]

FOLDER keeps the archives and the stack, so a second run carries on. It needs Debian 12 or 13, and bubblewrap.
"""

import argparse
import sys
from pathlib import Path

from archstack.stack.layout import Stack
from archstack.stack.selection import inspect_host
from scripts.registries.building import Job
from scripts.registries.trial import LISTS, Trial


def count_unexpected_build_failures(trial: Trial, recipes: list[str]) -> int:
    """Build the recipes for this host, and print how each ended."""
    jobs = trial.obtain_and_build(recipes, "--jobs", "2")
    built = [job for job in jobs if job["result"] in ("built", "current")]
    surprises = 0
    for job in jobs:
        record = trial.record(job) if job in built else None
        cause = LISTS["known_failures"].get(Path(job["easyconfig"]).stem)
        if record:
            print(f"{job['module']}: {record.evidence}, audit {record.audit}")
        else:
            print(f"{job['module']}: {job['result'].upper()} ({cause or 'not a known failure'})")
            surprises += cause is None
    print(f"{len(built)} of {len(jobs)} recipes were built.")
    return surprises


def count_failed_audits(trial: Trial, jobs: list[Job]) -> int:
    """Audit the jobs' installations, and print what was found."""
    clean = 0
    for job in jobs:
        findings = trial.audit_findings(job)
        clean += not findings
        for finding in findings:
            print(f"{finding['file']}: wanted {finding['wanted']}; found {finding['found']}")
    print(f"{clean} of {len(jobs)} installations passed the audit.")
    return len(jobs) - clean


def count_failed_runs(trial: Trial, jobs: list[Job], folder: Path) -> int:
    """Publish the jobs' installations into the folder, and run each from there."""
    published = trial.publish(jobs, folder)
    passed = 0
    for job in jobs:
        result = trial.run(job, LISTS["runs"][Path(job["easyconfig"]).stem], published)
        passed += result.returncode == 0
        print(f"{job['module']} in {job['tree']}: {f'FAILED {result.stderr}' if result.returncode else 'runs'}")
    print(f"{passed} of {len(jobs)} published installations ran on glibc 2.28.")
    return len(jobs) - passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recipes", nargs="*", default=LISTS["recipes"], help="default: those of trial.toml")
    arguments = parser.parse_args()
    folder, recipes = arguments.folder.absolute(), arguments.recipes
    trial = Trial(Stack(folder / "root"), folder / "downloads")
    surprises = count_unexpected_build_failures(trial, recipes)
    if chosen := [recipe for recipe in recipes if recipe in LISTS["runs"]]:
        targets = f"generic,haswell,{inspect_host(trial.stack).runnable[0].path}"
        jobs = trial.obtain_and_build(chosen, "--jobs", "2", "--target", targets)
        surprises += count_failed_audits(trial, jobs)
        surprises += count_failed_runs(trial, jobs, folder / "publishing")
    sys.exit(surprises > 0)


if __name__ == "__main__":
    main()
