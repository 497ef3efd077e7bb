"""What went wrong in one installation. The hooks write it inside EasyBuild; `archstack build` reads it."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from archstack.files import write_atomically

FAILURE_FILE_VARIABLE = "ARCHSTACK_FAILURE_FILE"
MAX_LINES = 20
MAX_LINE_LENGTH = 300

_COMPLAINT = re.compile(r"\b(error|fatal)\b *:|undefined reference|\*\*\*|not found", re.IGNORECASE)


@dataclass(frozen=True)
class Failure:
    step: str
    message: str
    lines: list[str]
    log: str

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Failure:
        return cls(**json.loads(path.read_text()))


def relevant_lines(output: str) -> list[str]:
    """The end of the output; or, if a parallel build went on past its first complaint, that complaint as well."""
    lines = [line[:MAX_LINE_LENGTH] for line in output.splitlines() if line.strip()]
    first = next((index for index, line in enumerate(lines) if _COMPLAINT.search(line)), len(lines))
    if first >= len(lines) - MAX_LINES:
        return lines[-MAX_LINES:]
    half = MAX_LINES // 2
    return [*lines[first : first + half], "...", *lines[1 - half :]]
