"""Find out what would stop a build on this machine."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from importlib import metadata
from pathlib import Path

from archstack.errors import InputError
from archstack.model import glibc
from archstack.model.launchers import PLUGIN_OF_FAMILY
from archstack.plumbing import bubblewrap, locks, sandbox
from archstack.plumbing.console import printable
from archstack.stack.base import GLIBC_FLOOR
from archstack.stack.layout import Stack
from archstack.stack.selection import inspect_host

GLIBC_FOR_PREBUILT_ENZYME = glibc.numbers(GLIBC_FLOOR)
GIGABYTES_FOR_QUICK_STACK = 3
OLDEST_LMOD, NEWEST_LMOD = "8.6.19", "8.7.60"
NEEDED_COMMANDS = {"bash": "bash", "grep": "grep", "ldd": "libc-bin", "timeout": "coreutils"}
OPTIONAL_COMMANDS = {
    "qemu-aarch64": "builds for CPUs that this host cannot run are not tested; install qemu-user",
    "sbatch": "--scheduler slurm is not available",
}
SECONDS_TO_ANSWER = 10


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    PROBLEM = "PROBLEM"


@dataclass(frozen=True)
class Finding:
    subject: str
    level: Level
    text: str


def examine(stack: Stack) -> list[Finding]:
    return [*_software(), *_host(stack), *_root(stack), *_containment(), *_commands(), *_launchers()]


def _software() -> Iterator[Finding]:
    yield Finding("python", Level.OK, f"{platform.python_version()} at {sys.executable}")
    try:
        version = metadata.version("easybuild-framework")
        from archstack.eb.versions import objection_to_version

        objection = objection_to_version()
        yield Finding("easybuild", Level.PROBLEM if objection else Level.OK, objection or version)
    except metadata.PackageNotFoundError:
        yield Finding("easybuild", Level.PROBLEM, "not installed; reinstall archstack with its dependencies")
    library, version = platform.libc_ver()
    if library == "glibc" and tuple(map(int, version.split(".")[:2])) >= GLIBC_FOR_PREBUILT_ENZYME:
        yield Finding("glibc", Level.OK, version)
    else:
        text = f"{version or 'not found'}; the prebuilt compilers need {GLIBC_FLOOR}, so build on a newer distribution"
        yield Finding("glibc", Level.PROBLEM, text)


def _host(stack: Stack) -> Iterator[Finding]:
    host = inspect_host(stack, with_gpus=True)
    try:
        target = host.best_target
    except InputError as error:
        yield Finding("target", Level.PROBLEM, str(error))
        return
    if target.cpu.family == "x86_64":
        yield Finding("target", Level.OK, target.path)
    else:
        yield Finding("target", Level.PROBLEM, f"{target.path}; the quick toolchain runs on x86_64, so build there")
    for reason in (*host.values("notice"), *host.values("gpu_reason")):
        yield Finding("gpu", Level.NOTE, reason)
    if host.lmod:
        yield _lmod(host.lmod)
    else:
        yield Finding("lmod", Level.NOTE, "none found; the first build installs the stack's own")


def _lmod(command: Path) -> Finding:
    answer = subprocess.run([command, "sh", "--version"], capture_output=True, text=True, errors="replace").stderr
    found = re.search(r"Version (\d+\.\d+(?:\.\d+)?)", answer)
    if not found:
        remedy = "Mend it, name another in LMOD_CMD, or set ARCHSTACK_LMOD_SEARCH_PATH empty for the stack's own"
        return Finding("lmod", Level.PROBLEM, f"{command} does not run: {printable(answer.strip(), 200)}. {remedy}")
    if not glibc.numbers(OLDEST_LMOD) <= glibc.numbers(found[1]) <= glibc.numbers(NEWEST_LMOD):
        untested = f"archstack has been tested with {OLDEST_LMOD} to {NEWEST_LMOD}"
        return Finding("lmod", Level.NOTE, f"{command} is {found[1]}; {untested}, and with others loads more slowly")
    return Finding("lmod", Level.OK, str(command))


def _root(stack: Stack) -> Iterator[Finding]:
    try:
        stack.check_root_name()
    except InputError as error:
        yield Finding("root", Level.PROBLEM, str(error))
        return
    existing = next(path for path in (stack.root, *stack.root.parents) if os.access(path, os.F_OK))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        yield Finding("root", Level.PROBLEM, f"cannot write to {existing}; choose another root with --root")
        return
    free = shutil.disk_usage(existing).free / 1e9
    if free < GIGABYTES_FOR_QUICK_STACK:
        text = f"{stack.root} has {free:.1f} GB free, and the quick stack needs {GIGABYTES_FOR_QUICK_STACK}; make room"
        yield Finding("root", Level.PROBLEM, text)
    else:
        yield Finding("root", Level.OK, f"{stack.root}, {free:.0f} GB free")
    yield _locks(existing)


def _locks(folder: Path) -> Finding:
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch, locks.holding(Path(scratch, "lock")):
            option = locks.option_that_binds_one_node(folder)
    except locks.NoLocks:
        return Finding("locks", Level.PROBLEM, f"the file system of {folder} has no file locks. {locks.REMEDY}")
    if option:
        text = f"with `{option}`, file locks in {folder} bind only this node, so use it from no other. {locks.REMEDY}"
        return Finding("locks", Level.NOTE, text)
    return Finding("locks", Level.OK, f"they work in {folder}")


def _containment() -> Iterator[Finding]:
    if reason := sandbox.obstacle():
        yield Finding("sandbox", Level.NOTE, f"builds run without one, because {reason}")
    else:
        yield Finding("sandbox", Level.OK, str(bubblewrap.find(bubblewrap.FOR_SANDBOX, sandbox.callers_path())))
    if reason := bubblewrap.overlay_obstacle():
        yield Finding("overlay", Level.NOTE, f"`overlay` and the bot will not work: {reason}")
    else:
        yield Finding("overlay", Level.OK, str(bubblewrap.find(bubblewrap.FOR_OVERLAY)))


def _commands() -> Iterator[Finding]:
    for command, package in NEEDED_COMMANDS.items():
        if not _works(command):
            yield Finding("commands", Level.PROBLEM, f"no {command} that works; install the package {package}")
    for command, consequence in OPTIONAL_COMMANDS.items():
        if not _works(command):
            yield Finding("commands", Level.NOTE, f"no {command} that works, so {consequence}")


def _works(command: str) -> bool:
    try:
        return subprocess.run([command, "--version"], capture_output=True, timeout=SECONDS_TO_ANSWER).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _launchers() -> Iterator[Finding]:
    if found := advice():
        has_plugin, text = found
        yield Finding("slurm", Level.OK if has_plugin else Level.NOTE, text)


def advice() -> tuple[bool, str] | None:
    """Return whether srun has the plugin that Open MPI needs, and which launcher to use. None if there is no Slurm."""
    if not shutil.which("srun"):
        return None
    plugin = PLUGIN_OF_FAMILY["OpenMPI"]
    try:
        listed = subprocess.run(["srun", "--mpi=list"], capture_output=True, text=True, timeout=SECONDS_TO_ANSWER)
    except (OSError, subprocess.TimeoutExpired):
        return False, "`srun --mpi=list` did not answer; start MPI programs with mpirun"
    answer = listed.stdout + listed.stderr
    # Slurm lists the plugin even if it cannot load the library behind it.
    if re.search(rf"^(srun:)?\s*{plugin}$", answer, re.MULTILINE) and not re.search(f"error:.*{plugin}", answer):
        return True, f"start MPI programs with mpirun, or with `srun --mpi={plugin}`"
    return False, f"Slurm has no working {plugin} plugin, so srun cannot start Open MPI's programs; use mpirun in jobs"
