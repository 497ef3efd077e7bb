"""Which checks a module gets, from checks/values.toml."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from archstack.model import resources


@dataclass(frozen=True)
class Check:
    """docs/testing.md describes each field."""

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

    @property
    def judges_values(self) -> bool:
        return bool(self.near or self.below or self.lines or self.agree or self.against_generic)


@dataclass(frozen=True)
class Need:
    """A file without which a module's checks are skipped."""

    modules: list[str]
    path: str  # a pattern: absolute, or inside the installation
    otherwise: str


LOAD = Check("load", "true")


def value_checks() -> list[Check]:
    return [Check(**entry) for entry in _content()["check"]]


def checks_of(module: str) -> list[Check]:
    own = [
        check for check in value_checks() if _matches(module, check.modules) and not _matches(module, check.excluded)
    ]
    return own or [LOAD]


def needs_of(module: str) -> list[Need]:
    return [Need(**entry) for entry in _content()["need"] if _matches(module, entry["modules"])]


def _matches(module: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(module, pattern) for pattern in patterns)


@cache
def _content() -> dict[str, Any]:
    return tomllib.loads((resources.CHECKS / "values.toml").read_text())
