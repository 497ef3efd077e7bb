"""Where the recipes, hooks and init files of this archstack are: inside the wheel, or beside the package."""

import sysconfig
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
SHARE = PACKAGE / "share" if (PACKAGE / "share").is_dir() else PACKAGE.parent

EASYCONFIGS = SHARE / "easyconfigs"
KNOWN_PROBLEMS = EASYCONFIGS / "known_problems"
EASYSTACKS = SHARE / "easystacks"
INIT = SHARE / "init"
BENCHMARKS = SHARE / "benchmarks"
CHECKS = SHARE / "checks"
HOOKS = SHARE / "hooks"
EVIDENCE = SHARE / "evidence"


def is_easybuilds_recipe(path: Path) -> bool:
    """Whether an easyconfig is one of those that were installed with EasyBuild."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    folders = (Path(sysconfig.get_path("data", scheme), "easybuild", "easyconfigs") for scheme in schemes)
    return any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)
