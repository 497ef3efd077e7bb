"""Rules for what a user calls a stack version, and for the paths that are handed to EasyBuild."""

import re
import string
from pathlib import Path

from archstack.errors import InputError

# It is part of every prefix, for which prebuilt packages leave only so much room.
MAX_VERSION_LENGTH = 12
# EasyBuild takes lists and patterns of paths, and the settings of archstack-extend are a table.
_UNSAFE_IN_PATH = re.compile(r"[:,*?\[\]{}\x00-\x1f]")
_MEANING_OF_WORD = {"dev": "@", "pre": "c", "preview": "c", "rc": "c", "-": "zfinal-", "-p": "zfinal-", "p": "zfinal-"}


def is_version(text: str) -> bool:
    return len(text) <= MAX_VERSION_LENGTH and bool(re.fullmatch(r"[0-9]+(\.[0-9]+)*", text))


def checked_version(text: str) -> str:
    if not is_version(text):
        raise InputError(
            f"{text[:80]!r} is no stack version. Use up to {MAX_VERSION_LENGTH} digits and dots, such as 2027.06."
        )
    return text


def check_path(path: Path) -> None:
    if unsafe := _UNSAFE_IN_PATH.search(str(path)):
        raise InputError(f"{str(path)!r} holds {unsafe[0]!r}, which EasyBuild cannot take in a path. Rename it.")


def module_version_order(version: str) -> list[str]:
    """Return a key that sorts the versions of a module as Lmod does: 1.0rc1, 1.0, 1.0-GCC, 1.0.1."""
    parts: list[str] = []
    for part in [*re.findall(r"[0-9]+|[a-z]+|-p|[^.]", version.lower()), "zfinal"]:
        if part[0] in string.digits:
            parts.append(part.zfill(9))
            continue
        # Before a word, zeros and dashes count for nothing.
        for ignored in ("*zfinal-", "0" * 9):
            while parts[-1:] == [ignored]:
                parts.pop()
        parts.append(f"*{_MEANING_OF_WORD.get(part, part)}")
    return parts
