"""Which tree a recipe is installed in."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from easybuild.framework.easyconfig.easyconfig import process_easyconfig, robot_find_easyconfig
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import ConfigurationVariables, install_path
from easybuild.tools.module_naming_scheme.utilities import det_full_ec_version

from archstack.layout import Stack, Tree, TreeKind, Trees
from archstack.support import Support
from archstack.targets import parse_target

VENDOR_OF_TOOLKIT = {"CUDA": "nvidia", "CUDAcore": "nvidia", "HIP": "amd", "ROCm": "amd", "ROCm-LLVM": "amd"}


@cache
def trees() -> Trees:
    """The trees of the target that EasyBuild was configured for."""
    try:
        prefix, target = os.environ["ARCHSTACK_INSTALL_PREFIX"], os.environ["ARCHSTACK_INSTALL_TARGET"]
    except KeyError as error:
        raise EasyBuildError(f'{error} is not set. Run `archstack eb`, or eval "$(archstack eb --env)".') from error
    return Trees(Path(prefix), parse_target(target))


def stack() -> Stack:
    """The stack that is being built, or that a user's own prefix extends."""
    return Stack(Path(os.environ["ARCHSTACK_INSTALL_ROOT"]))


def is_extension() -> bool:
    """Whether this is a build through archstack-extend, on top of the stack and not into it."""
    return trees().prefix != stack().prefix


def tree_for(easyconfig: Any) -> Tree:
    support = support_of(easyconfig)
    if reason := support.objection(trees().target):
        raise EasyBuildError(f"{easyconfig.full_mod_name} cannot be built for {trees().target.path}: {reason}.")
    return trees().of_kind(support.kind)


def support_of(easyconfig: Any) -> Support:
    """What the system toolchain builds on nothing but its like is tuned for no CPU, so one copy serves them all."""
    from easybuild.easyblocks.generic.condapackages import FAMILY_OF_SUBDIR

    kind = TreeKind.COMMON if easyconfig.toolchain.is_system_toolchain() else TreeKind.CPU
    vendor = easyconfig["gpu_vendor"]
    if vendor not in (None, *VENDOR_OF_TOOLKIT.values()):
        raise EasyBuildError(f"gpu_vendor is {vendor!r} in {easyconfig.path}. Write 'nvidia' or 'amd'.")
    unsupported = dict(easyconfig["unsupported_targets"])
    prebuilt_family = FAMILY_OF_SUBDIR.get(easyconfig.get("conda_subdir"))
    for dependency in _dependencies(easyconfig):
        vendor = vendor or VENDOR_OF_TOOLKIT.get(dependency["name"])
        if path := _easyconfig_of(dependency):
            inherited = _support_of_file(path)
            kind, vendor = max(kind, inherited.kind), vendor or inherited.gpu_vendor
            prebuilt_family = prebuilt_family or inherited.prebuilt_family
            unsupported = {**inherited.unsupported, **unsupported}
        elif not dependency["system"]:
            kind = max(kind, TreeKind.CPU)
    cross_family = getattr(easyconfig.toolchain, "CROSS_COMPILES_FOR", None)
    return Support(TreeKind.ACCELERATOR if vendor else kind, vendor, cross_family, unsupported, prebuilt_family)


def dependency_files(easyconfig: Any) -> dict[str, str | None]:
    """Map the modules that a recipe needs, its toolchain included, to their easyconfigs, where they have one."""
    return {dependency["full_mod_name"]: _easyconfig_of(dependency) for dependency in _dependencies(easyconfig)}


def closure(path: str) -> dict[str, Any]:
    """Map the modules of that easyconfig, and of all that it needs, to their parsed easyconfigs."""
    found: dict[str, Any] = {}
    paths, seen = [path], {path}
    while paths:
        easyconfig = process_easyconfig(paths.pop())[0]["ec"]
        found[easyconfig.full_mod_name] = easyconfig
        new = {file for file in dependency_files(easyconfig).values() if file} - seen
        seen |= new
        paths += sorted(new)
    return found


def _dependencies(easyconfig: Any) -> list[dict[str, Any]]:
    return [dependency for dependency in easyconfig.all_dependencies if not dependency.get("external_module")]


def _easyconfig_of(dependency: dict[str, Any]) -> str | None:
    path: str | None = robot_find_easyconfig(dependency["name"], det_full_ec_version(dependency))
    return path


@cache
def _support_of_file(path: str) -> Support:
    return support_of(process_easyconfig(path)[0]["ec"])


def refuse_other_installpath() -> None:
    """EasyBuild's own installation path is only a scratch folder, so another one would be silently ignored."""
    trees()
    paths = {Path(install_path("software")).parent, Path(ConfigurationVariables()["installpath"])}
    if paths != {Path(os.environ["EASYBUILD_PREFIX"])}:
        raise EasyBuildError(
            "archstack chooses the tree for each installation, so leave out --installpath. To install elsewhere, "
            "use --root with `archstack eb`, or ARCHSTACK_USER_INSTALL with archstack-extend."
        )
