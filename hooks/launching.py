"""Give a recipe's checks their expected values, and let them start MPI programs and load GPU modules anywhere."""

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.environment import setvar

from archstack.model import expected_values
from archstack.model.mpi_settings import ON_ONE_NODE


def allow_gpu_modules() -> None:
    setvar("ARCHSTACK_OVERRIDE_GPU_CHECK", "1", verbose=False)


def allow_mpi_checks(app: EasyBlock) -> None:
    _export(app, ON_ONE_NODE)


def export_expected_values(app: EasyBlock) -> None:
    _export(app, expected_values.patterns())


def _export(app: EasyBlock, variables: dict[str, str]) -> None:
    for name, value in variables.items():
        setvar(name, value, verbose=False)
    # EasyBuild resets the environment before the sanity check, apart from these.
    app.tweaked_env_vars.update(variables)
