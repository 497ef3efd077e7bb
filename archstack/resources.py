"""Where the recipes, hooks and init files of this archstack are: inside the wheel, or beside the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
SHARE = PACKAGE / "share" if (PACKAGE / "share").is_dir() else PACKAGE.parent

EASYCONFIGS = SHARE / "easyconfigs"
EASYSTACKS = SHARE / "easystacks"
INIT = SHARE / "init"
BENCHMARKS = SHARE / "benchmarks"
HOOKS = SHARE / "hooks"
