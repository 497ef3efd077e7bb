"""One way in which a file does not match its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    file: str
    wanted: str
    found: str

    def __str__(self) -> str:
        return f"{self.file}: wanted {self.wanted}; found {self.found}"
