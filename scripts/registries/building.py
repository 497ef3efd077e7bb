"""Obtain the sources of recipes from the registries, and build them with no network."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from archstack.eb.confinement import FOLDERS_VARIABLE
from archstack.eb.sources.fetcher import SHA256, Offers, files_in
from archstack.model.targets import target_of_tree
from archstack.stack.layout import Stack
from scripts.registries import configure_logs
from scripts.registries.archives import DebianSources, download_from_pypi
from scripts.registries.table import FOLDER, entry_for

# A namespace with nothing but loopback, so that no build can reach an upstream host.
NO_NETWORK = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
_ACCEPTED = re.compile(r"--accept-eula-for[= ](\S+)")

Job = dict[str, Any]  # as `archstack build --json` describes it


@dataclass
class RegistryBuild:
    stack: Stack
    downloads: Path  # keeps the archives between runs
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def archives(self) -> Path:
        return self.downloads / "archives"

    @property
    def environment(self) -> dict[str, str]:
        """Return the variables with which archstack builds from these archives."""
        cache = self.variables.get("EASYBUILD_SOURCEPATH") or os.environ.get("EASYBUILD_SOURCEPATH")
        further = self.variables.get(FOLDERS_VARIABLE) or os.environ.get(FOLDERS_VARIABLE, "")
        return {
            **self.variables,
            FOLDERS_VARIABLE: f"{configure_logs.folder_in(self.stack)}:{further}",
            "ARCHSTACK_ROOT": str(self.stack.root),
            "ARCHSTACK_REPO": str(FOLDER),
            "EASYBUILD_SOURCEPATH": f"{cache or self.stack.work / 'sources'}:{self.archives}",
        }

    def archstack(
        self, command: str, *arguments: object, online: bool = False, check: bool = True, quiet: bool = False
    ) -> str:
        """Run a command of archstack's on the stack, and return its standard output."""
        configure_logs.folder_in(self.stack).mkdir(parents=True, exist_ok=True)
        words = [sys.executable, "-P", "-m", "archstack", *command.split(), *map(str, arguments)]
        environment = {**os.environ, **self.environment}
        if not online:
            words, environment["ARCHSTACK_OFFLINE"] = [*NO_NETWORK, *words], "1"
        errors = subprocess.DEVNULL if quiet else None
        return subprocess.run(
            words, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True, check=check
        ).stdout

    def obtain(self, *arguments: object) -> None:
        """Download what `archstack build` needs for these arguments, as far as the registries have it."""
        jobs = json.loads(self.archstack("build", *arguments, "--dry-run", "--json"))["jobs"]
        needed = [job for job in jobs if job["result"] != "current"]
        prebuilt = {job["easyconfig"] for job in needed if job["prebuilt_by"]}
        # Downloading CUDA takes the acceptance of its licence, which is the user's to give.
        accepted = [f"--accept-eula-for={name}" for name in _ACCEPTED.findall(" ".join(map(str, arguments)))]
        self.archstack("sources fetch", "Lmod", *sorted(prebuilt), *accepted, online=True)
        self.archives.mkdir(parents=True, exist_ok=True)
        debian, present = DebianSources(self.downloads / "apt"), Offers(files_in(str(self.archives)))
        compiled = sorted({Path(job["easyconfig"]) for job in needed if not job["prebuilt_by"]})
        for recipe in compiled:
            entry = entry_for(recipe)
            if entry and entry.debian:
                for name, checksum in entry.debian.items():
                    if not (self.archives / name).exists():
                        debian.download(checksum, self.archives, name)
                continue
            for checksum in SHA256.findall(recipe.read_text()):
                if not present.with_checksum(checksum):
                    debian.download(checksum, self.archives)
        if not compiled:
            return
        targets = sorted({f"--target={target_of_tree(job['tree']).path}" for job in needed})
        self.archstack("sources import", self.archives, *compiled, *targets, check=False, quiet=True)
        # What is still missing after this, the build names.
        survey = self.archstack("sources fetch", *compiled, *targets, *accepted, "--json", check=False, quiet=True)
        for recipe in json.loads(survey)["recipes"]:
            for file in recipe["files"]:
                for address in dict.fromkeys(file["addresses"]):
                    download_from_pypi(address, self.archives)

    def build(self, *arguments: object) -> list[Job]:
        report = self.archstack("build", *arguments, "--json", check=False)
        if not report:
            raise SystemExit(2)
        return list(json.loads(report)["jobs"])

    def surprises(self, jobs: list[Job]) -> list[str]:
        """Return what the jobs' configure steps took from the host, or failed to find."""
        lines = []
        for recipe in dict.fromkeys(Path(job["easyconfig"]) for job in jobs):
            if entry := entry_for(recipe):
                lines += [f"{recipe.stem}: {each}" for each in configure_logs.surprises(self.stack, recipe.stem, entry)]
        return lines
