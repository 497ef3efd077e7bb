"""The commit that this archstack's recipes and hooks are of."""

import os
import shutil
import subprocess
from typing import NamedTuple

from archstack.model import resources


class Origin(NamedTuple):
    commit: str | None = None  # ends in "-dirty" if the checkout had changes
    commit_time: int | None = None


def current() -> Origin:
    """Return archstack's commit. Only a git checkout knows its commit."""
    if not ((resources.SHARE / ".git").exists() and shutil.which("git")):
        return Origin()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    def git(*arguments: str) -> list[str]:
        command = ["git", "--no-optional-locks", "-C", str(resources.SHARE), *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout.split()

    if len(head := git("log", "-1", "--no-show-signature", "--format=%H %ct")) != 2:
        return Origin()
    return Origin(head[0] + "-dirty" * bool(git("status", "--porcelain", "--untracked-files=no")), int(head[1]))
