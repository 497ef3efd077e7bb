"""The commands that run a check in a job, and the environment around them."""

import os
import shlex

from archstack.model import resources
from archstack.model.repository import repositories
from archstack.stack.layout import Stack, Tree
from archstack.stack.selection import Selection
from archstack.testing.cases import target_of
from archstack.testing.catalogue import Check, needs_of

TUNED_OUTPUT, GENERIC_OUTPUT = "tuned.out", "generic.out"
# checks/on_node.sh leaves one of these.
SKIP_FILE, DONE_FILE = ".archstack-skipped", ".archstack-done"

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
)


def callers_environment(host: Selection) -> dict[str, str]:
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
    return kept


def overrides(stack: Stack, subdir: str) -> dict[str, str]:
    """Return what makes init choose that tree."""
    target = target_of(subdir)
    cpu = ""
    if target and Tree(stack.prefix, target.cpu.path).is_installed:
        cpu = target.cpu.path
    accelerator = "none"
    if target and target.accelerator:
        accelerator = target.accelerator.path
    return {"ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE": cpu, "ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": accelerator}


def preparation(stack: Stack, subdir: str, check: Check) -> list[str]:
    """Return the lines with which a job gets that tree, or without one the trees of its node."""
    variables = {"ARCHSTACK_SILENT": "1", **_variables(stack, subdir, check)}
    return [
        # Lmod, Julia and QUDA keep caches in the home folder.
        "export HOME=$PWD XDG_CACHE_HOME=$PWD/.cache XDG_CONFIG_HOME=$PWD/.config",
        shlex.join(["export", *map("=".join, variables.items())]),
        shlex.join(["source", str(stack.init / "bash")]),
    ]


def on_node(stack: Stack, subdir: str, module: str, check: Check) -> str:
    """Return the command that runs a check in a job that has loaded its module."""
    kind = "alone"
    if check.against_generic:
        kind = "against-generic"
    needs = (word for need in needs_of(module) for word in (need.path, need.otherwise))
    return shlex.join(
        ["bash", str(resources.CHECKS / "on_node.sh"), str(stack.prefix), subdir, module, check.run, kind, *needs]
    )


def _variables(stack: Stack, subdir: str, check: Check) -> dict[str, str]:
    variables = {}
    if subdir:
        variables = overrides(stack, subdir)
    variables["repository"] = str(repositories()[0].folder)
    if not check.needs_gpu:
        variables["ARCHSTACK_OVERRIDE_GPU_CHECK"] = "1"
    return variables
