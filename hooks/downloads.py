"""Keep unfinished downloads out of the source cache."""

from pathlib import Path
from typing import Any

import easybuild.framework.easyblock
from easybuild.tools.filetools import download_file

from archstack.files import temporary_sibling


def make_atomic() -> None:
    """EasyBuild writes to the final name, where a cut-off file would fail its checksum in every later build."""
    easybuild.framework.easyblock.download_file = _download_then_rename


def _download_then_rename(filename: str, url: str, path: str, **options: Any) -> str | None:
    partial = temporary_sibling(Path(path))
    try:
        if not download_file(filename, url, str(partial), **options):
            return None
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return path
