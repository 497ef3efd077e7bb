"""Let an extended dry run go to its end in an empty root, and as a build host of another CPU family."""

import contextlib
import platform
from pathlib import Path
from typing import Any

import easybuild.tools.toolchain.toolchain
from easybuild.framework.easyconfig.constants import EASYCONFIG_CONSTANTS
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import build_option

from archstack.targets import BUILD_HOST_VARIABLE, build_family

_REAL_HOST = platform.uname()


def adopt_build_family() -> None:
    """Recipes and easyblocks choose sources and options by what `uname` says."""
    if (family := build_family()) != _REAL_HOST.machine:
        platform.uname = lambda: _REAL_HOST._replace(machine=family)
        EASYCONFIG_CONSTANTS["ARCH"] = (family, EASYCONFIG_CONSTANTS["ARCH"][1])


def prepare() -> None:
    if build_option("extended_dry_run"):
        # EasyBuild only pretends to write its compiler wrappers, and then really changes their mode.
        easybuild.tools.toolchain.toolchain.adjust_permissions = lambda *args, **kwargs: None
        # This toolchain, which older EasyBuilds lack, even looks for them.
        with contextlib.suppress(ImportError, AttributeError):
            from easybuild.toolchains.compiler.rocm_compilers import ROCmCompilers

            del ROCmCompilers.prepare_rpath_wrappers


def begin(app: Any) -> None:
    if app.dry_run:
        # Unless this scratch folder exists, EasyBuild reads the module file of each dependency.
        Path(app.installdir_mod).mkdir(parents=True, exist_ok=True)
    elif build_family() != _REAL_HOST.machine and app.cfg["stop"] != "fetch":
        raise EasyBuildError(f"{BUILD_HOST_VARIABLE}={build_family()} is for dry runs. Unset it, or add -x.")
