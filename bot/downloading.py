"""Download the sources that a pull request lists. Its own code never has a network, so the bot does this for it."""

import contextlib
import http.client
import ipaddress
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from archstack.errors import ArchstackError
from archstack.plumbing.files import temporary_sibling

MAX_FILE_BYTES, MAX_ADDRESSES = 20 * 2**30, 20
_SECONDS_OF_SILENCE = 60
_NAME = re.compile(r"\w[\w.+~@=,() -]{0,250}")
_WHEEL = re.compile(r"(\w[\w.]*)-(\d[\w.+]*)-cp(\d+)-\w+-(\w[\w.]*)\.whl")


class Forbidden(ArchstackError):
    """An address leads to this host, or into a private network."""


@dataclass(frozen=True)
class Downloader:
    folder: Path  # which a pull request can only read
    allowed: Collection[str]  # the names of hosts, and networks, that need not be public
    deadline: float

    def obtain(self, relative_path: str, addresses: list[str]) -> None:
        """Store the file from the first address that has it, or say why none has."""
        parts = relative_path.split("/")
        if len(parts) > 5 or not all(map(_NAME.fullmatch, parts)):
            raise ArchstackError(f"{relative_path!r} is no place in a folder of sources.")
        path = self.folder / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        reasons = []
        for address in addresses[:MAX_ADDRESSES]:
            try:
                self._obtain_from(address, path)
                return
            except (ArchstackError, OSError, ValueError, http.client.HTTPException) as error:
                reasons.append(f"{address}: {error}")
        raise ArchstackError("\n".join([f"{path.name} cannot be had. Put it in the bot's source_cache.", *reasons]))

    def _obtain_from(self, address: str, path: Path) -> None:
        if address.startswith("pip download ") and (wheel := _WHEEL.fullmatch(path.name)):
            self._download_wheel(path, *wheel.groups())
        elif address.startswith(("http://", "https://")):
            self._download(address, path)
        else:
            raise ArchstackError("the bot downloads only from http and https addresses, and wheels")

    def _download(self, address: str, path: Path) -> None:
        # With no other handlers, a redirection cannot lead to a file or to another protocol.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(_PublicOnly(self))
        for handler in ("Proxy", "HTTPRedirect", "HTTPDefaultError", "Unknown"):
            opener.add_handler(getattr(urllib.request, f"{handler}Handler")())
        opener.add_handler(urllib.request.HTTPErrorProcessor())
        partial = temporary_sibling(path)
        try:
            with opener.open(address, timeout=_SECONDS_OF_SILENCE) as response, partial.open("wb") as file:
                while chunk := response.read1(2**20):
                    file.write(chunk)
                    if file.tell() > MAX_FILE_BYTES or time.monotonic() > self.deadline:
                        raise ArchstackError(f"it has over {MAX_FILE_BYTES >> 30} GiB, or the job's time is over")
                if response.length:
                    raise ArchstackError("the server sent only a part of it")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _download_wheel(self, path: Path, project: str, version: str, python: str, platform: str) -> None:
        """Ask the site's own index. pip runs no code of a wheel's."""
        command = [sys.executable, "-P", "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
        command += [f"--dest={path.parent}", f"--python-version={python}", f"--platform={platform}"]
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run(
                [*command, f"{project}=={version}"], capture_output=True, timeout=self.deadline - time.monotonic()
            )
        if not path.is_file():
            raise ArchstackError("the package index does not have it")

    def addresses_of(self, host: str, port: int | None) -> list[str]:
        """Return the host's IP addresses, unless one of them is neither public nor allowed."""
        found = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if host.lower() not in self.allowed:
            for address in found:
                if not self._is_allowed(ipaddress.ip_address(address.partition("%")[0])):
                    raise Forbidden(f"{host} is this host or a private one. To allow it, list it in download_hosts")
        return found

    def _is_allowed(self, address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
        if isinstance(address, ipaddress.IPv6Address):
            address = address.ipv4_mapped or address.sixtofour or address
        for entry in self.allowed:
            with contextlib.suppress(ValueError):
                if address in ipaddress.ip_network(entry, strict=False):
                    return True
        return address.is_global and not address.is_multicast and not _is_this_hosts(str(address))


def _is_this_hosts(address: str) -> bool:
    """Return whether the address is one of this host's own, which may be a public one. Nothing is sent."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True


class _PublicOnly(urllib.request.AbstractHTTPHandler):
    """Checks the host of every request, and so of every redirection, and connects to the very address that it saw."""

    def __init__(self, downloader: Downloader) -> None:
        super().__init__()
        self._downloader = downloader

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        target = urlsplit(request.full_url)
        is_proxied = request.host != target.netloc
        if is_proxied:
            # Behind a proxy, this host may know no public names.
            with contextlib.suppress(socket.gaierror):
                self._downloader.addresses_of(target.hostname or "", target.port)

        def connection(host: str, **options: Any) -> http.client.HTTPConnection:
            kind = http.client.HTTPSConnection if request.type == "https" else http.client.HTTPConnection
            made = kind(host, **options)
            if not is_proxied:
                made._create_connection = self._connect  # type: ignore[attr-defined]
            return made

        return self.do_open(connection, request)

    https_open = http_open
    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_

    def _connect(self, place: tuple[str, int], timeout: float, _: object) -> socket.socket:
        *others, last = self._downloader.addresses_of(*place)
        for address in others:
            with contextlib.suppress(OSError):
                return socket.create_connection((address, place[1]), timeout)
        return socket.create_connection((last, place[1]), timeout)
