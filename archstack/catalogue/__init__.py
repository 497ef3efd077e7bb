"""Static web pages of what a stack offers its users."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Offer:
    """A module in one tree, as its record describes it."""

    module: str
    tree: str
    evidence: str
    size: int
    description: str | None = None
    homepage: str | None = None
    spdx_license: str | None = None
