"""Compile and run small programs with an Enzyme module. Each judges its own derivatives against differences."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from archstack.model.launchers import ON_ONE_NODE
from archstack.model.tuning import tuning_for
from archstack.stack.layout import Stack
from archstack.stack.selection import inspect_host
from archstack.studies.launching import module_environment

THREADS = RANKS = 3
# These only end what hangs. They leave room for a busy machine.
SECONDS_TO_COMPILE, SECONDS_TO_RUN = 300, 180
FOR_RUNNING = {
    **ON_ONE_NODE,
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMP_NUM_THREADS": str(THREADS),
    "OMP_WAIT_POLICY": "passive",
    # New memory then holds 32.5, so that a derivative which depends on it is wrong every time.
    "MALLOC_PERTURB_": "191",
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
}


class Outcome(StrEnum):
    RIGHT = "right"
    SERIAL = "right, on one thread"
    REFUSED = "refused"  # the compiler or the linker ends with an error
    STOPPED = "stopped"  # the program ends with the guard's message
    FAILS = "fails to run"  # it crashes or hangs
    UNCLEAR = "unclear"  # the differences are too inexact to tell
    WRONG = "WRONG"

    @property
    def is_right(self) -> bool:
        return self in (Outcome.RIGHT, Outcome.SERIAL)


@dataclass(frozen=True)
class Way:
    """How a program is compiled."""

    with_lto: bool = False
    with_vectors: bool = False
    level: str = "-O2"


@dataclass(frozen=True)
class Bench:
    """An environment with Enzyme and an MPI loaded, and the flags of the best CPU target that this host can run."""

    environment: dict[str, str]
    vector_flags: list[str]

    @classmethod
    def of(cls, stack: Stack, *modules: str) -> "Bench":
        runnable = inspect_host(stack).runnable
        installed = {tree.subdir for tree in stack.installed_trees()}
        environment = module_environment(stack, next(cpu.path for cpu in runnable if cpu.path in installed), *modules)
        version = environment.get("EBVERSIONLLVM") or environment["EBVERSIONCLANG"]
        return cls(environment, tuning_for(runnable[0], "clang", version).flags.split())

    def flags_for(self, way: Way) -> list[str]:
        flags = [way.level, "--config", self.environment["ENZYME_LTO_CONFIG" if way.with_lto else "ENZYME_CONFIG"]]
        return flags + self.vector_flags if way.with_vectors else flags

    def judge(self, name: str, source: str, way: Way, flags: list[str], with_mpi: bool) -> tuple[Outcome, str]:
        """Return the outcome for one source file, and what the compiler and the program said."""
        is_c = name.endswith(".c")
        if with_mpi:
            compiler = ["mpicc" if is_c else "mpicxx", "-DWITH_MPI", "-DOMPI_SKIP_MPICXX"]
        else:
            compiler = ["clang" if is_c else "clang++"]
        launcher = ["mpirun", "-n", str(RANKS)] if with_mpi else []
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_text(source)
            building = [*compiler, "-fno-crash-diagnostics", *self.flags_for(way), name, *flags, "-lm"]
            status, compiled = _run(building, SECONDS_TO_COMPILE, folder, self.environment)
            if status:
                return Outcome.REFUSED, compiled
            status, output = _run([*launcher, "./a.out"], SECONDS_TO_RUN, folder, self.environment | FOR_RUNNING)
        outcome = _outcome_of(status, output)
        if outcome == Outcome.RIGHT and "runs on one thread" in compiled:
            outcome = Outcome.SERIAL
        return outcome, compiled + output


def _run(command: list[str], seconds: int, folder: str, environment: dict[str, str]) -> tuple[int, str]:
    limited = ["timeout", "--verbose", "--kill-after=5", str(seconds), *command]
    done = subprocess.run(limited, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    return done.returncode, os.fsdecode(done.stderr + done.stdout)


def _outcome_of(status: int, output: str) -> Outcome:
    verdicts = re.findall(r"(?m)^(right|wrong|unclear) ", output)
    if "wrong" in verdicts:
        return Outcome.WRONG
    if status or not verdicts:
        return Outcome.STOPPED if "Enzyme cannot differentiate" in output else Outcome.FAILS
    return Outcome.UNCLEAR if "unclear" in verdicts else Outcome.RIGHT
