"""How many builds this machine has room for, within the limits of the job or container that archstack runs in."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# What one compiler may take. Most take far less, and a few of LLVM's files take more.
BYTES_PER_COMPILER = 3 * 2**29
# EasyBuild's own default for the compilers of one build.
MOST_COMPILERS = 16
# A build spends much of its time on one core, in configure scripts and checks. So each may start a compiler for every
# core, and this many of them may overlap on each core.
BUILDS_PER_CORE = 4


@dataclass(frozen=True)
class Capacity:
    cores: int
    memory: int  # the bytes that are free for builds

    @classmethod
    def of_this_process(cls, system: Path = Path("/")) -> "Capacity":
        cores = len(os.sched_getaffinity(0))
        available = re.findall(r"MemAvailable:\s*(\d+) kB", (system / "proc/meminfo").read_text())
        memory = int(available[0]) * 1024
        for group in _control_groups(system):
            for name in ("memory.max", "memory.limit_in_bytes"):
                memory = min([memory, *_numbers_in(group / name)])
            quota = _numbers_in(group / "cpu.max") or _numbers_in(
                group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"
            )
            if quota:
                cores = min(cores, math.ceil(quota[0] / quota[1]))
        return cls(cores, memory)

    @property
    def compilers_per_build(self) -> int:
        """Return how many compilers one build may start: as many as the user has set, or else as fit."""
        parallel, most = (os.environ.get(f"EASYBUILD_{name}", "") for name in ("PARALLEL", "MAX_PARALLEL"))
        if parallel.isdecimal():
            return max(1, int(parallel))
        if most.isdecimal():
            return max(1, min(self.cores, int(most)))
        return max(1, min(self.cores, MOST_COMPILERS, self.memory // BYTES_PER_COMPILER))

    @property
    def variables(self) -> dict[str, str]:
        """Return EasyBuild's limit on compilers, if the one that it would choose by itself is too high."""
        if self.compilers_per_build >= min(len(os.sched_getaffinity(0)), MOST_COMPILERS):
            return {}
        return {"EASYBUILD_MAX_PARALLEL": str(self.compilers_per_build)}

    @property
    def builds(self) -> int:
        """Return how many builds may run at once. Memory must suffice even if all of them compile at full width."""
        compilers = min(self.cores * BUILDS_PER_CORE, self.memory // BYTES_PER_COMPILER)
        return max(1, min(self.cores, compilers // self.compilers_per_build))


def _control_groups(system: Path) -> Iterator[Path]:
    """Yield the folders of this process's control groups, of either version, and of all the groups above them."""
    listing = system / "proc/self/cgroup"
    if not listing.exists():
        return
    for line in listing.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for each in (group, *group.parents):
            yield system / "sys/fs/cgroup" / controllers / each


def _numbers_in(*files: Path) -> list[int]:
    """Return the limit that the files hold; nothing if there is none, which they write as `max` or -1."""
    if not all(os.access(file, os.R_OK) for file in files):
        return []
    words = [word for file in files for word in file.read_text().split()]
    if not all(map(str.isdecimal, words)):
        return []
    return list(map(int, words))
