"""Messages for the person at the terminal."""

import sys


def say(text: str) -> None:
    """Print to standard error, so that standard output holds only a command's result."""
    print(text, file=sys.stderr, flush=True)
