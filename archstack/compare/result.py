"""What a comparison finds. It keeps only the first and the largest difference of each quantity."""

import math
import sys
from dataclasses import dataclass, field

# Decimal text rounds when it is read, which must not push a difference of exactly the tolerance over it.
_READING_ERROR = 2 * sys.float_info.epsilon


@dataclass(frozen=True)
class Difference:
    quantity: str
    at: int | None
    a: float
    b: float
    difference: float
    allowed: float
    agrees: bool


@dataclass
class Quantity:
    name: str
    absolute: float = 0.0
    relative: float = 0.0
    first_failure: Difference | None = None
    largest: Difference | None = None
    _rank: tuple[bool, float] = (False, -1.0)

    def check(self, a: float, b: float, at: int | None = None, *, difference: float | None = None) -> bool:
        """Record one pair of values, and say whether they agree. A value that is not finite never does."""
        if math.isfinite(a) and math.isfinite(b):
            size = max(abs(a), abs(b))
            if difference is None:
                difference = abs(a - b)
            allowed = self.absolute + self.relative * size
            agrees = difference <= allowed + _READING_ERROR * size
            rank = (not agrees, difference)
        else:
            difference, allowed, agrees, rank = math.nan, self.absolute, False, (True, math.inf)
        if rank > self._rank:
            self._rank, self.largest = rank, Difference(self.name, at, a, b, difference, allowed, agrees)
            if not agrees and self.first_failure is None:
                self.first_failure = self.largest
        return agrees


@dataclass
class Overlap:
    """How the numbered items of two runs, trajectories or poses, line up."""

    unit: str
    units: str
    common: int = 0
    differing: int = 0
    only_in_a: int = 0
    only_in_b: int = 0
    first: int | None = None
    last: int | None = None

    def add(self, at: int, agrees: bool) -> None:
        self.common += 1
        self.differing += not agrees
        if self.first is None:
            self.first = at
        self.last = at

    def counted(self, count: int) -> str:
        return f"{count:,} {self.unit if count == 1 else self.units}"


@dataclass
class Comparison:
    quantities: list[Quantity]
    overlap: Overlap | None = None
    seconds: tuple[float, float] | None = None
    notes: list[str] = field(default_factory=list)
    kind: str = ""
    names: tuple[str, str] = ("", "")

    @property
    def agrees(self) -> bool:
        return not any(quantity.first_failure for quantity in self.quantities)

    @property
    def largest(self) -> list[Difference]:
        return [quantity.largest for quantity in self.quantities if quantity.largest]

    @property
    def first(self) -> list[Difference]:
        """What differs at the first item that differs, and what belongs to no item."""
        failures = [quantity.first_failure for quantity in self.quantities if quantity.first_failure]
        earliest = min((failure.at for failure in failures if failure.at is not None), default=None)
        return [failure for failure in failures if failure.at in (earliest, None)]

    def set_seconds(self, a: float | None, b: float | None) -> None:
        if a is not None and b is not None and 0 < a < math.inf and 0 < b < math.inf:
            self.seconds = (a, b)
