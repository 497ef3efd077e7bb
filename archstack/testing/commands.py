"""The command line that runs a case, and the environment around it."""

import os
import shlex

from archstack.model import resources
from archstack.model.mpi_settings import ON_ONE_NODE
from archstack.model.repository import repositories
from archstack.stack.layout import Stack, Tree
from archstack.stack.selection import Selection
from archstack.testing.cases import Case, generic_tree, target_of

TUNED_OUTPUT, GENERIC_OUTPUT = "tuned.out", "generic.out"

# A check sees the caller's environment, because a site tunes its MPI and its drivers there. Only these are left out.
_LEFT_OUT_NAMES = {
    *("CC", "CXX", "FC", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "FFLAGS", "LDFLAGS", "LIBS", "MAKEFLAGS", "MFLAGS"),
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH", "PKG_CONFIG_PATH"),
    *("CMAKE_PREFIX_PATH", "CMAKE_LIBRARY_PATH", "BASH_ENV", "LOADEDMODULES", "_LMFILES_", "MODULERCFILE"),
}
_LEFT_OUT_PREFIXES = (
    *("EBROOT", "EBVERSION", "EBDEVEL", "ENZYME_", "LMOD_", "__LMOD", "_ModuleTable", "BASH_FUNC_"),
    *("RFM_", "EASYBUILD_", "EB_", "MODULEPATH", "__ARCHSTACK_", "ARCHSTACK_INSTALL_", "EESSI_"),
    *("ARCHSTACK_SOFTWARE_", "ARCHSTACK_ACCEL"),
    *("OMP_", "MPITRAMPOLINE_", "QUDA_RESOURCE_PATH"),
    # A launcher that sees a job asks Slurm for more tasks than the job has.
    "SLURM_",
)


def environment(stack: Stack, host: Selection) -> dict[str, str]:
    """Return the caller's environment without their modules, their compiler flags and their ReFrame settings."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in _LEFT_OUT_NAMES and not name.startswith(_LEFT_OUT_PREFIXES)
    }
    loaded = tuple(f"{value}/" for name, value in os.environ.items() if name.startswith("EBROOT") and value)
    path = (entry for entry in os.environ.get("PATH", os.defpath).split(":") if not f"{entry}/".startswith(loaded))
    kept["PATH"] = ":".join(path)
    if host.lmod:
        kept["LMOD_CMD"] = str(host.lmod)
    return {**kept, **ON_ONE_NODE, "OMP_NUM_THREADS": "1", "ARCHSTACK_SILENT": "1"}


def overrides(stack: Stack, subdir: str) -> dict[str, str]:
    """What makes init choose that tree."""
    target = target_of(subdir)
    cpu = target.cpu.path if target and Tree(stack.prefix, target.cpu.path).is_installed else ""
    accelerator = target.accelerator.path if target and target.accelerator else "none"
    return {"ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE": cpu, "ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": accelerator}


def command_line(stack: Stack, case: Case) -> str:
    own = _in_tree(stack, Tree(stack.prefix, case.tree), case)
    if not case.check.against_generic:
        return own
    return f"{own} >{TUNED_OUTPUT} && {_in_tree(stack, generic_tree(stack, case.tree), case)} >{GENERIC_OUTPUT}"


def _in_tree(stack: Stack, tree: Tree, case: Case) -> str:
    variables = overrides(stack, tree.subdir)
    variables["repository"] = str(repositories()[0].folder)
    if not case.check.needs_gpu:
        variables["ARCHSTACK_OVERRIDE_GPU_CHECK"] = "1"
    arguments = [stack.init / "bash", case.module, tree.module_file(case.module), tree.installation(case.module)]
    words = ["env", *map("=".join, variables.items()), "bash", resources.CHECKS / "with_module.sh", *arguments]
    return shlex.join([*map(str, words), case.check.run])
