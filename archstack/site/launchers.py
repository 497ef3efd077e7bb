"""Find out whether srun can start the stack's MPI programs on this cluster."""

import re
import shutil
import subprocess

from archstack.model.launchers import PLUGIN_OF_FAMILY

SECONDS_TO_ANSWER = 10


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
