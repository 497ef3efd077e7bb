"""What went wrong in one installation. The hooks write it inside EasyBuild; `archstack build` reads it."""

from __future__ import annotations

import json
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from archstack.plumbing.files import write_atomically

FAILURE_FILE_VARIABLE = "ARCHSTACK_FAILURE_FILE"
# Set by `archstack build --resume`.
RESUME_VARIABLE = "ARCHSTACK_RESUME"
# What the hooks print after this is shown to the user of `archstack build`.
NOTE_PREFIX = "note: "
MAX_LINES = 20
MAX_LINE_LENGTH = 300

_COMPLAINT = re.compile(r"\b(error|fatal)\b *:|undefined reference|\*\*\*|not found", re.IGNORECASE)


@dataclass(frozen=True)
class Failure:
    step: str
    message: str
    lines: list[str]
    log: str
    command: str = ""  # the last one that failed, after a `cd` to its folder
    resumable_at: str | None = None  # a step
    host: list[str] = field(default_factory=list)  # see describe_host
    report: str = ""  # the file to attach to a bug report

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Failure:
        return cls(**json.loads(path.read_text()))


def describe_host() -> list[str]:
    """Return what a maintainer would ask about the machine. Its name is not among that."""
    import archspec.cpu

    try:
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        system = platform.system()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return [
        f"{system}, Linux {platform.release()}, {' '.join(platform.libc_ver())}, Python {platform.python_version()}",
        f"{archspec.cpu.host().name}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB of memory",
    ]


def relevant_lines(output: str) -> list[str]:
    """Return the end of the output.

    Or, if a parallel build went on past its first complaint, that complaint as well.
    """
    lines = [line[:MAX_LINE_LENGTH] for line in output.splitlines() if line.strip()]
    first = next((index for index, line in enumerate(lines) if _COMPLAINT.search(line)), len(lines))
    if first >= len(lines) - MAX_LINES:
        return lines[-MAX_LINES:]
    half = MAX_LINES // 2
    return [*lines[first : first + half], "...", *lines[1 - half :]]
