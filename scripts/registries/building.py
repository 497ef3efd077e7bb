"""Obtain the sources of recipes from the registries, and build them with no network."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from archstack.eb.confinement import FOLDERS_VARIABLE
from archstack.eb.sources.fetcher import SHA256, Offers, files_in
from archstack.stack.layout import Stack
from scripts.registries import configure_logs
from scripts.registries.archives import DebianSources, download_sdist
from scripts.registries.table import FOLDER, entry_for

# A namespace with nothing but loopback, so that no build can reach an upstream host.
NO_NETWORK = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]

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

    def archstack(self, command: str, *arguments: object, online: bool = False, check: bool = True) -> str:
        """Run a command of archstack's on the stack, and return its standard output."""
        configure_logs.folder_in(self.stack).mkdir(parents=True, exist_ok=True)
        words = [sys.executable, "-P", "-m", "archstack", *command.split(), *map(str, arguments)]
        environment = {**os.environ, **self.environment}
        if not online:
            words, environment["ARCHSTACK_OFFLINE"] = [*NO_NETWORK, *words], "1"
        return subprocess.run(words, env=environment, stdout=subprocess.PIPE, text=True, check=check).stdout

    def obtain(self, *arguments: object) -> None:
        """Download what `archstack build` needs for these arguments, as far as the registries have it."""
        jobs = json.loads(self.archstack("build", *arguments, "--dry-run", "--json"))["jobs"]
        needed = [job for job in jobs if job["result"] != "current"]
        # Downloading CUDA takes the acceptance of its licence, which is the user's to give.
        prebuilt = {job["easyconfig"] for job in needed if job["prebuilt_by"] and not job["module"].startswith("CUDA/")}
        self.archstack("sources fetch", "Lmod", *sorted(prebuilt), online=True)
        self.archives.mkdir(parents=True, exist_ok=True)
        debian, present = DebianSources(self.downloads / "apt"), Offers(files_in(str(self.archives)))
        with_pinned_archive = []
        for recipe in sorted({Path(job["easyconfig"]) for job in needed if not job["prebuilt_by"]}):
            entry = entry_for(recipe)
            if entry and entry.debian:
                for name, checksum in entry.debian.items():
                    if not (self.archives / name).exists():
                        debian.download(checksum, self.archives, name)
            elif checksums := SHA256.findall(recipe.read_text()):
                with_pinned_archive.append(recipe)
                if present.with_checksum(checksums):
                    continue
                if entry:
                    download_sdist(entry.pypi, self.archives)
                for checksum in checksums:
                    debian.download(checksum, self.archives)
        # What is still missing, the build names.
        if with_pinned_archive:
            self.archstack("sources import", self.archives, *with_pinned_archive, check=False)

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
