"""The cores that a study may use, and the settings that bear on its timings. Nothing is changed."""

import os
import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from archstack.studies.results import Host


@dataclass(frozen=True)
class Machine:
    host: Host
    cpus: list[int]  # one hardware thread of each physical core, socket by socket

    @classmethod
    def inspect(cls, allowed: Iterable[int] | None = None, sysfs: Path = Path("/sys/devices/system/cpu")) -> "Machine":
        first_thread: dict[tuple[int, str], int] = {}
        for cpu in sorted(allowed or os.sched_getaffinity(0)):
            topology = sysfs / f"cpu{cpu}/topology"
            socket = int(_text(topology / "physical_package_id") or 0)
            first_thread.setdefault((socket, _text(topology / "thread_siblings_list") or str(cpu)), cpu)
        cpus = [cpu for _, cpu in sorted((socket, cpu) for (socket, _), cpu in first_thread.items())]
        turbo = _switch(sysfs / "intel_pstate/no_turbo", on="0")
        turbo = _switch(sysfs / "cpufreq/boost") if turbo is None else turbo
        model = re.search(r"^(?:model name|cpu)\s*: (.+)", _text(Path("/proc/cpuinfo")), re.MULTILINE)
        name = model[1] if model else platform.machine()
        return cls(Host(platform.node(), name, len(cpus), _switch(sysfs / "smt/active"), turbo), cpus)


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _switch(path: Path, on: str = "1") -> bool | None:
    return text == on if (text := _text(path)) else None
