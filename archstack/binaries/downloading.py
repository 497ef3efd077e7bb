"""Fetch a mirror's files: in parallel, from where an earlier try stopped, and again after a passing error."""

import http.client
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from io import BufferedIOBase
from pathlib import Path
from ssl import SSLCertVerificationError
from typing import Any, TypeVar

from archstack import __version__
from archstack.binaries.index import INDEX_FILE, MAX_INDEX_BYTES, Blob
from archstack.errors import ArchstackError, InputError
from archstack.plumbing.console import in_units, printable
from archstack.publishing.rules import Refusal

CONNECTIONS = 4
CHUNK = 2**20
SECONDS_OF_SILENCE = 30
# The waits between tries that bring nothing.
PAUSES = (0.5, 1, 2, 4, 8)
MAX_RETRY_AFTER = 60
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
Result = TypeVar("Result")


class _PassingError(Exception):
    """Another try may succeed."""

    def __init__(self, cause: object, retry_after: str = "") -> None:
        super().__init__(printable(str(cause), 200))
        self.pause = min(int(retry_after), MAX_RETRY_AFTER) if retry_after.isdecimal() else None


def mirror_address(text: str) -> str:
    """Return the address of the mirror's folder. A user may also give a path, or the address of the catalogue."""
    text = text.strip()
    if "://" not in text and Path(text).is_dir():
        return Path(text).absolute().as_uri()
    try:
        parts = urllib.parse.urlsplit(text)
        is_valid = parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    except ValueError:
        is_valid = False
    if not is_valid or parts.username:
        raise InputError(
            "That is not a mirror's address. Give a folder, or an http:// or https:// one with no password."
        )
    path = parts.path.removesuffix("/index.html").removesuffix(f"/{INDEX_FILE}").rstrip("/")
    return f"{parts.scheme}://{parts.netloc}{urllib.parse.quote(path, safe='/%:@+')}"


@dataclass
class Downloader:
    """The usual variables, such as https_proxy and no_proxy, choose a proxy."""

    address: str
    folder: Path
    received: int = 0  # bytes
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _stopping: threading.Event = field(default_factory=threading.Event)

    def path_of(self, blob: Blob) -> Path:
        return self.folder / Path(blob.name).name

    def index(self) -> bytes:
        def attempt() -> bytes:
            # A proxy's old copy would look like an attack.
            with self._open(INDEX_FILE, {"Cache-Control": "no-cache"}) as response:
                content = _read(response, MAX_INDEX_BYTES + 1)
                if len(content) > MAX_INDEX_BYTES:
                    raise Refusal(f"The index is refused: it is larger than the limit of {MAX_INDEX_BYTES >> 20} MiB.")
                if getattr(response, "length", 0):
                    raise _PassingError("the connection was cut")
                return content

        return self._patiently(INDEX_FILE, attempt, lambda: 0)

    def fetch(self, blobs: Collection[Blob], shows_progress: bool = False) -> None:
        """Leave each file whole at its `path_of`, with the hash that was signed."""
        total, start = sum(blob.size for blob in blobs), time.monotonic()
        before = self.received - sum(map(self._size_here, blobs))
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            pending = {pool.submit(self._fetch, blob) for blob in sorted(blobs, key=lambda blob: -blob.size)}
            try:
                while pending:
                    done, pending = wait(pending, 0.25 if sys.stderr.isatty() else 10, FIRST_EXCEPTION)
                    for each in done:
                        each.result()
                    if shows_progress:
                        _show(min(self.received - before, total), total, time.monotonic() - start, not pending)
            except BaseException:
                self._stopping.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _size_here(self, blob: Blob) -> int:
        if self.path_of(blob).exists():
            return self.path_of(blob).stat().st_size
        return 0

    def _fetch(self, blob: Blob) -> None:
        path = self.path_of(blob)
        # What an earlier run has left may be what is wrong, so that gets a second try, from nothing.
        for _ in range(2 if path.exists() else 1):
            path.touch()
            self._patiently(blob.name, lambda: self._append(blob), lambda: self._size_here(blob))
            if Blob.of(path) == blob:
                return
            path.unlink()
        raise Refusal(
            f"{self.address}/{blob.name} is refused: it is damaged, since its hash is not the one that was signed. "
            "Tell the mirror's keeper."
        )

    def _append(self, blob: Blob) -> None:
        if (start := self._size_here(blob)) >= blob.size:
            return
        headers = {}
        if start:
            headers = {"Range": f"bytes={start}-"}
        with self._open(blob.name, headers) as response:
            # A server may ignore the range, and send all of it.
            is_rest = start and response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
            with self.path_of(blob).open("ab" if is_rest else "wb") as file:
                # One byte too many is enough to refuse it.
                while (room := blob.size + 1 - file.tell()) and (chunk := _read_some(response, min(room, CHUNK))):
                    if self._stopping.is_set():
                        raise InterruptedError
                    file.write(chunk)
                    file.flush()
                    with self._lock:
                        self.received += len(chunk)
                is_cut = file.tell() < blob.size and getattr(response, "length", 0) != 0
        if is_cut:
            raise _PassingError("the connection was cut")

    def _patiently(self, name: str, attempt: Callable[[], Result], progress: Callable[[], int]) -> Result:
        """Try until it succeeds, or several tries in a row have got no further."""
        pauses, furthest = iter(PAUSES), progress()
        while True:
            try:
                return attempt()
            except _PassingError as error:
                if progress() > furthest:
                    pauses, furthest = iter(PAUSES), progress()
                pause = next(pauses, None)
                if pause is None or self._stopping.wait(pause if error.pause is None else error.pause):
                    raise ArchstackError(
                        f"Cannot download {self.address}/{name}: {error}. Check the address, the network and "
                        "https_proxy, and run this again to carry on."
                    ) from error

    def _open(self, name: str, headers: dict[str, str]) -> Any:
        address = f"{self.address}/{name}"
        request = urllib.request.Request(address, headers={"User-Agent": f"archstack/{__version__}", **headers})
        try:
            return urllib.request.urlopen(request, timeout=SECONDS_OF_SILENCE)
        except urllib.error.HTTPError as error:
            error.close()
            cause = f"the server answers {error.code} {printable(str(error.reason), 80)}"
            if error.code in _PASSING_STATUSES:
                raise _PassingError(cause, error.headers.get("Retry-After", "")) from error
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            if not isinstance(reason, SSLCertVerificationError) and not address.startswith("file:"):
                raise _PassingError(reason) from error
            cause = str(reason)
        advice = "Try again, and then tell the mirror's keeper."
        if name == INDEX_FILE:
            advice = "Check the address."
        raise ArchstackError(f"Cannot download {address}: {cause}. {advice}")


def _read_some(response: BufferedIOBase, most: int) -> bytes:
    """Return what has arrived, so that a connection that is cut loses none of it."""
    try:
        return response.read1(most)
    except (OSError, http.client.HTTPException) as error:
        raise _PassingError(error) from error


def _read(response: BufferedIOBase, most: int) -> bytes:
    content = b""
    while len(content) < most and (chunk := _read_some(response, most - len(content))):
        content += chunk
    return content


def _show(received: int, total: int, seconds: float, is_last: bool) -> None:
    line = f"downloaded {in_units(received)} of {in_units(total)} in {seconds:.0f} s"
    if sys.stderr.isatty():
        print(f"\r{line}\033[K", end="\n" if is_last else "", file=sys.stderr, flush=True)
    else:
        print(line, file=sys.stderr, flush=True)
