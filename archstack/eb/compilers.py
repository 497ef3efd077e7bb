"""Which compiler a recipe is built with, and which glibc that allows it to need."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from easybuild.framework.easyconfig.easyconfig import EasyConfig, process_easyconfig
from easybuild.tools.build_log import EasyBuildError

from archstack.eb import placement
from archstack.eb.build_environment import inherited
from archstack.stack import base

ARCHSPEC_NAME_OF_FAMILY = {
    "Clang": "clang",
    "GCC": "gcc",
    "Intel": "oneapi",
    "LLVM": "clang",
    "NVHPC": "nvhpc",
    "ROCm": "clang",
}


def compiler_of(easyconfig: EasyConfig) -> tuple[str, str] | None:
    """Return archspec's name for the toolchain's compiler, and its version. The system toolchain has none."""
    toolchain = easyconfig.toolchain
    if toolchain.is_system_toolchain():
        return None
    name = ARCHSPEC_NAME_OF_FAMILY.get(toolchain.comp_family(), toolchain.comp_family())
    for part in [*(toolchain.tcdeps or []), {"name": toolchain.name, "version": toolchain.version}]:
        if part["name"] == toolchain.COMPILER_MODULE_NAME[0]:
            version = part["version"].split("-")[0]
            if version == "system":
                version = _version_on_host(toolchain.COMPILER_CC)
            return name, version
    raise EasyBuildError(f"The toolchain {toolchain.name}/{toolchain.version} names no compiler.")


@cache
def _version_on_host(command: str) -> str:
    program = shutil.which(command, path=inherited()["PATH"])
    if program is None:
        raise EasyBuildError(f"This toolchain is the host's own compiler, and the host has no {command}. Install it.")
    # An older GCC knows only the second option, and a newer one answers only the first.
    return subprocess.run([program, "-dumpfullversion", "-dumpversion"], capture_output=True, text=True).stdout.strip()


def uses_prebuilt_base() -> bool:
    return os.environ.get(base.BASE_VARIABLE) == base.Base.PREBUILT and base.recipe_folder().is_dir()


@cache
def compiler_under(path: str) -> EasyConfig | None:
    """Return the easyconfig of the GCCcore that the recipe is, or is built on; None if there is none."""
    easyconfig = process_easyconfig(path)[0]["ec"]
    if easyconfig.name == base.COMPILER:
        return easyconfig
    files = placement.dependency_files(easyconfig)
    # Its own toolchain comes first: a dependency of the SYSTEM toolchain may be built by another compiler.
    toolchain = None
    if not easyconfig.toolchain.is_system_toolchain():
        toolchain = files.get(easyconfig.toolchain.mod_full_name)
    return next(filter(None, (compiler_under(file) for file in (toolchain, *files.values()) if file)), None)


def has_prebuilt_compiler(easyconfig: EasyConfig) -> bool:
    compiler = None
    if uses_prebuilt_base():
        compiler = compiler_under(easyconfig.path)
    return compiler is not None and base.is_base_recipe(Path(compiler.path))


def glibc_floor(easyconfig: EasyConfig) -> str | None:
    """Return the latest glibc that the installation may need. What a bootstrapped GCC compiles has no such limit."""
    if not uses_prebuilt_base() or (compiler_under(easyconfig.path) and not has_prebuilt_compiler(easyconfig)):
        return None
    return base.GLIBC_FLOOR
