"""The folder in which checks run."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from archstack.errors import InputError
from archstack.plumbing.files import remove_tree
from archstack.stack.layout import Stack

# ReFrame splits and expands paths as a shell would, and sbatch expands %.
_UNSAFE = re.compile(r"""[\s'"`$%\\]""")


@contextmanager
def workspace(stack: Stack, chosen: Path | None, is_for_other_nodes: bool) -> Iterator[Path]:
    """A new folder. It stays only if the user chose its place."""
    parent = chosen.absolute() if chosen else stack.jobs if is_for_other_nodes else Path(tempfile.gettempdir())
    if unsafe := _UNSAFE.search(str(parent)) or _UNSAFE.search(os.path.realpath(parent)):
        raise InputError(f"Checks cannot run in {str(parent)!r}, which holds {unsafe[0]!r}. Name another with --work.")
    stack.share_new_files()
    try:
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="archstack-test-", dir=parent))
    except OSError as error:
        shared = " that the nodes see too" if is_for_other_nodes else ""
        raise InputError(f"Cannot write to {parent}: {error.strerror}. Name a folder{shared} with --work.") from error
    try:
        yield folder
    finally:
        # A job that was just cancelled may still be writing.
        with suppress(OSError):
            if not chosen:
                remove_tree(folder)
