"""Fetch a mirror's files: in parallel, from where an earlier try stopped, and again after a passing error."""

import sys
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from archstack.binaries.index import INDEX_FILE, MAX_INDEX_BYTES, Blob
from archstack.binaries.source import PassingError, Source
from archstack.errors import ArchstackError
from archstack.plumbing.console import in_units
from archstack.publishing.rules import Refusal

CONNECTIONS = 4
CHUNK = 2**20
# The waits between tries that bring nothing.
PAUSES = (0.5, 1, 2, 4, 8)
Result = TypeVar("Result")


@dataclass
class Downloader:
    source: Source
    folder: Path
    received: int = 0  # bytes
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _stopping: threading.Event = field(default_factory=threading.Event)

    def path_of(self, blob: Blob) -> Path:
        return self.folder / Path(blob.name).name

    def index(self) -> bytes:
        def attempt() -> bytes:
            content = b""
            with self.source.open(INDEX_FILE) as body:
                while chunk := body.read(CHUNK):
                    content += chunk
                    if len(content) > MAX_INDEX_BYTES:
                        limit = f"{MAX_INDEX_BYTES >> 20} MiB"
                        raise Refusal(f"The index is refused: it is larger than the limit of {limit}.")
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
            f"{self.source.address}/{blob.name} is refused: it is damaged, since its hash is not the one that "
            "was signed. Tell the mirror's keeper."
        )

    def _append(self, blob: Blob) -> None:
        if (start := self._size_here(blob)) >= blob.size:
            return
        with self.source.open(blob.name, start) as body, self.path_of(blob).open("r+b") as file:
            file.truncate(file.seek(body.start))
            # One byte too many is enough to refuse it.
            while (room := blob.size + 1 - file.tell()) and (chunk := body.read(min(room, CHUNK))):
                if self._stopping.is_set():
                    raise InterruptedError
                file.write(chunk)
                file.flush()
                with self._lock:
                    self.received += len(chunk)
            if file.tell() < blob.size and not body.has_length:
                raise PassingError("the connection was cut")

    def _patiently(self, name: str, attempt: Callable[[], Result], progress: Callable[[], int]) -> Result:
        """Try until it succeeds, or several tries in a row have got no further."""
        pauses, furthest = iter(PAUSES), progress()
        while True:
            try:
                return attempt()
            except PassingError as error:
                if progress() > furthest:
                    pauses, furthest = iter(PAUSES), progress()
                pause = next(pauses, None)
                if pause is None or self._stopping.wait(pause if error.pause is None else error.pause):
                    raise ArchstackError(
                        f"Cannot download {self.source.address}/{name}: {error}. Check the address, the network and "
                        "https_proxy, and run this again to carry on."
                    ) from error


def _show(received: int, total: int, seconds: float, is_last: bool) -> None:
    line = f"downloaded {in_units(received)} of {in_units(total)} in {seconds:.0f} s"
    if sys.stderr.isatty():
        print(f"\r{line}\033[K", end="\n" if is_last else "", file=sys.stderr, flush=True)
    else:
        print(line, file=sys.stderr, flush=True)
