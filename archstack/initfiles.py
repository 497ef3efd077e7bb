"""Write a stack's init folder."""

from collections.abc import Iterator
from pathlib import Path

from archstack import resources
from archstack.errors import InputError
from archstack.files import symlink_atomically, write_atomically
from archstack.layout import Stack
from archstack.selection import target_table

ENTRY_POINTS = {
    "sh": "posix.sh",
    "bash": "posix.sh",
    "zsh": "posix.sh",
    "ksh": "posix.sh",
    "csh": "csh.csh",
    "fish": "fish.fish",
}


def write_init(stack: Stack) -> None:
    """Bring the init files up to date, and point `latest` at this version unless a later one is installed."""
    stack.open_for_writing()
    try:
        for name, content in _init_files(stack):
            write_atomically(stack.init / name, content)
        if not stack.latest.exists() or stack.latest.resolve().name <= stack.version:
            symlink_atomically(stack.latest, stack.prefix.relative_to(stack.root))
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Check the root's permissions.") from error


def _init_files(stack: Stack) -> Iterator[tuple[str | Path, str | bytes]]:
    """What an entry point needs comes before it, so that a login during the first `init` finds it whole."""
    yield "targets.sh", target_table()
    for script in [*sorted(resources.INIT.glob("lib/*.sh")), resources.INIT / "select.sh"]:
        yield script.relative_to(resources.INIT), script.read_bytes()
    for shell, template in ENTRY_POINTS.items():
        text = (resources.INIT / "entry" / template).read_text()
        yield shell, text.replace("@INIT@", str(stack.init)).replace("@SHELL@", shell)
