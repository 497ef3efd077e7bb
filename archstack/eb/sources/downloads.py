"""Every download of a build: whole or not at all, and none on a site that says it is offline."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import urlsplit

from easybuild.tools.build_log import EasyBuildError, EasyBuildExit
from easybuild.tools.config import build_option
from easybuild.tools.filetools import derive_alt_pypi_url, download_file, get_source_tarball_from_git

from archstack.eb import patches
from archstack.eb.configuration import OFFLINE_VARIABLE
from archstack.plumbing.files import temporary_sibling
from archstack.plumbing.redaction import without_passwords
from archstack.stack import downloaded
from archstack.stack.layout import Stack

attempts: list[str] = []  # the addresses and commands that were tried, or that would have been
on_download: Callable[[str], None] | None = None
# Set once a recipe's own source had to be downloaded.
wants_config_guess = False
_asked_for_config_guess: set[str] = set()
# A firewall that drops packets would cost every file of a long list its own timeouts.
_silent_hosts: set[str] = set()


def _may_contact(host: str) -> bool:
    return not (os.environ.get(OFFLINE_VARIABLE) or build_option("extended_dry_run") or host in _silent_hosts)


def ask_pypi_for_address(url: str) -> str | None:
    """Look up a package's address in PyPI's index, which is a download too."""
    return derive_alt_pypi_url(url) if _may_contact(urlsplit(url).netloc) else None


def download_config_guess(filename: str, url: str, path: str, **options: Any) -> str | None:
    """Download config.guess, but only along with a source.

    A package has a config.guess of its own, so EasyBuild's newer one is not worth a download by itself.
    """
    if not wants_config_guess or url in _asked_for_config_guess:
        return None
    _asked_for_config_guess.add(url)
    return download_then_rename(filename, url, path, **options)


def announce(command: str) -> None:
    """Note that an easyblock is about to fetch something with a client of its own, or refuse it when offline."""
    attempts.append(command)
    if os.environ.get(OFFLINE_VARIABLE):
        raise EasyBuildError(f"{OFFLINE_VARIABLE} forbids `{command}`.", exit_code=EasyBuildExit.FAIL_DOWNLOAD)
    if on_download:
        on_download(command)


def download_then_rename(filename: str, url: str, path: str, **options: Any) -> str | None:
    attempts.append(url)
    host = urlsplit(url).netloc
    if host and not _may_contact(host):
        return None
    if host and on_download:
        on_download(url)
    partial, start = temporary_sibling(Path(path)), time.monotonic()
    try:
        with patches.refusing_cut_downloads():
            is_downloaded = download_file(filename, url, str(partial), **options)
        if not is_downloaded:
            if not partial.exists() and time.monotonic() - start > 3 * build_option("download_timeout"):
                _silent_hosts.add(host)
            return None
        partial.replace(path)
        # A file:// address may lead to a disk that will not be there again.
        if host:
            mark(Path(path))
    finally:
        partial.unlink(missing_ok=True)
    return path


def clone_then_rename(filename: str, folder: str, git_config: dict[str, Any]) -> str:
    archive = Path(folder, filename)
    if build_option("extended_dry_run"):
        return str(archive)
    revision = git_config.get("commit") or git_config.get("tag")
    announce(f"git clone {git_config['url'].rstrip('/')}/{git_config['repo_name']}.git, at {revision}")
    # The ending tells EasyBuild how to compress it.
    partial = archive.with_name(f"{temporary_sibling(archive).name}.{filename}")
    try:
        Path(get_source_tarball_from_git(partial.name, folder, git_config)).replace(archive)
        mark(archive)
    finally:
        partial.unlink(missing_ok=True)
    return str(archive)


def mark(path: Path) -> None:
    """Let `clean` delete a download, if it lies in the root's own cache."""
    if path.is_relative_to(Stack(Path(os.environ["ARCHSTACK_INSTALL_ROOT"])).source_cache):
        downloaded.mark(path)


class DownloadLine:
    """On a terminal the line is rewritten for each file. In a log it grows by a dot."""

    def __init__(self, stream: TextIO, lists_addresses: bool) -> None:
        self._stream = stream
        self._lists_addresses = lists_addresses
        self._names: set[str] = set()

    def start(self, address: str) -> None:
        address = without_passwords(address)
        name = address.rpartition("/")[2]
        is_first, is_new = not self._names, name not in self._names
        self._names.add(name)
        if self._lists_addresses:
            self._write(f"fetching {address}\n")
        elif self._stream.isatty():
            line = f"downloading sources: {len(self._names)}, {name}"
            self._write(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}")
        elif is_new:
            self._write("downloading sources ." if is_first else ".")

    def finish(self, files: int, size: int) -> None:
        if self._names and not self._lists_addresses:
            start = ""
            if self._stream.isatty():
                start = "\r\x1b[Kdownloading sources:"
            self._write(f"{start} {files} {'file' if files == 1 else 'files'}, {size / 1e6:.0f} MB\n")

    def _write(self, text: str) -> None:
        print(text, end="", file=self._stream, flush=True)
