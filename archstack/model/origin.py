"""The commits of archstack and of a site's repository."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from archstack.model import resources

# Set by the bot, whose copy of a pull request is no git checkout.
REPO_COMMIT_VARIABLE = "ARCHSTACK_REPO_COMMIT"
# Set for a sandbox, which has no .git.
_KNOWN_VARIABLE = "ARCHSTACK_KNOWN_COMMITS"


class Origin(NamedTuple):
    commit: str | None = None  # ends in "-dirty" if the checkout had changes
    commit_time: int | None = None


def current() -> Origin:
    """Return archstack's commit. Only a git checkout knows it."""
    if known := os.environ.get(_KNOWN_VARIABLE):
        return Origin(*json.loads(known)[0])
    if (resources.SHARE / ".git").exists():
        return _of_checkout(resources.SHARE, "no")
    return Origin()


def of_repository(folder: Path) -> Origin:
    """Return the commit of a site's repository, which may be a folder inside a git checkout."""
    if known := os.environ.get(_KNOWN_VARIABLE):
        return Origin(*json.loads(known)[1])
    if commit := os.environ.get(REPO_COMMIT_VARIABLE):
        return Origin(commit)
    # A recipe that git does not know yet is a change too.
    return _of_checkout(folder, "all")


def as_variable(repository: Path | None) -> dict[str, str]:
    """Return the variable that tells both commits to a process which cannot ask git."""
    return {_KNOWN_VARIABLE: json.dumps([current(), of_repository(repository) if repository else Origin()])}


def of_both(own: Origin, repository: Origin) -> Origin:
    """Return what publishing orders builds by: the repository's commit if there is one, and the later time."""
    times = filter(None, (own.commit_time, repository.commit_time))
    return Origin(repository.commit or own.commit, max(times, default=None))


def _of_checkout(folder: Path, untracked_files: str) -> Origin:
    if not shutil.which("git"):
        return Origin()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    def git(*arguments: str) -> list[str]:
        command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace").stdout.split()

    head = git("log", "-1", "--no-show-signature", "--format=%H %ct")
    if len(head) != 2:
        return Origin()
    commit, time = head
    if git("status", "--porcelain", f"--untracked-files={untracked_files}", "--", ".", ":!*.pyc"):
        commit += "-dirty"
    return Origin(commit, int(time))
