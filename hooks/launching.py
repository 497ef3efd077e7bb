"""Let a recipe's checks start MPI programs and load GPU modules on any build host."""

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.environment import setvar

from archstack.model.mpi_settings import ON_ONE_NODE

MPI_CHECK_VARIABLES = ON_ONE_NODE


def allow_gpu_modules() -> None:
    setvar("ARCHSTACK_OVERRIDE_GPU_CHECK", "1", verbose=False)


def allow_mpi_checks(app: EasyBlock) -> None:
    for name, value in MPI_CHECK_VARIABLES.items():
        setvar(name, value, verbose=False)
    # EasyBuild resets the environment before the sanity check, apart from these.
    app.tweaked_env_vars.update(MPI_CHECK_VARIABLES)
