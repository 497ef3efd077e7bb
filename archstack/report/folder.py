"""Writes a report's files, and replaces only those of an earlier report."""

import os
from pathlib import Path

from archstack.errors import InputError
from archstack.plumbing.console import printable
from archstack.plumbing.files import write_atomically

PAGE_NAME = "report.html"
MAKER = "archstack report"
_SIGNATURES = (f'<meta name="generator" content="{MAKER}">'.encode(), f"tEXtSoftware\0{MAKER}".encode())


def write_files(folder: Path, files: dict[str, bytes]) -> list[Path]:
    paths = [folder / name for name in files]
    try:
        for path in paths:
            if os.path.lexists(path) and not _is_ours(path):
                raise InputError(
                    f"{printable(str(path))} is not from an earlier report. Move it, or choose another --out."
                )
        for path in paths:
            write_atomically(path, files[path.name])
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot write to {printable(str(folder))}: {cause}. Choose another --out.") from error
    return paths


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(2048)
    return any(signature in start for signature in _SIGNATURES)
