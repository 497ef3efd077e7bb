"""A trial of EasyBuild's unchanged recipes: they are built from their real archives, published and run."""

import json
import os
import shlex
import subprocess
import tempfile
import tomllib
from pathlib import Path

from archstack.model.targets import target_of_tree
from archstack.model.trees import common_tree, is_common
from archstack.plumbing.files import remove_tree
from archstack.stack.base import COMPILER
from archstack.stack.layout import Tree
from archstack.stack.records import Record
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
        report = self.archstack("audit", "--target", _target_of(job), "--json", installation, check=False)
        return list(json.loads(report)["findings"])

    def publish(self, jobs: list[Job], folder: Path) -> Path:
        """Pack the jobs' trees, and return the published stack."""
        remove_tree(folder)
        folder.mkdir(parents=True)
        key, signers, published = folder / "key", folder / "allowed_signers", folder / "published"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        signers.write_text(f'trial namespaces="archstack" {key.with_suffix(".pub").read_text()}')
        for target in sorted(set(map(_target_of, jobs))):
            self.archstack("pack", "--target", target, "--key", key, "--out", folder / "tarballs")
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
            variables = {"ARCHSTACK_SILENT": "1", "ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE": ""}
            if not is_common(job["tree"]):
                variables["ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE"] = job["tree"]
            words = [*NO_NETWORK, *map(str, mounts), "bash", "-c", "\n".join(script)]
            return subprocess.run(words, env={**os.environ, **variables}, capture_output=True, text=True)


def _target_of(job: Job) -> str:
    return target_of_tree(job["tree"]).path
