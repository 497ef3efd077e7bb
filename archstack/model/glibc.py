"""Versions of the GNU C library."""

import re

# Versions of its interface that have a name, and the release that brought each.
_NAMED_VERSIONS = {"GLIBC_ABI_DT_RELR": "2.36", "GLIBC_ABI_GNU2_TLS": "2.42", "GLIBC_ABI_DT_X86_64_PLT": "2.42"}


def numbers(version: str) -> tuple[int, ...]:
    """Return a version in a form that sorts: 2.9 comes before 2.28."""
    return tuple(map(int, version.split(".")))


def release_of(symbol_version: str) -> str | None:
    """Return the glibc that a symbol version such as GLIBC_2.34 needs; None for another library's."""
    numbered = re.fullmatch(r"GLIBC_(\d+(?:\.\d+)+)", symbol_version)
    if numbered:
        return numbered[1]
    return _NAMED_VERSIONS.get(symbol_version)


def latest(*versions: str | None) -> str | None:
    return max(filter(None, versions), key=numbers, default=None)


def exceeds(needed: str | None, floor: str | None) -> bool:
    return bool(needed and floor and numbers(needed) > numbers(floor))
