"""Find the log of a module's last build, whether that succeeded or failed."""

import bz2
import gzip
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from archstack.build.failed import failed_builds
from archstack.errors import ArchstackError
from archstack.plumbing.files import status_if_present
from archstack.stack.graph import Installed, module_named
from archstack.stack.layout import Stack, Tree

# As EasyBuild's --zip-logs leaves them.
_OPENERS: dict[str, Callable[..., Any]] = {".bz2": bz2.open, ".gz": gzip.open}


@dataclass(frozen=True)
class Log:
    module: str
    tree: str  # empty for the failure of a plain `eb`, which leaves no word of it
    has_failed: bool
    path: Path

    def open(self) -> IO[bytes]:
        stream: IO[bytes] = _OPENERS.get(self.path.suffix, open)(self.path, "rb")
        return stream


def logs_of(stack: Stack, name: str, trees: list[str] | None) -> list[Log]:
    """Return the last log of each tree, or of those trees, and of a failure after it. The latest comes first."""
    installations = [each for each in Installed(stack.installed_trees()) if not trees or each.tree.subdir in trees]
    failures = [each for each in failed_builds(stack).values() if not trees or each.tree in trees]
    modules = {*(each.module for each in installations), *(each.module for each in failures)}
    if (plain := _log_of_plain_eb(stack, name)) and not any(each.lower().startswith(name.lower()) for each in modules):
        return [Log(name, "", True, plain)]
    module = module_named(name, modules, f"in {stack.root}, and no failed build of it")
    logs = [Log(module, each.tree, True, Path(each.log)) for each in failures if each.module == module and each.log]
    for tree in (each.tree for each in installations if each.module == module):
        logs += [Log(module, tree.subdir, False, path) for path in _installed_logs(tree, module)[-1:]]
    if present := [log for log in logs if log.path.is_file()]:
        return sorted(present, key=lambda log: _time_of(log.path), reverse=True)
    if failure := next((each for each in failures if each.module == module), None):
        lost = "It failed before EasyBuild began a log"
        if failure.log:
            lost = "Its log has been cleaned away"
        raise ArchstackError(f"{module} failed in the step {failure.step}. {failure.message} {lost}.")
    if any(each.tree.is_set_aside(module) for each in installations):
        raise ArchstackError(
            f"{module} is being rebuilt, and has its log again when that build has ended. "
            "If the build was killed, run it again."
        )
    raise ArchstackError(
        f"{module} has no log here. Logs are not published, since they may hold secrets: look in the root that built "
        "it, or in the bot's jobs_folder. `archstack show` tells what its record says."
    )


def _installed_logs(tree: Tree, module: str) -> list[Path]:
    return sorted(tree.record_file(module).parent.glob("easybuild-*.log*"))


def _log_of_plain_eb(stack: Stack, name: str) -> Path | None:
    software, _, version = name.partition("/")
    pattern = re.compile(rf"easybuild-{re.escape(software)}-(.*)-\d{{8}}\.\d{{6}}\.\w+\.log", re.IGNORECASE)
    found = ((pattern.fullmatch(path.name), path) for path in stack.logs.glob("*.log"))
    paths = [path for match, path in found if match and (not version or f"{version}-".startswith(f"{match[1]}-"))]
    return max(paths, key=_time_of, default=None)


def _time_of(log: Path) -> float:
    status = status_if_present(log)
    if not status:
        return 0
    return status.st_mtime
