"""Which checks a module gets, from the repositories' checks/*.toml."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache

from archstack.errors import InputError
from archstack.model.repository import repositories
from archstack.plumbing.validation import from_toml


@dataclass(frozen=True)
class Check:
    """docs/reference/checks.md describes each field."""

    name: str
    run: str
    modules: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    needs_gpu: bool = False
    near: dict[str, float | str] = field(default_factory=dict)
    below: dict[str, float] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    count: int = 1
    agree: list[str] = field(default_factory=list)
    against_generic: bool = False
    ranks: int = 0

    def __post_init__(self) -> None:
        if not (self.name.strip() and self.run.strip()):
            raise ValueError("`name` and `run` may not be empty.")
        for pattern in self.lines:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} in `lines` is not a regular expression: {error}.") from error
        if self.ranks < 0:
            raise ValueError("`ranks` is the number of ranks that $launch starts, so it cannot be negative.")
        if len(self.agree) not in (0, 2):
            raise ValueError("`agree` must name two files.")

    @property
    def judges_values(self) -> bool:
        return bool(self.near or self.below or self.lines or self.agree or self.against_generic)


@dataclass(frozen=True)
class Need:
    """A file without which a module's checks are skipped."""

    modules: list[str]
    path: str  # a pattern: absolute, or inside the installation
    otherwise: str


@dataclass(frozen=True)
class _File:
    check: list[Check] = field(default_factory=list)
    need: list[Need] = field(default_factory=list)


FORMAT = 1
LOAD = Check("load", "true")


def value_checks() -> list[Check]:
    """Return the checks of all repositories, a site's first."""
    return [check for file in _files() for check in file.check]


def checks_of(module: str) -> list[Check]:
    """Return the module's checks. Of two with one name, only the first counts, so a site's replaces ours."""
    by_name: dict[str, Check] = {}
    for check in value_checks():
        if _matches(module, check.modules) and not _matches(module, check.excluded):
            by_name.setdefault(check.name, check)
    return list(by_name.values()) or [LOAD]


def needs_of(module: str) -> list[Need]:
    return [need for file in _files() for need in file.need if _matches(module, need.modules)]


@cache
def _files() -> list[_File]:
    files = []
    for path in (path for repository in repositories() for path in repository.checks()):
        files.append(from_toml(_File, path, FORMAT))
        for number, check in enumerate(files[-1].check, start=1):
            if not check.modules:
                raise InputError(f'{path}, key check[{number}]: it is for no module. Add modules = ["Name/*"].')
    return files


def _matches(module: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(module, pattern) for pattern in patterns)
