"""Let a recipe's checks start MPI programs and load GPU modules on any build host."""

from typing import Any

from easybuild.tools.environment import setvar

# A build host may be a two-core container that runs as root with no network, or a batch job with a single task.
MPI_CHECK_VARIABLES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_ras": "^slurm",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
}


def allow_gpu_modules() -> None:
    setvar("ARCHSTACK_OVERRIDE_GPU_CHECK", "1", verbose=False)


def allow_mpi_checks(app: Any) -> None:
    for name, value in MPI_CHECK_VARIABLES.items():
        setvar(name, value, verbose=False)
    # EasyBuild resets the environment before the sanity check, apart from these.
    app.tweaked_env_vars.update(MPI_CHECK_VARIABLES)
