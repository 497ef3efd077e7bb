"""Say in `module help` how a module's MPI programs are started."""

from easybuild.framework.easyblock import EasyBlock

from archstack.model.launchers import PLUGIN_OF_FAMILY

_LAST_SECTION = "\nMore information\n================\n"
_TRAMPOLINE = "MPItrampoline"


def with_advice(app: EasyBlock, text: str) -> str:
    """Return the module's text, with a section on launchers in its help if it is an MPI or is built on one."""
    family = app.name if app.name in (*PLUGIN_OF_FAMILY, _TRAMPOLINE) else app.toolchain.mpi_family()
    if family in PLUGIN_OF_FAMILY:
        srun = f"with `srun --mpi={PLUGIN_OF_FAMILY[family]}`"
    elif family == _TRAMPOLINE:
        srun = "with `srun --mpi=pmix` if MPItrampoline runs on Open MPI, and `srun --mpi=pmi2` if on MPICH"
    else:
        return text
    section = (
        "\nStarting MPI programs\n=====================\n"
        f"Start them with `mpirun`, also inside a Slurm job, or {srun}.\n"
        "With any other --mpi they abort, or run as separate programs of one rank each.\n"
        "If `srun --mpi=list` does not name that one, use mpirun.\n\n"
    )
    return text.replace(_LAST_SECTION, section + _LAST_SECTION, 1)
