"""Download source archives from Debian's source packages and from PyPI, with those registries' own clients."""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

SUITES = ("bookworm", "trixie")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class DebianSources:
    """Debian's source packages, from the mirror that this host uses. The host's own package lists stay as they are."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        settings = {"Dir::Etc::SourceList": "sources.list", "Dir::Etc::SourceParts": "none", "Dir::Cache": "cache"}
        settings |= {"Dir::State::Lists": "lists"}
        self._apt = ["apt-get", "-qq", *(f"-o{name}={folder / path}" for name, path in settings.items())]
        self._apt += ["-oAcquire::GzipIndexes=false", "-oAcquire::Retries=3", "-oAPT::Sandbox::User=root"]
        self._packages: dict[str, str] = {}

    def package_with(self, checksum: str) -> str | None:
        """Return NAME=VERSION of a source package that holds a file with that SHA-256."""
        self._packages = self._packages or self._read_index()
        return self._packages.get(checksum)

    def download(self, packages: Iterable[str], into: Path) -> None:
        """A mirror may lack some files, such as Debian's own additions. The caller finds out what has arrived."""
        subprocess.run(
            [*self._apt, "source", "--download-only", "--tar-only", *packages], cwd=into, capture_output=True
        )

    def _read_index(self) -> dict[str, str]:
        for name in ("lists/partial", "cache", "none"):
            (self._folder / name).mkdir(parents=True, exist_ok=True)
        mirror = debian_mirror()
        lines = (f"deb-src [signed-by={KEYRING}] {mirror} {suite} main\n" for suite in SUITES)
        (self._folder / "sources.list").write_text("".join(lines))
        subprocess.run([*self._apt, "update"], check=True, stdout=sys.stderr)
        packages = {}
        for index in sorted(self._folder.glob("lists/*_Sources")):
            for entry in index.read_text().split("\n\n"):
                fields = dict(re.findall(r"^(Package|Version): (\S+)", entry, re.MULTILINE))
                for checksum in re.findall(r"^ ([0-9a-f]{64}) ", entry, re.MULTILINE):
                    packages[checksum] = f"{fields['Package']}={fields['Version']}"
        return packages


def debian_mirror() -> str:
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    rows = (line.split() for line in subprocess.check_output(command, text=True).splitlines())
    mirror = next((address for suite, address in rows if suite in SUITES), None)
    if mirror is None:
        raise SystemExit(f"apt has no mirror of {' or '.join(SUITES)}. Run this on Debian 12 or 13.")
    return mirror


def download_sdist(requirement: str, into: Path) -> None:
    """Download the source distribution of NAME==VERSION."""
    name = requirement.partition("==")[0]
    command = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--quiet",
        "--no-deps",
        "--no-binary",
        name,
        "--dest",
        str(into),
    ]
    subprocess.run([*command, requirement], check=True, stdout=sys.stderr)
