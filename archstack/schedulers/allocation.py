"""The nodes of the Slurm job that this process runs in."""

import os
import subprocess
import sys

from archstack.errors import ArchstackError, InputError
from archstack.model.launchers import SHARING_THE_JOB


def require_job(nodes: int, launcher: str) -> None:
    """Refuse to spread ranks over nodes, or to start them with srun, outside a job of that size."""
    if nodes == 1 and launcher != "srun":
        return
    have = os.environ.get("SLURM_JOB_NUM_NODES")
    if not have:
        option = "--launcher srun"
        if nodes > 1:
            option = f"--nodes {nodes}"
        raise InputError(f"{option} needs a Slurm job. Add --scheduler slurm, or run this inside a job.")
    if have != str(nodes):
        raise InputError(f"This job has {have} nodes, and not {nodes}. Give --nodes {have}.")


def ask_each_node(module: str, *arguments: str) -> dict[str, str]:
    """Run a Python module on each node of the job, and return what it printed, by the node's name."""
    answers = {}
    for name in _output(["scontrol", "show", "hostnames"]).split():
        start = ["srun", f"--nodelist={name}", "--nodes=1", "--ntasks=1", "--mpi=none", *SHARING_THE_JOB]
        answers[name] = _output([*start, sys.executable, "-P", "-m", module, *arguments])
    return answers


def _output(command: list[str]) -> str:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if result.returncode:
        advice = "Every node must see the stack and archstack's Python at the same paths."
        raise ArchstackError(f"{' '.join(command[:2])} failed: {result.stderr.strip()[-500:]}\n{advice}")
    return result.stdout
