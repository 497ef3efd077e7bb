"""Run one point once: with its module loaded, pinned to its cores, and with its memory measured."""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from archstack.errors import ArchstackError, InputError
from archstack.model.launchers import ON_ONE_NODE, UNBOUND, Launch, LauncherName
from archstack.stack.layout import Stack
from archstack.studies.results import Point

_SCRIPTS = Path(__file__).parent
_PR_SET_CHILD_SUBREAPER = 36
# These would overrule the number of threads, or their places.
_THREAD_SETTINGS = ("OMP_", "KMP_", "GOMP_", "JULIA_EXCLUSIVE")


@dataclass(frozen=True)
class Ending:
    problem: str | None
    peak_kib: int


def module_environment(
    stack: Stack, target: str, module: str, *others: str, defaults: dict[str, str] = ON_ONE_NODE
) -> dict[str, str]:
    """Return what a user has who sources init for that tree, and loads only those modules."""
    if not shutil.which("taskset"):
        raise InputError("Pinning needs taskset. Install the package util-linux.")
    script = 'source "$1" >&2 && module purge >&2 && { [ -z "$2" ] || module load "${@:2}" >&2; } && exec env -0'
    variables = {name: value for name, value in os.environ.items() if not name.startswith(_THREAD_SETTINGS)}
    variables |= {"ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE": target, "ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "none"}
    variables |= {"ARCHSTACK_INIT_DIRECT": "1", "ARCHSTACK_SILENT": "1"}
    result = subprocess.run(
        ["bash", "-c", script, "bash", stack.init / "bash", module, *others], env=variables, capture_output=True
    )
    if result.returncode:
        said = result.stderr.decode(errors="replace").strip()
        raise ArchstackError(
            f"{' '.join([module, *others]) or 'init'} does not load from {target or stack.root}: {said}"
        )
    pairs = (os.fsdecode(entry).partition("=") for entry in result.stdout.split(b"\0") if entry)
    return defaults | {name: value for name, _, value in pairs}


def run(point: Point, environment: dict[str, str], output: Path, time_limit: int) -> Ending:
    threads = str(point.threads)
    variables = {"OMP_NUM_THREADS": threads, "JULIA_NUM_THREADS": threads, **UNBOUND}
    launch = Launch(point.launcher, point.ranks, point.nodes)
    # The user's own settings count, unless they would put the ranks on other nodes than they are pinned for.
    environment = launch.variables | environment if launch.is_local else environment | launch.variables
    ranks = range(launch.ranks_per_node)
    if point.oversubscribed:
        groups = [point.cpus for _ in ranks]
        variables |= {"OMP_WAIT_POLICY": "passive", "OMPI_MCA_mpi_yield_when_idle": "1"}
    else:
        groups = [point.cpus[rank * point.threads : (rank + 1) * point.threads] for rank in ranks]
        variables |= {"OMP_PROC_BIND": "close", "OMP_PLACES": "threads", "OMPI_MCA_mpi_yield_when_idle": "0"}
    variables["ARCHSTACK_CPUS_OF_RANKS"] = " ".join(",".join(map(str, group)) for group in groups)
    launcher = []
    if point.launcher:
        launcher = launch.command
    # Slurm would take any of the job's nodes, and a primal and its gradient must be timed on the same one.
    if point.launcher == LauncherName.SRUN and point.nodes == 1 and (node := os.environ.get("SLURMD_NODENAME")):
        launcher.append(f"--nodelist={node}")
    command = [*launcher, "/bin/sh", str(_SCRIPTS / "pin.sh"), *point.command]
    folder = Path(point.own.folder) if point.own else output.parent
    return _run_as_orphan(command, environment | variables, folder, output, time_limit)


def _run_as_orphan(
    command: list[str], environment: dict[str, str], folder: Path, output: Path, time_limit: int
) -> Ending:
    """A child's peak memory starts at its parent's. So a small shell starts the command, and leaves it to us."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with output.open("wb") as file:
        shell = subprocess.Popen(
            ["/bin/sh", "-c", 'exec 3<&0; (read -r _ <&3 && exec "$@" 3<&-) >&2 & echo $!', "sh", *command],
            env=environment,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=file,
            start_new_session=True,
        )
    assert shell.stdin and shell.stdout
    timed_out = threading.Event()

    def stop(number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, number)

    def on_time_limit() -> None:
        timed_out.set()
        # mpirun's ranks have process groups of their own, and it ends them only if it is asked politely.
        stop(signal.SIGTERM)

    timers = [threading.Timer(time_limit, on_time_limit), threading.Timer(time_limit + 20, stop, [signal.SIGKILL])]
    try:
        with shell.stdin, shell.stdout:
            pid = int(shell.stdout.readline())
            shell.wait()
            shell.stdin.write(b"start\n")
        for timer in timers:
            timer.start()
        _, status, usage = os.wait4(pid, 0)
    finally:
        for timer in timers:
            timer.cancel()
        stop(signal.SIGTERM)
    code = os.waitstatus_to_exitcode(status)
    if timed_out.is_set():
        return Ending(f"stopped after the time limit of {time_limit} s", usage.ru_maxrss)
    problem = f"killed by signal {-code}" if code < 0 else f"exit status {code}" if code else None
    return Ending(problem, usage.ru_maxrss)
