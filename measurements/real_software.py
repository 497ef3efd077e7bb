"""Build EasyBuild's unchanged recipes on the prebuilt base, from archives that Debian and PyPI have.

Usage: .venv/bin/python -m measurements.real_software FOLDER [RECIPE...]

FOLDER keeps the archives and the stack, so a second run carries on. It needs Debian 12 or 13, and bubblewrap.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from archstack.model.trees import common_tree
from archstack.plumbing.files import remove_tree
from archstack.stack.base import COMPILER
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import Record
from archstack.stack.selection import inspect_host
from scripts.registries.building import NO_NETWORK, Job, RegistryBuild

LISTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
OLD_GLIBC = """old() {{
    {libraries}/ld-linux-x86-64.so.2 --inhibit-cache --library-path {libraries} "$(command -v "$1")" "${{@:2}}"
}}"""


class Trial(RegistryBuild):
    def obtain_and_build(self, recipes: list[str], *options: str) -> list[Job]:
        """Return the jobs of those recipes, built or not."""
        entries = [{f"{recipe}.eb": {"options": LISTS["options"].get(recipe, {})}} for recipe in recipes]
        with tempfile.NamedTemporaryFile("w", suffix=".yml") as easystack:
            print(json.dumps({"easyconfigs": entries}), file=easystack, flush=True)
            self.obtain(easystack.name, *options)
            jobs = self.build(easystack.name, *options)
        return [job for job in jobs if Path(job["easyconfig"]).stem in recipes]

    def record(self, job: Job) -> Record | None:
        return Record.load(Tree(self.stack.prefix, job["tree"]), job["module"])

    def audit_findings(self, job: Job) -> list[dict[str, str]]:
        installation = Tree(self.stack.prefix, job["tree"]).installation(job["module"])
        report = self.archstack("audit", "--target", job["tree"], "--json", installation, check=False)
        return list(json.loads(report)["findings"])

    def publish(self, jobs: list[Job], folder: Path) -> Path:
        """Pack the jobs' trees, and return the published stack."""
        remove_tree(folder)
        folder.mkdir(parents=True)
        key, signers, published = folder / "key", folder / "allowed_signers", folder / "published"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        signers.write_text(f'trial namespaces="archstack" {key.with_suffix(".pub").read_text()}')
        for tree in sorted({job["tree"] for job in jobs}):
            self.archstack("pack", "--target", tree, "--key", key, "--out", folder / "tarballs")
        options = ["--to", published, "--prefix", self.stack.root, "--allowed-signers", signers]
        self.archstack("publish", *options, *folder.glob("tarballs/*.tar.zst"))
        return published

    def run(self, job: Job, command: str, published: Path) -> subprocess.CompletedProcess[str]:
        """Run a command with the job's module loaded from the published stack, which hides the one that was built."""
        sysroot = next(Tree(self.stack.prefix, common_tree("x86_64")).software.glob(f"{COMPILER}/*/sysroot"))
        script = [
            "set -eo pipefail",
            f"source {self.stack.latest}/init/bash",
            f"module load {shlex.quote(job['module'])}",
            OLD_GLIBC.format(libraries="/tmp/glibc/lib64"),
            "seq 10000 > numbers",
            command,
        ]
        with tempfile.TemporaryDirectory() as scratch:
            mounts = ["--bind", scratch, "/tmp", "--ro-bind", sysroot.resolve(), "/tmp/glibc", "--chdir", "/tmp"]
            mounts += ["--ro-bind", published, self.stack.root]
            variables = {"ARCHSTACK_SILENT": "1", "ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE": job["tree"]}
            words = [*NO_NETWORK, *map(str, mounts), "bash", "-c", "\n".join(script)]
            return subprocess.run(words, env={**os.environ, **variables}, capture_output=True, text=True)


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


def count_unexpected_findings(trial: Trial, jobs: list[Job]) -> int:
    """Audit the jobs' installations, and print what was found."""
    clean = surprises = 0
    for job in jobs:
        findings = trial.audit_findings(job)
        clean += not findings
        known = LISTS["known_findings"].get(Path(job["easyconfig"]).stem)
        for finding in findings:
            is_known = bool(known) and finding["file"].endswith(known["file"])
            is_known = is_known and finding["wanted"].startswith("only the instructions")
            cause = known["cause"] if is_known else "not a known finding"
            print(f"{finding['file']}: wanted {finding['wanted']}; found {finding['found']} ({cause})")
            surprises += not is_known
    print(f"{clean} of {len(jobs)} installations passed the audit.")
    return surprises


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
    parser.add_argument("recipes", nargs="*", default=LISTS["recipes"], help="default: real_software.toml's")
    arguments = parser.parse_args()
    folder, recipes = arguments.folder.absolute(), arguments.recipes
    trial = Trial(Stack(folder / "root"), folder / "downloads")
    surprises = count_unexpected_build_failures(trial, recipes)
    if chosen := [recipe for recipe in recipes if recipe in LISTS["runs"]]:
        targets = f"generic,haswell,{inspect_host(trial.stack).runnable[0].path}"
        jobs = trial.obtain_and_build(chosen, "--jobs", "2", "--target", targets)
        surprises += count_unexpected_findings(trial, jobs)
        surprises += count_failed_runs(trial, jobs, folder / "publishing")
    sys.exit(surprises > 0)


if __name__ == "__main__":
    main()
