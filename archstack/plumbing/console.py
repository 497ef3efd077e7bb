"""Messages for the person at the terminal."""

import sys
from collections.abc import Iterable, Sequence

from archstack.plumbing.redaction import without_passwords

_ESCAPES = {code: f"\\{code:03}" for code in (*range(32), ord('"'), ord("\\"), 127)}


def say(text: str) -> None:
    """Print to standard error, so that standard output holds only a command's result."""
    print(without_passwords(text), file=sys.stderr, flush=True)


def printable(text: str, limit: int = 2000) -> str:
    """Return the text with escapes for its control characters, so that it cannot steer a terminal or forge a line."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[: limit + 1])
    if len(shown) <= limit:
        return shown
    return f"{shown[: limit - 3]}..."


def print_columns(rows: Iterable[Sequence[str]]) -> None:
    """Print each row as one whole line, however narrow the terminal is, so that grep finds it."""
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def in_units(size: float) -> str:
    """Return a number of bytes as people read it."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def lua_text(text: str) -> str:
    """Return a Lua string with exactly that text."""
    return f'"{text.translate(_ESCAPES)}"'
