"""Remember the builds that failed, so that `status` can tell them from those that were never tried."""

from __future__ import annotations

import contextlib
from dataclasses import asdict, dataclass
from pathlib import Path

from archstack.eb.failure import Failure
from archstack.plumbing import stored
from archstack.plumbing.files import status_if_present
from archstack.stack.layout import Stack, Tree

FORMAT = 1


@dataclass(frozen=True)
class FailedBuild:
    module: str
    tree: str
    key: str  # that it would have had
    step: str
    message: str
    log: str
    recipe_file: str = ""

    @property
    def note(self) -> str:
        log = ""
        if self.log:
            log = f" Log: {self.log}"
        return f"its last build failed in the step {self.step}. {self.message}{log}"


def remember(stack: Stack, tree: Tree, module: str, key: str, failure: Failure, recipe_file: str) -> None:
    failed = FailedBuild(module, tree.subdir, key, failure.step, failure.message, failure.log, recipe_file)
    # The failure may be that the disk is full.
    with contextlib.suppress(OSError):
        stored.write(_file(stack, tree, module), FORMAT, asdict(failed))


def forget(stack: Stack, tree: Tree, module: str) -> None:
    with contextlib.suppress(OSError):
        _file(stack, tree, module).unlink()


def failed_builds(stack: Stack) -> dict[tuple[str, str], FailedBuild]:
    """Return them by module and tree, without those that any kind of build has installed since."""
    found = {}
    for path in sorted(_folder(stack).rglob("*.json")):
        if failed := stored.read(path, FORMAT, stored.checked_as(FailedBuild)):
            record = status_if_present(Tree(stack.prefix, failed.tree).record_file(failed.module))
            if (written := status_if_present(path)) and not (record and record.st_mtime > written.st_mtime):
                found[failed.module, failed.tree] = failed
    return found


def _folder(stack: Stack) -> Path:
    return stack.work / "failures" / stack.version


def _file(stack: Stack, tree: Tree, module: str) -> Path:
    return _folder(stack) / tree.subdir / f"{module}.json"
