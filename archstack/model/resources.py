"""Where the recipes, hooks and init files of this archstack are: inside the wheel, or beside the package."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
SHARE = PACKAGE / "share" if (PACKAGE / "share").is_dir() else PACKAGE.parent

EASYCONFIGS = SHARE / "easyconfigs"
KNOWN_PROBLEMS = EASYCONFIGS / "known_problems"
EASYSTACKS = SHARE / "easystacks"
BASE = SHARE / "base"
INIT = SHARE / "init"
BENCHMARKS = SHARE / "benchmarks"
CHECKS = SHARE / "checks"
HOOKS = SHARE / "hooks"
# With a copy of these in the stack, archstack-extend needs only EasyBuild, and no installed archstack.
RECIPE_FOLDERS = ("base", "benchmarks", "easyblocks", "easyconfigs", "hooks", "init", "toolchains")


def own_files() -> list[Path]:
    """Return all that archstack needs to run. That is not the whole checkout, in which a site's keys may lie."""
    return [PACKAGE, *(SHARE / name for name in (*RECIPE_FOLDERS, "checks", "easystacks", "scripts", "archstack.toml"))]


def is_easybuilds_recipe(path: Path) -> bool:
    """Return whether an easyconfig is one of those that were installed with EasyBuild."""
    return lies_in(path, easybuilds_recipe_folders())


def came_with_easybuild(path: Path) -> bool:
    """Return whether a recipe, patch, easyblock or toolchain is EasyBuild's own."""
    return is_easybuilds_recipe(path) or lies_in(path, _easybuilds_code())


def lies_in(path: Path, folders: Iterable[Path]) -> bool:
    """Return whether the file that the path leads to is under one of these real folders."""
    return os.path.realpath(path).startswith(tuple(f"{folder}/" for folder in folders))


@cache
def easybuilds_recipe_folders() -> list[Path]:
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    return [Path(sysconfig.get_path("data", scheme), "easybuild", "easyconfigs").resolve() for scheme in schemes]


@cache
def _easybuilds_code() -> list[Path]:
    """Return where EasyBuild's easyblocks and toolchains may lie.

    The framework and the easyblocks are two packages, which may lie in different folders of the search path.
    """
    return [Path(folder, "easybuild", part).resolve() for folder in sys.path for part in ("easyblocks", "toolchains")]
