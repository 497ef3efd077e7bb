"""A user's own program in a study: how to start it, and where its output gives its time."""

import hashlib
import math
import re
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from archstack.compare.text import read_lines
from archstack.errors import InputError
from archstack.plumbing.validation import OneOrMore, one_of
from archstack.studies.results import Point

SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_PLACEHOLDERS = ("ranks", "threads", "size", "cycles")


def _checked_command(text: str) -> str:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ValueError(f"{str(error).lower()}. Quote the command's words as in a shell.") from error
    if not words:
        raise ValueError("give the program and its arguments.")
    if unknown := set(re.findall(r"(?<!\$)\{(\w+)\}", text)) - set(_PLACEHOLDERS):
        raise ValueError(
            f"{{{min(unknown)}}} is no placeholder. Use {', '.join(f'{{{each}}}' for each in _PLACEHOLDERS)}."
        )
    if operator := next((word for word in words if word in ("|", "<", ">", ">>", "&&", ";")), None):
        raise ValueError(
            f"no shell runs this command, so {operator} would be an argument. Write sh -c '...' around it."
        )
    return text


def _checked_pattern(text: str) -> str:
    try:
        groups = re.compile(text).groups
    except re.error as error:
        raise ValueError(f"this is no regular expression: {error}. Correct it.") from error
    if groups != 1:
        raise ValueError(r"put one pair of brackets around the number, as in 'took (\S+) s'.")
    return text


@dataclass(frozen=True)
class OwnProgram:
    primal: Annotated[str, AfterValidator(_checked_command)]
    time: Annotated[str, AfterValidator(_checked_pattern)]
    gradient: Annotated[str, AfterValidator(_checked_command)] | None = None
    unit: Annotated[str, one_of(SECONDS_PER_UNIT)] = "s"
    modules: OneOrMore[str] = field(default_factory=list)
    mpi: bool = False

    @property
    def commands(self) -> dict[str, str]:
        """Map each of its modes to the command."""
        if self.gradient:
            return {"forward": self.primal, "gradient": self.gradient}
        return {"forward": self.primal}

    def command_for(self, point: Point) -> list[str]:
        placeholder = re.compile(rf"(?<!\$)\{{({'|'.join(_PLACEHOLDERS)})\}}")
        words = shlex.split(self.commands[point.mode])
        return [placeholder.sub(lambda found: str(getattr(point, found[1])), word) for word in words]


def digest_of(program: str, folder: Path) -> str:
    """Return the digest of a program that is named by its path, so that a study does not go on with another build."""
    if "/" not in program:
        return ""
    if not shutil.which(path := folder / program):
        raise InputError(f"{path} is no program. Build it, or correct its path, which starts from the study's folder.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seconds_in(output: Path, pattern: str, unit: str) -> float:
    """Return the largest time that the pattern finds. Where each rank prints one, that is the slowest rank's."""
    texts = [found[1] for line in read_lines(str(output)) if (found := re.search(pattern, line.text)) and found[1]]
    if not texts:
        raise InputError(f"no line of {output} matches {pattern!r}. Correct `time` in the study")
    try:
        # Fortran may write an exponent with a D.
        times = [float(text.lower().replace("d", "e")) * SECONDS_PER_UNIT[unit] for text in texts]
    except ValueError as error:
        raise InputError(f"the brackets of {pattern!r} hold more than a number in {output}. Narrow them") from error
    if not all(map(math.isfinite, times)) or max(times) <= 0:
        raise InputError(f"{output} gives no usable time. Check that the run is long enough to be timed")
    return max(times)
