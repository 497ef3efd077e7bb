"""Download source archives from Debian's source packages and from PyPI, with those registries' own clients."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from urllib.parse import urljoin

import requests
from packaging.utils import canonicalize_name

from archstack.eb.sources.fetcher import Offers, files_in

SUITES = ("bookworm", "trixie")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_SECONDS_FOR_ANSWER = 180
_PYPI_ADDRESS = re.compile(r"/packages/source/./(?P<project>[^/]+)/+(?P<file>[^/]+)$")


class DebianSources:
    """Debian's source packages, from the mirror that this host uses. The host's own package lists stay as they are."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        settings = {"Dir::Etc::SourceList": "sources.list", "Dir::Etc::SourceParts": "none", "Dir::Cache": "cache"}
        settings |= {"Dir::State::Lists": "lists"}
        self._apt = ["apt-get", "-qq", *(f"-o{name}={folder / path}" for name, path in settings.items())]
        self._apt += ["-oAcquire::GzipIndexes=false", "-oAcquire::Retries=3", "-oAPT::Sandbox::User=root"]

    def download(self, checksum: str, into: Path, name: str | None = None) -> None:
        """Download the file that has this SHA-256, if Debian has it. A mirror may list a package and lack its files."""
        for package in self._packages.get(checksum, []):
            with tempfile.TemporaryDirectory() as scratch:
                command = [*self._apt, "source", "--download-only", package]
                subprocess.run(command, cwd=scratch, capture_output=True)
                if file := Offers(files_in(scratch)).with_checksum(checksum):
                    shutil.move(file, into / (name or file.name))
                    return

    @cached_property
    def _packages(self) -> dict[str, list[str]]:
        """Map each file's SHA-256 to the source packages that hold it, as NAME=VERSION."""
        for name in ("lists/partial", "cache", "none"):
            (self._folder / name).mkdir(parents=True, exist_ok=True)
        mirror = debian_mirror()
        lines = (f"deb-src [signed-by={KEYRING}] {mirror} {suite} main\n" for suite in SUITES)
        (self._folder / "sources.list").write_text("".join(lines))
        subprocess.run([*self._apt, "update"], check=True, stdout=sys.stderr)
        packages = defaultdict(list)
        for index in sorted(self._folder.glob("lists/*_Sources")):
            for entry in index.read_text().split("\n\n"):
                fields = dict(re.findall(r"^(Package|Version): (\S+)", entry, re.MULTILINE))
                for checksum in re.findall(r"^ ([0-9a-f]{64}) ", entry, re.MULTILINE):
                    packages[checksum].append(f"{fields['Package']}={fields['Version']}")
        return packages


def debian_mirror() -> str:
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    rows = (line.split() for line in subprocess.check_output(command, text=True).splitlines())
    mirror = next((address for suite, address in rows if suite in SUITES), None)
    if mirror is None:
        raise SystemExit(f"apt has no mirror of {' or '.join(SUITES)}. Run this on Debian 12 or 13.")
    return mirror


def download_from_pypi(address: str, into: Path) -> None:
    """Download the file that a recipe has at that address, if it is PyPI's and the index lists it.

    pip would build a source distribution's metadata, for which NumPy and SciPy need their whole toolchain.
    """
    if not (found := _PYPI_ADDRESS.search(address)):
        return
    index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/")
    page = requests.get(f"{index}/{canonicalize_name(found['project'])}/", timeout=_SECONDS_FOR_ANSWER)
    # EasyBuild looks for a file under its name with hyphens first, and reports the one with underscores.
    name = re.sub(r"\\-|_", "[-_]", re.escape(found["file"]))
    if link := re.search(rf'href="([^"]*/({name}))[#"]', page.text):
        answer = requests.get(urljoin(page.url, link[1]), timeout=_SECONDS_FOR_ANSWER)
        answer.raise_for_status()
        (into / link[2]).write_bytes(answer.content)
