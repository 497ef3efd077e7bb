"""scripts/from-upstream, as the workflow's own shell steps run it for an ordinary user.

The clone's only recipes are a test's, with their upstream on loopback. No script of ours is replaced.
"""

import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

from tests.support import REPO, git, missing, repository_of_working_tree, require, run, succeeded, write_tool

WORKFLOW = yaml.safe_load((REPO / ".github/workflows/upstream.yml").read_text())
USER, CLONE = "nobody", "/home/runner/clone"
# What leads pip and the downloads from conda-forge to the registries.
PASSED_ON = ("PIP_", "SSL_", "REQUESTS_", "CONDA_", "CURL_", "http_proxy", "https_proxy")


@dataclass
class Runner:
    """A machine of GitHub's: /mnt is root's and empty, and the user may use sudo."""

    folder: Path
    artifacts: dict = field(default_factory=dict)

    def __post_init__(self):
        (self.folder / "sudoers.d").mkdir()
        (self.folder / "home/signals").mkdir(parents=True)
        rules = f"Defaults secure_path=/home/tools:/usr/sbin:/usr/bin:/sbin:/bin\n{USER} ALL=(ALL) NOPASSWD:ALL\n"
        (self.folder / "sudoers.d/runner").touch(0o440)
        (self.folder / "sudoers.d/runner").write_text(rules)
        # The host keeps its packages, but their names must be right.
        write_tool(self.folder / "home/tools", "apt-get", '[ "$1" = update ] || exec /usr/bin/apt-get --simulate "$@"')
        write_tool(self.folder / "home/tools", "gh", 'printf %s "$EARLIER_RUN"')

    def outside(self, path):
        return self.folder / str(Path(CLONE, path)).lstrip("/")

    def run_job(self, name, **context):
        """Run a job on a fresh machine. Map each shell step's name to its result."""
        job, results = WORKFLOW["jobs"][name], {}
        shutil.rmtree(self.folder / "mnt", ignore_errors=True)
        (self.folder / "mnt").mkdir(mode=0o755)
        for file in ("env", "output"):
            self.outside(f"../{file}").write_text("")
        succeeded(run(["chown", "-R", USER, self.outside("..")]))
        earlier_run = "1" if any(each.startswith("stack-") for each in self.artifacts) else ""
        for step in job["steps"]:
            written = dict(line.split("=", 1) for line in self.outside("../env").read_text().splitlines())
            known = {**context, **{f"env.{key}": value for key, value in written.items()}}
            if step.get("if") == "steps.earlier.outputs.run" and "run=1" not in self.outside("../output").read_text():
                continue
            if "run" in step:
                variables = filled({**job.get("env", {}), **step.get("env", {})}, known)
                variables |= {**written, "EARLIER_RUN": earlier_run}
                results[step.get("name", step["run"])] = self._shell(step["run"], variables)
            elif "artifact" in step["uses"]:
                self._move_artifact("upload" in step["uses"], filled(step["with"], known))
        return results

    def _move_artifact(self, is_upload, settings):
        name, path = settings["name"], self.outside(settings["path"])
        kept = self.folder / "artifacts" / name
        if not is_upload:
            succeeded(run(["install", "-o", USER, "-t", path, *kept.iterdir()]))
            return
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir(parents=True)
        succeeded(run(["cp", "-r", *(path.iterdir() if path.is_dir() else [path]), kept]))
        self.artifacts[name] = kept

    def _shell(self, script, variables):
        variables |= {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
        variables |= {"PATH": "/home/tools:/usr/bin:/bin", "HOME": "/home/runner", "USER": USER, "RUNNER_ARCH": "X64"}
        variables |= {"GITHUB_ENV": "/home/runner/env", "GITHUB_OUTPUT": "/home/runner/output", "no_proxy": "127.0.0.1"}
        variables |= {"GITHUB_REPOSITORY": "test/test", "EASYBUILD_EXTRA_SOURCE_URLS": "file:///nonexistent"}
        variables["ARCHSTACK_BUILD_FOLDERS"] = "/home/signals"
        mounts = (f"mount --bind {self.folder}/{Path(to).name} {to}" for to in ("/mnt", "/etc/sudoers.d", "/home"))
        command = [require("unshare"), "--mount", "sh", "-c", f'{" && ".join(mounts)} && cd {CLONE} && exec "$@"', "sh"]
        command += [require("setpriv"), f"--reuid={USER}", "--regid=nogroup", "--clear-groups", "env", "-i"]
        return run([*command, *(f"{name}={value}" for name, value in variables.items()), "bash", "-ec", script])


def filled(settings, context):
    """Replace each ${{ expression }}. As on GitHub, one that has no value is empty."""
    return {
        name: re.sub(r"\$\{\{ (.*?) \}\}", lambda match: context.get(match[1], ""), str(value))
        for name, value in settings.items()
    }


@pytest.fixture
def runner(tmp_path, upstream):
    if os.geteuid() != 0:
        missing("root's right to act as another user")
    require("sudo")
    (tmp_path / "runner").mkdir()
    runner = Runner(tmp_path / "runner")
    clone = runner.outside(".")
    clone.mkdir(parents=True)
    repository_of_working_tree(clone)
    for folder in ("easyconfigs", "easystacks", "evidence"):
        git(clone, "rm", "-rq", folder)
        (clone / folder).mkdir()
    git(clone, "checkout", "HEAD", "easyconfigs/l/Lmod")
    for name in ("sc22", "apollo", "comprex", "lattice"):
        (clone / f"easystacks/{name}.yml").write_text("easyconfigs: [App-1.0.eb, Late-1.0.eb]\n")
    upstream.recipe(clone / "easyconfigs")
    upstream.recipe(clone / "easyconfigs", "Late", extra="postinstallcmds = ['test -e /home/signals/mended']")
    git(clone, "add", ".")
    git(clone, "commit", "-qm", "recipes")
    shutil.copytree(clone, tmp_path / "maintainers", symlinks=True)
    return runner


@pytest.mark.thorough
def test_the_workflow_leaves_what_the_guide_promises_and_its_next_run_carries_on(runner, upstream, tmp_path):
    maintainers = tmp_path / "maintainers"

    def table_after_applying(artifact):
        git(maintainers, "reset", "-q", "--hard")
        git(maintainers, "clean", "-qfd")
        git(maintainers, "apply", runner.artifacts[artifact] / "changes.patch")
        assert upstream.sha256 in (maintainers / "easyconfigs/App-1.0.eb").read_text()
        assert "passed App/1.0" in (runner.artifacts[artifact] / "sources.txt").read_text()
        return (maintainers / "docs/packages/evidence.md").read_text()

    for result in runner.run_job("sources").values():
        succeeded(result)
    assert "| `App/1.0` | resolved |" in table_after_applying("result-sources")

    matrix, name = {"matrix.easystack": "sc22", "matrix.target": "generic"}, "sc22-X64-generic"
    results = runner.run_job("build", **matrix)
    assert results.pop("Lock, check and build").returncode == 1
    for result in results.values():
        succeeded(result)
    table = table_after_applying(f"result-{name}")
    assert "| `App/1.0` | tested |" in table
    assert "| `Late/1.0` | resolved |" in table
    report, *others = sorted(runner.artifacts[f"result-{name}"].iterdir())
    assert [path.name for path in others] == ["changes.patch", "sources.txt"]
    assert "mended" in report.read_text()
    assert (runner.artifacts[f"mirror-{name}"] / "allowed_signers").exists()

    (runner.folder / "home/signals/mended").touch()
    results = runner.run_job("build", **matrix)
    for result in results.values():
        succeeded(result)
    assert "it was resumed at the step install" in results["Lock, check and build"].stderr
    assert "| `Late/1.0` | tested |" in table_after_applying(f"result-{name}")
    assert len(list(runner.artifacts[f"result-{name}"].iterdir())) == 2
    assert git(runner.outside("."), "-c", "safe.directory=*", "diff", "--cached") == ""
