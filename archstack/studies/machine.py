"""The cores that a study may use, and the settings that bear on its timings. Nothing is changed."""

import json
import os
import platform
import re
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from archstack.errors import InputError
from archstack.model.targets import Cpu, cpu_named
from archstack.schedulers.allocation import ask_each_node
from archstack.stack.layout import Stack
from archstack.stack.selection import inspect_host
from archstack.studies.results import Host


@dataclass(frozen=True)
class Machine:
    host: Host
    cpus: list[int]  # one hardware thread of each physical core, socket by socket
    nodes: int = 1  # each of which has those

    @classmethod
    def inspect(cls, allowed: Iterable[int] | None = None, sysfs: Path = Path("/sys/devices/system/cpu")) -> "Machine":
        first_thread: dict[tuple[int, str], int] = {}
        for cpu in sorted(allowed or os.sched_getaffinity(0)):
            topology = sysfs / f"cpu{cpu}/topology"
            socket = int(_text(topology / "physical_package_id") or 0)
            first_thread.setdefault((socket, _text(topology / "thread_siblings_list") or str(cpu)), cpu)
        cpus = [cpu for _, cpu in sorted((socket, cpu) for (socket, _), cpu in first_thread.items())]
        turbo = _switch(sysfs / "intel_pstate/no_turbo", on="0")
        if turbo is None:
            turbo = _switch(sysfs / "cpufreq/boost")
        model = re.search(r"^(?:model name|cpu)\s*: (.+)", _text(Path("/proc/cpuinfo")), re.MULTILINE)
        name = model[1] if model else platform.machine()
        return cls(Host(platform.node(), name, len(cpus), _switch(sysfs / "smt/active"), turbo), cpus)


def inspect_nodes(stack: Stack, nodes: int) -> tuple[Machine, list[Cpu]]:
    """Return the cores that this host has, or every node of its job, and the trees that all of them can run."""
    if nodes == 1:
        return Machine.inspect(), inspect_host(stack).runnable
    answers = list(map(json.loads, ask_each_node(__name__, str(stack.root)).values()))
    hosts = [Host(**each["host"]) for each in answers]
    cpus = [cpu for cpu in answers[0]["cpus"] if all(cpu in each["cpus"] for each in answers)]
    trees = [cpu_named(path) for path in answers[0]["trees"] if all(path in each["trees"] for each in answers)]
    if not (cpus and trees):
        raise InputError("The job's nodes have no cores or no tree in common. Ask for whole nodes of one kind.")
    models = " and ".join(sorted({host.cpu for host in hosts}))
    joined = Host(",".join(host.name for host in hosts), models, len(cpus), hosts[0].smt, hosts[0].turbo)
    return Machine(joined, cpus, nodes), trees


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _switch(path: Path, on: str = "1") -> bool | None:
    if text := _text(path):
        return text == on
    return None


if __name__ == "__main__":
    here, runnable = inspect_nodes(Stack(Path(sys.argv[1])), 1)
    print(json.dumps({**asdict(here), "trees": [cpu.path for cpu in runnable]}))
