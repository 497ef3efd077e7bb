"""Let an extended dry run go to its end in an empty root, and as a build host of another CPU family."""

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
    is_dry = any(build_option(option) for option in ("extended_dry_run", "dry_run", "dry_run_short", "check_contrib"))
    if build_family() != _REAL_HOST.machine and not is_dry:
        raise EasyBuildError(f"{BUILD_HOST_VARIABLE}={build_family()} is for dry runs. Unset it, or add -x.")
    if build_option("extended_dry_run"):
        # EasyBuild only pretends to write its compiler wrappers, and then really changes their mode.
        easybuild.tools.toolchain.toolchain.adjust_permissions = lambda *args, **kwargs: None


def begin(app: Any) -> None:
    """Unless its scratch folder for modules exists, EasyBuild reads the module file of each dependency."""
    if app.dry_run:
        Path(app.installdir_mod).mkdir(parents=True, exist_ok=True)
