"""Compile and run the small programs of enzyme_probes/, to see what the loaded Enzyme module differentiates."""

import os
import re
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

PROBES = Path(__file__).with_name("enzyme_probes")
GROUPS = ("openmp", "mpi", "library", "eigen")
THREADS = RANKS = 3
SECONDS_TO_COMPILE, SECONDS_TO_RUN = 300, 15


class Outcome(StrEnum):
    RIGHT = "right"
    REFUSED = "refused"  # the compiler or the linker ends with an error
    FAILS = "fails to run"  # it crashes or hangs
    WRONG = "WRONG"


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    headers: list[str]
    flags: list[str] = field(default_factory=list)
    remedies: list[str] = field(default_factory=list)  # flags to try where a probe fails
    forward_remedies: list[str] = field(default_factory=list)  # likewise, in forward mode only
    with_mpi: bool = False
    start: str = ""  # of each probe's function
    end: str = ""


@dataclass(frozen=True)
class Probe:
    group: Group
    name: str
    title: str
    body: str  # of double f(const double* x, int n, int rank, int ranks)
    before: str = ""  # that function
    instead: str | None = None  # the probe of the same group that shows what to write where this one fails

    @property
    def source(self) -> str:
        headers = [f"#include <{name}>" for name in self.group.headers]
        function = "double f(const double* x, int n, int rank, int ranks) {"
        parts = ['#include "judge.h"', self.before, function, self.group.start, self.body, self.group.end, "}"]
        return "\n".join([*headers, *parts, ""])


def all_probes() -> dict[str, Probe]:
    """Return the probes by GROUP.NAME."""
    found: dict[str, Probe] = {}
    for name in GROUPS:
        content = tomllib.loads((PROBES / f"{name}.toml").read_text())
        entries = content.pop("probes")
        found |= {f"{name}.{entry['name']}": Probe(Group(name, **content), **entry) for entry in entries}
    return found


def run_probe(probe: Probe, is_forward: bool, flags: list[str], environment: dict[str, str]) -> tuple[Outcome, str]:
    """Return the outcome, and what the compiler or the program said. `environment` has the modules loaded."""
    group = probe.group
    compiler = ["mpicxx", "-DWITH_MPI", "-DOMPI_SKIP_MPICXX"] if group.with_mpi else ["clang++"]
    options = ["-O2", "-std=c++17", f"-DFORWARD={int(is_forward)}", f"-I{PROBES}", "-fno-crash-diagnostics"]
    launcher = ["mpirun", "-n", str(RANKS)] if group.with_mpi else []
    variables = {**environment, "OMP_NUM_THREADS": str(THREADS), "OMP_WAIT_POLICY": "passive"}
    # New memory then holds 32.5, so that a derivative which depends on it is wrong every time.
    variables |= {"MALLOC_PERTURB_": "191", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.cpp").write_text(probe.source)

        def run(seconds: int, *command: str) -> tuple[int, str]:
            limited = ["timeout", "--kill-after=5", str(seconds), *command]
            done = subprocess.run(limited, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True)
            return done.returncode, os.fsdecode(done.stderr + done.stdout)

        status, output = run(SECONDS_TO_COMPILE, *compiler, *options, *group.flags, *flags, "probe.cpp")
        if status:
            return Outcome.REFUSED, output
        status, output = run(SECONDS_TO_RUN, *launcher, "./a.out")
    if re.search(r"(?m)^wrong ", output):
        return Outcome.WRONG, output
    is_right = status == 0 and re.search(r"(?m)^right ", output)
    return Outcome.RIGHT if is_right else Outcome.FAILS, output
