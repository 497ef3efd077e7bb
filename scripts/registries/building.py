"""Obtain the sources of recipes from the registries, and build them with no network."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from archstack.eb.offers import SHA256, Offers, files_in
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
        return {
            **self.variables,
            "ARCHSTACK_ROOT": str(self.stack.root),
            "ARCHSTACK_REPO": str(FOLDER),
            "EASYBUILD_SOURCEPATH": f"{cache or self.stack.work / 'sources'}:{self.archives}",
        }

    def archstack(self, command: str, *arguments: object, online: bool = False, check: bool = True) -> str:
        """Run a command of archstack's on the stack, and return its standard output."""
        words = [sys.executable, "-P", "-m", "archstack", *command.split(), *map(str, arguments)]
        environment = {**os.environ, **self.environment}
        if not online:
            words, environment["ARCHSTACK_OFFLINE"] = [*NO_NETWORK, *words], "1"
        return subprocess.run(words, env=environment, stdout=subprocess.PIPE, text=True, check=check).stdout

    def obtain(self, *arguments: object) -> None:
        """Download what `archstack build` needs for these arguments, as far as the registries have it."""
        jobs = json.loads(self.archstack("build", *arguments, "--dry-run", "--json"))["jobs"]
        recipes = {Path(job["easyconfig"]): job["prebuilt_by"] for job in jobs if job["result"] != "current"}
        prebuilt = [
            path for path, builder in recipes.items() if builder == "conda-forge" and path.parent.name != "CUDA"
        ]
        self.archstack("sources fetch", "Lmod", *prebuilt, online=True)
        self.archives.mkdir(parents=True, exist_ok=True)
        present, debian = Offers(files_in(str(self.archives))), DebianSources(self.downloads / "apt")
        to_import = []
        for path in (path for path, builder in recipes.items() if not builder):
            entry = entry_for(path)
            checksums = list(entry.debian.values()) if entry and entry.debian else SHA256.findall(path.read_text())[:1]
            wanted = [checksum for checksum in checksums if not present.with_checksum(checksum)]
            if wanted and entry and entry.pypi:
                download_sdist(entry.pypi, self.archives)
            elif packages := list(filter(None, map(debian.package_with, wanted))):
                debian.download(packages, self.archives)
            if checksums and not (entry and entry.debian):
                to_import.append(path)
        # What is still missing, the build names.
        if to_import:
            self.archstack("sources import", self.archives, *to_import, check=False)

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
