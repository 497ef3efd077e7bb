"""Show all the downloads of one command on one line."""

import shutil
from typing import TextIO

from archstack.plumbing.redaction import without_passwords

VERBOSE_VARIABLE = "ARCHSTACK_VERBOSE"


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
            start = "\r\x1b[Kdownloading sources:" if self._stream.isatty() else ""
            self._write(f"{start} {files} {'file' if files == 1 else 'files'}, {size / 1e6:.0f} MB\n")

    def _write(self, text: str) -> None:
        print(text, end="", file=self._stream, flush=True)
