"""Run one command of a job in a sandbox, on an overlay of the published stack."""

import json
import os
import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from archstack.eb.failure import relevant_lines
from archstack.model import resources
from archstack.model.origin import REPO_COMMIT_VARIABLE
from archstack.model.repository import REPO_VARIABLE, SETTINGS_FILE
from archstack.model.trees import has_accelerator
from archstack.publishing.overlay import Overlay
from archstack.publishing.revision import Revision
from archstack.stack.layout import STACK_VERSION, VERSION_VARIABLE, Stack
from bot.downloading import Downloader
from bot.order import JobFolder
from bot.results import Problem, Result, Row
from bot.sandbox import MOUNT_POINTS, run_to_the_end, sandbox

# Anyone can have a plan made, by opening a pull request.
PLAN_SECONDS, PLAN_MEMORY, PLAN_FILE_SIZE = 600, 4 * 2**30, 2**28
MAX_ANSWER_BYTES = 8 * 2**20
_CHECKOUT = f"{MOUNT_POINTS}/pull-request"
_CHANGED = f"{MOUNT_POINTS}/changed.txt"
_NEW = f"{MOUNT_POINTS}/new"
_OUT = f"{MOUNT_POINTS}/artefacts"
_BASE = f"{MOUNT_POINTS}/base"
_DOWNLOADS = f"{MOUNT_POINTS}/downloads"
_GIVEN = f"{MOUNT_POINTS}/given"
_FOLDER_OF_CHECK = f"{MOUNT_POINTS}/check"
_OWN_PYTHONPATH = f"{resources.PACKAGE.parent}:{resources.SHARE}"


@dataclass(frozen=True)
class Step:
    name: str
    status: int | None  # None: out of time
    output: Path
    log: Path

    @property
    def answer(self) -> Any:
        with self.output.open("rb") as file:
            return json.loads(file.read(MAX_ANSWER_BYTES))

    @property
    def problem(self) -> Problem:
        with self.log.open("rb") as file:
            file.seek(max(0, self.log.stat().st_size - 2**16))
            lines = relevant_lines(file.read().decode(errors="replace"))
        message = "It ran out of time."
        if self.status is not None:
            message = f"It exited with status {self.status}."
        return Problem.clipped(self.name, message, lines)


class Steps:
    def __init__(self, job: JobFolder, stage: str, scratch: Path, published: Path) -> None:
        self.job, self.order, self._logs, self._scratch = job, job.read_order(), job.path / stage, scratch
        self._deadline = time.monotonic() + min(self.order.seconds, PLAN_SECONDS if stage == "plan" else float("inf"))
        self._is_limited = stage == "plan"
        version = STACK_VERSION
        if stage == "build":
            version = Result.decode(job.result_file("fetch").read_text()).version or version
        self._fixed_version = {VERSION_VARIABLE: version} if stage == "build" else {}
        self.overlay = Overlay(Stack(Path(self.order.prefix), version), published, scratch / "overlay")
        self.overlay.prepare()
        job.work.mkdir(exist_ok=True)
        job.downloads.mkdir(exist_ok=True)
        self.downloader = Downloader(job.downloads, self.order.download_hosts, self._deadline)

    @property
    def published(self) -> Revision:
        return Revision(self.overlay.published)

    @property
    def selection(self) -> list[str]:
        """The arguments that say what to build."""
        targets = (f"--target={target}" for target in self.order.targets)
        return [*self.order.easystacks, *targets, f"--affected-by={_CHANGED}"]

    @property
    def replacing(self) -> list[str]:
        """The arguments of `build` for the replacements that a maintainer has asked for."""
        if not self.order.replacements:
            return []
        return ["--yes", *(f"--accept-replacement={module}" for module in self.order.replacements)]

    def untrusted(self, name: str, *arguments: str) -> Step:
        """Run archstack on the pull request: the bot's own for a repository of recipes, else the pull request's."""
        order = self.order
        variables = {name: os.environ[name] for name in order.inherited if name in os.environ} | order.variables
        variables |= {"ARCHSTACK_ROOT": order.prefix, "EASYBUILD_BUILDPATH": "/tmp/build", **self._fixed_version}
        readable = list(map(Path, order.folders))
        if order.holds_only_recipes:
            readable += resources.own_files()
            variables |= {"PYTHONPATH": _OWN_PYTHONPATH, REPO_VARIABLE: _CHECKOUT, REPO_COMMIT_VARIABLE: order.commit}
        else:
            variables["PYTHONPATH"] = _CHECKOUT
        if order.licences:
            variables |= {"EASYBUILD_ACCEPT_EULA_FOR": ",".join(order.licences)}
        caches = filter(None, [str(self.overlay.stack.source_cache), _DOWNLOADS, order.source_cache])
        variables |= {"ARCHSTACK_OFFLINE": "1", "EASYBUILD_SOURCEPATH": ":".join(caches)}
        mounts = [*self.overlay.mounts(self.job.work), "--ro-bind", self.job.checkout, _CHECKOUT]
        mounts += ["--ro-bind", self.job.changed, _CHANGED, "--ro-bind", self.job.downloads, _DOWNLOADS]
        with_gpus = name in ("build", "test") and has_accelerator(order.targets[0])
        start = sandbox(readable, mounts, variables, self._new_tmp(), with_gpus)
        return self._run(name, [*start, sys.executable, "-P", "-m", "archstack", *arguments])

    def inspection(self) -> Step:
        """Audit and pack with the bot's own code. That parses what the pull request wrote, so it is confined too."""
        self.job.artefacts.mkdir(exist_ok=True)
        mounts = [*self.overlay.mounts(None), "--ro-bind", self.overlay.new_files, _NEW]
        mounts += ["--bind", self.job.artefacts, _OUT]
        variables = {"PYTHONPATH": _OWN_PYTHONPATH, **self._fixed_version}
        start = sandbox(
            [*resources.own_files(), Path(__file__).parent, *map(Path, self.order.folders)],
            mounts,
            variables,
            self._new_tmp(),
        )
        arguments = [self.order.prefix, self.order.targets[0], self.order.commit, str(self.order.time), _NEW, _OUT]
        if self.order.for_site:
            arguments += ["--for-site"]
        arguments += self.order.replacements
        return self._run("audit", [*start, sys.executable, "-P", "-m", "bot.inspection", *arguments])

    def list_base_checks(self, rows: list[Row]) -> Step:
        """Ask for the base branch's checks of those installations."""
        if not (self.job.base / SETTINGS_FILE).exists():
            (self.job.base / SETTINGS_FILE).write_text("format = 1\n")
        request = self._logs / "installations.json"
        request.write_text(json.dumps([[row.module, row.tree] for row in rows]))
        start = self._with_base([*self.overlay.mounts(None), "--ro-bind", request, _GIVEN], self._new_tmp())
        return self._run("base-checks", [*start, sys.executable, "-P", "-m", "bot.base_checks", "list", _GIVEN])

    def run_base_check(self, number: int, case: dict[str, Any]) -> tuple[Step, Step]:
        """Run one of those checks, and then its judge, each in a sandbox of its own."""
        folder = self._new_tmp()
        start = self._with_base(self.overlay.mounts(None), folder)
        program = self._run(f"base-check-{number}", [*start, "bash", "-c", case["script"]])
        start = self._with_base(["--ro-bind", folder, _FOLDER_OF_CHECK, "--ro-bind", program.output, _GIVEN], None)
        arguments = ["judge", json.dumps(case["check"]), _FOLDER_OF_CHECK, _GIVEN]
        return program, self._run(
            f"judge-{number}", [*start, sys.executable, "-P", "-m", "bot.base_checks", *arguments]
        )

    def _with_base(self, mounts: list[str | Path], scratch: Path | None) -> list[str]:
        """Return the start of a command that sees the bot's own code, and the base branch as its repository."""
        order = self.order
        variables = {name: os.environ[name] for name in order.inherited if name in os.environ} | self._fixed_version
        variables |= {"PYTHONPATH": _OWN_PYTHONPATH, "ARCHSTACK_ROOT": order.prefix, REPO_VARIABLE: _BASE}
        readable = [*resources.own_files(), Path(__file__).parent, *map(Path, order.folders)]
        mounts = [*mounts, "--ro-bind", self.job.base, _BASE]
        return sandbox(readable, mounts, variables, scratch, has_accelerator(order.targets[0]))

    def _new_tmp(self) -> Path:
        """bwrap makes mount points there, so it must hold no link of an earlier step."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _run(self, name: str, command: list[str]) -> Step:
        output, log = self._logs / f"{name}.json", self._logs / f"{name}.log"
        with output.open("wb") as out, log.open("wb") as err:
            status = run_to_the_end(command, out, err, max(0, self._deadline - time.monotonic()), self._limit)
        return Step(name, status, output, log)

    def _limit(self) -> None:
        for kind, most in {resource.RLIMIT_AS: PLAN_MEMORY, resource.RLIMIT_FSIZE: PLAN_FILE_SIZE}.items():
            if self._is_limited and not 0 <= resource.getrlimit(kind)[1] <= most:
                resource.setrlimit(kind, (most, most))
