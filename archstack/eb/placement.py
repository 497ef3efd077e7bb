"""Which tree a recipe is installed in."""

import json
import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from easybuild.framework.easyconfig.easyconfig import EasyConfig, process_easyconfig, robot_find_easyconfig
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import ConfigurationVariables, install_path
from easybuild.tools.module_naming_scheme.utilities import det_full_ec_version

from archstack.eb.configuration import repository_in
from archstack.model.repository import Repository
from archstack.model.support import Support
from archstack.model.targets import Cpu, generic_target, parse_target
from archstack.model.trees import TreeKind
from archstack.stack.layout import Stack, Tree, Trees
from archstack.stack.sharing import RULE_VARIABLE, SharingRule

VENDOR_OF_TOOLKIT = {"CUDA": "nvidia", "CUDAcore": "nvidia", "HIP": "amd", "ROCm": "amd", "ROCm-LLVM": "amd"}


@cache
def trees() -> Trees:
    """Return the trees of the target that EasyBuild was configured for."""
    try:
        prefix, target = os.environ["ARCHSTACK_INSTALL_PREFIX"], os.environ["ARCHSTACK_INSTALL_TARGET"]
    except KeyError as error:
        raise EasyBuildError(f'{error} is not set. Run `archstack eb`, or eval "$(archstack eb --env)".') from error
    return Trees(Path(prefix), parse_target(target))


def stack() -> Stack:
    """Return the stack that is being built, or that a user's own prefix extends."""
    return Stack(Path(os.environ["ARCHSTACK_INSTALL_ROOT"]), trees().prefix.name)


@cache
def repository() -> Repository | None:
    """Return the site's repository that EasyBuild was configured with."""
    return repository_in(os.environ)


def injected_wrapper() -> Path:
    """Return where a site's MPIwrapper lies, once the site has injected its own MPI."""
    return stack().injected_mpi(trees().target.cpu.family, "MPIwrapper")


def is_extension() -> bool:
    """Return whether this is a build through archstack-extend, on top of the stack and not into it."""
    return trees().prefix != stack().prefix


def tree_for(easyconfig: EasyConfig) -> Tree:
    support = support_of(easyconfig)
    if reason := support.objection(trees().target):
        raise EasyBuildError(f"{easyconfig.full_mod_name} cannot be built for {trees().target.path}: {reason}.")
    return trees().of_kind(support.kind)


def cpu_for(easyconfig: EasyConfig) -> Cpu:
    """Return the CPU that the recipe is compiled for. One `eb` may build both shared and tuned software."""
    if support_of(easyconfig).kind == TreeKind.COMMON:
        return generic_target().cpu
    return trees().target.cpu


@cache
def _sharing_rule() -> SharingRule:
    # archstack-extend builds for the host that it runs on.
    if is_extension() or RULE_VARIABLE not in os.environ:
        return SharingRule()
    return SharingRule.from_table(json.loads(os.environ[RULE_VARIABLE]))


def support_of(easyconfig: EasyConfig) -> Support:
    """Return which targets the recipe is for. It goes into `common` unless it, or something that it needs, is tuned."""
    support = _own_support(easyconfig)
    for dependency in _dependencies(easyconfig):
        inherited = Support(TreeKind.COMMON, None, None, {})
        if path := _easyconfig_of(dependency):
            inherited = _support_of_file(path)
        elif not dependency["system"]:
            inherited = replace(inherited, kind=TreeKind.CPU)
        if vendor := VENDOR_OF_TOOLKIT.get(dependency["name"]):
            # A HIP may be built on CUDA, for NVIDIA's GPUs.
            inherited = replace(inherited, kind=TreeKind.ACCELERATOR, gpu_vendor=inherited.gpu_vendor or vendor)
        support = support.built_on(inherited, dependency["full_mod_name"])
    # Every host of the family sees the common tree.
    if support.is_shared and support.unsupported:
        return replace(support, kind=TreeKind.CPU, is_shared=False, reason="it is not for every target")
    return support


def _own_support(easyconfig: EasyConfig) -> Support:
    """Return which targets the recipe would be for if it needed nothing."""
    vendor, toolchain = easyconfig["gpu_vendor"], easyconfig.toolchain
    if vendor not in (None, *VENDOR_OF_TOOLKIT.values()):
        raise EasyBuildError(f"gpu_vendor is {vendor!r} in {easyconfig.path}. Write 'nvidia' or 'amd'.")
    cross_family = getattr(toolchain, "CROSS_COMPILES_FOR", None)
    prebuilt_family = _family_of_conda_subdir(easyconfig.get("conda_subdir"))
    tuned = Support(TreeKind.CPU, vendor, cross_family, dict(easyconfig["unsupported_targets"]), prebuilt_family)
    if vendor:
        return replace(tuned, kind=TreeKind.ACCELERATOR, reason="it is GPU software")
    if toolchain.is_system_toolchain():
        return replace(tuned, kind=TreeKind.COMMON, reason="it uses the SYSTEM toolchain, which tunes for no CPU")
    if cross_family:
        return replace(tuned, reason="it is compiled for another family")
    is_shared, reason = _sharing_rule().decide(easyconfig.full_mod_name, toolchain.name)
    if not is_shared:
        return replace(tuned, reason=reason)
    return replace(tuned, kind=TreeKind.COMMON, is_shared=True, reason=reason)


def _family_of_conda_subdir(subdir: str | None) -> str | None:
    if subdir == "linux-64":
        return "x86_64"
    return subdir and subdir.removeprefix("linux-")


def dependency_files(easyconfig: EasyConfig) -> dict[str, str | None]:
    """Map the modules that a recipe needs, its toolchain included, to their easyconfigs, where they have one."""
    return {dependency["full_mod_name"]: _easyconfig_of(dependency) for dependency in _dependencies(easyconfig)}


def closure(path: str) -> dict[str, EasyConfig]:
    """Map the modules of that easyconfig, and of all that it needs, to their parsed easyconfigs."""
    found: dict[str, EasyConfig] = {}
    paths, seen = [path], {path}
    while paths:
        easyconfig = process_easyconfig(paths.pop())[0]["ec"]
        found[easyconfig.full_mod_name] = easyconfig
        new = {file for file in dependency_files(easyconfig).values() if file} - seen
        seen |= new
        paths += sorted(new)
    return found


def _dependencies(easyconfig: EasyConfig) -> list[dict[str, Any]]:
    return [dependency for dependency in easyconfig.all_dependencies if not dependency.get("external_module")]


def _easyconfig_of(dependency: dict[str, Any]) -> str | None:
    path: str | None = robot_find_easyconfig(dependency["name"], det_full_ec_version(dependency))
    return path


@cache
def _support_of_file(path: str) -> Support:
    return support_of(process_easyconfig(path)[0]["ec"])


def refuse_other_installpath() -> None:
    """Refuse --installpath.

    EasyBuild's own installation path is only a scratch folder, so another one would be silently ignored.
    """
    trees()
    paths = {Path(install_path("software")).parent, Path(ConfigurationVariables()["installpath"])}
    if paths != {Path(os.environ["EASYBUILD_PREFIX"])}:
        raise EasyBuildError(
            "archstack chooses the tree for each installation, so leave out --installpath. To install elsewhere, "
            "use --root with `archstack eb`, or ARCHSTACK_USER_INSTALL with archstack-extend."
        )
