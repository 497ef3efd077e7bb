"""A study's measurements, and results.json, which stores them."""

from __future__ import annotations

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from archstack.errors import InputError
from archstack.plumbing import stored
from archstack.plumbing.files import read_limited, write_atomically

FORMAT = 1
FILE_NAME = "results.json"
MAX_BYTES = 16 * 2**20
MODES = ("forward", "gradient")  # as the artifact calls them; "forward" is the primal


@dataclass(frozen=True)
class Host:
    name: str
    cpu: str
    cores: int  # physical, among those that the run was allowed
    smt: bool | None  # None: the kernel does not say
    turbo: bool | None


@dataclass(frozen=True)
class OwnRun:
    folder: str  # that it runs in
    time_pattern: str
    time_unit: str


@dataclass
class Point:
    """One program with one set of arguments, and all its repetitions."""

    code: str  # port, cpp, raja, codipack, lulesh.jl, minibude, minibude.jl, or a name of the user's
    series: str  # the points of one code, series, target and mode make one curve
    scaling: str  # "strong": the total size is fixed; "weak": the size per core is; "none": neither
    mode: str
    ranks: int
    threads: int
    size: int  # LULESH: zones along an edge of a rank's cube; miniBUDE: the cube root of the poses, 0 for its default
    cycles: int
    target: str = ""  # the CPU tree
    module: str = ""
    command: list[str] = field(default_factory=list)
    launcher: str = ""  # of its ranks, if it uses MPI
    key: str = ""  # of the installation
    flags: str = ""
    modules: list[str] = field(default_factory=list)  # all that were loaded
    host: Host | None = None
    cpus: list[int] = field(default_factory=list)  # that it was pinned to
    oversubscribed: bool = False
    seconds: list[float] = field(default_factory=list)  # LULESH: of the time loop; miniBUDE: of one iteration
    value: float | None = None  # LULESH: the final origin energy; miniBUDE: percent from the deck's energies
    peak_kib: int | None = None  # of the largest process
    failure: str | None = None
    own: OwnRun | None = None  # for a user's own program, whose `module` may be several, with spaces between them
    nodes: int = 1  # that its ranks ran on; `cpus` are those of each
    load: float | None = None  # the host's highest load average, of one minute, before a repetition

    @property
    def cores(self) -> int:
        return self.ranks * self.threads

    @property
    def median(self) -> float | None:
        if self.seconds and not self.failure:
            return statistics.median(self.seconds)
        return None

    @property
    def spread(self) -> float | None:
        """From the fastest repetition to the slowest, as a fraction of the median."""
        if self.median and self.seconds[1:]:
            return (max(self.seconds) - min(self.seconds)) / self.median
        return None

    @property
    def zones(self) -> int | None:
        """On each rank."""
        if self.own or self.code.startswith("minibude"):
            return None
        return self.size**3

    @property
    def grind_ns(self) -> float | None:
        """Nanoseconds for each cycle and zone of one rank."""
        if self.median and self.zones and self.cycles:
            return 1e9 * self.median / (self.zones * self.cycles)
        return None


@dataclass
class Results:
    study: str
    points: list[Point]
    paper: bool = False  # the study's full matrix, not one that was fitted to the machine
    repetitions: int = 1  # that each point is to get
    left_out: list[str] = field(default_factory=list)  # what, and why

    def as_json(self) -> dict[str, Any]:
        """With each point's derived figures, which are not read back."""
        content = {"format": FORMAT, **asdict(self)}
        for entry, point in zip(content["points"], self.points, strict=True):
            entry |= {"median": point.median, "spread": point.spread, "grind_ns": point.grind_ns}
        return content

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(self.as_json(), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Results:
        data = read_limited(path, MAX_BYTES, "Is it a study's results?")
        try:
            results = stored.checked_as(cls)(stored.parse(data, FORMAT, path))
            for point in results.points:
                if point.mode not in MODES or min(point.ranks, point.threads, *point.seconds) <= 0:
                    raise ValueError("a point has an unknown mode, or a count or a time that is not positive")
                if not all(map(math.isfinite, [*point.seconds, point.value or 0])):
                    raise ValueError("a point has a time or a value that is not finite")
        except stored.MALFORMED as error:
            cause = stored.cause_of(error)
            raise InputError(f"{path} holds no results of a study: {cause}. Restore it, or measure again.") from error
        return results
