"""The errors that reach a user as a message and an exit status, never as a traceback."""

import difflib
import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

_MAX_LISTED = 30


class ArchstackError(Exception):
    """The thing checked or built failed."""

    exit_status = 1


class InputError(ArchstackError):
    """Bad usage or input. The message names the cause and the remedy."""

    exit_status = 2


class StillNeeded(ArchstackError):
    """Modules cannot be taken away, because other software is built on them."""

    def __init__(self, modules: Iterable[str], dependants: Iterable[str], verb: str) -> None:
        listed = [f"  {each}" for each in first_of(list(dependants), _MAX_LISTED)]
        head = f"Nothing was changed, because this software needs {', '.join(sorted(modules))}:"
        super().__init__("\n".join([head, *listed, f"To {verb} all of it too, add --with-dependants."]))


class Interrupted(ArchstackError):
    """The user pressed Ctrl-C. The message says how to carry on."""

    exit_status = 130

    def __init__(self, advice: str) -> None:
        super().__init__(f"Interrupted. {advice}")


_REMEDIES = {
    errno.ENOSPC: "Free some space, and run this again.",
    errno.EDQUOT: "Free some of your quota, and run this again.",
    errno.EROFS: "Mount it writable, or use `archstack overlay`.",
    errno.EACCES: "Check its permissions.",
    errno.EPERM: "Check its owner and permissions.",
}


def explained(error: OSError, place: object = "the disk") -> str:
    """Return the system's error as a sentence with a remedy. `place` is named if the error names no file."""
    remedy = _REMEDIES.get(error.errno or 0, "Mend that, and run this again.")
    return f"Cannot use {error.filename or place}: {error.strerror or error}. {remedy}"


@contextmanager
def trying_to(action: str, remedy: str) -> Iterator[None]:
    """Turn the system's refusal of what a user asked for into an error that names the action and the remedy."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {action}: {error.strerror}. {remedy}") from error


def first_of(items: Sequence[str], most: int) -> list[str]:
    """Return at most so many of the items, and then how many more there are."""
    if len(items) > most:
        return [*items[:most], f"and {len(items) - most} more"]
    return list(items)


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if not find_spec(name)]:
        raise InputError(
            f"This command needs {missing[0]}. In a clone, run `pip install '.[{extra}]'`, or use scripts/archstack."
        )


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that offers the closest known words; or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(word.lower()[:200], by_lower_case, n=3, cutoff=0.6)
    if not matches:
        return ""
    return f" Did you mean {' or '.join(repr(by_lower_case[match]) for match in matches)}?"
