"""How to start an MPI program's ranks: with mpirun or srun, on one node or on several of a Slurm job."""

import math
import os
from dataclasses import dataclass
from enum import StrEnum

# srun's options for a step that may use all of the job's cores, however few tasks the job asked for.
SHARING_THE_JOB = ("--overlap", "--whole", "--overcommit", "--cpu-bind=none")
# Open MPI speaks no other protocol with Slurm.
PLUGIN_OF_FAMILY = {"OpenMPI": "pmix", "MPICH": "pmi2"}
# The host may be a two-core container that runs as root, or a batch job with a single task on each node.
ON_ANY_HOST = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
UNBOUND = {"OMPI_MCA_hwloc_base_binding_policy": "none", "PRTE_MCA_hwloc_default_binding_policy": "none"}

# All ranks run on this node, whatever else its job has.
ON_ONE_NODE = {
    **ON_ANY_HOST,
    **UNBOUND,
    "OMPI_MCA_ras": "^slurm",
    "PRTE_MCA_ras": "^slurm",
    "OMPI_MCA_plm": "isolated",
    "PRTE_MCA_plm": "^slurm",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "HYDRA_LAUNCHER": "fork",
}


class LauncherName(StrEnum):
    MPIRUN = "mpirun"
    SRUN = "srun"


@dataclass(frozen=True)
class Launch:
    """Each node gets a block of neighbouring ranks."""

    launcher: str  # srun, or a program that takes mpirun's -n
    ranks: int
    nodes: int = 1  # at most

    @property
    def ranks_per_node(self) -> int:
        return math.ceil(self.ranks / self.nodes)

    @property
    def nodes_used(self) -> int:
        return math.ceil(self.ranks / self.ranks_per_node)

    @property
    def is_local(self) -> bool:
        """Return whether the ranks start without Slurm's help."""
        return self.nodes_used == 1 and self.launcher != LauncherName.SRUN

    @property
    def command(self) -> list[str]:
        if self.launcher != LauncherName.SRUN:
            return [self.launcher, "-n", str(self.ranks)]
        plugin = os.environ.get("SLURM_MPI_TYPE") or PLUGIN_OF_FAMILY["OpenMPI"]
        shape = [f"--nodes={self.nodes_used}", f"--ntasks={self.ranks}", f"--ntasks-per-node={self.ranks_per_node}"]
        return ["srun", f"--mpi={plugin}", *shape, *SHARING_THE_JOB, "--kill-on-bad-exit"]

    @property
    def variables(self) -> dict[str, str]:
        """Return the settings that go with the command. They are variables, because each MPI has other options."""
        if self.is_local:
            return ON_ONE_NODE
        if self.launcher == LauncherName.SRUN:
            return {}
        return {
            **ON_ANY_HOST,
            **UNBOUND,
            # Every mpirun reads from this how many ranks go on each of the job's nodes.
            "SLURM_TASKS_PER_NODE": f"{self.ranks_per_node}(x{os.environ.get('SLURM_JOB_NUM_NODES', self.nodes)})",
            "OMPI_MCA_rmaps_base_mapping_policy": "slot",
            "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",
        }
