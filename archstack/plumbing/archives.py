"""What a source archive says of itself."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

_OPENER_OF_MAGIC: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_TAR_BLOCK = 512


def commit_of(archive: Path) -> str | None:
    """Return the commit that `git archive`, and so GitHub, writes at the start of a tar file.

    Only that start is read.
    """
    try:
        with archive.open("rb") as file:
            opener = _OPENER_OF_MAGIC.get(file.read(2), open)
        with opener(archive, "rb") as stream:
            header, content = stream.read(_TAR_BLOCK), stream.read(_TAR_BLOCK)
    except (OSError, EOFError, lzma.LZMAError, zlib.error):
        return None
    found = re.match(rb"\d+ comment=([0-9a-f]{40,64})\n", content)
    return found[1].decode() if found and header.startswith(b"pax_global_header\0") else None
