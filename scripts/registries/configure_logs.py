"""Search a build's configure logs and CMake caches for the host's files, and for libraries that were not found."""

import json
import re
from fnmatch import fnmatchcase
from pathlib import Path

from archstack.plumbing.files import write_atomically
from archstack.stack.layout import Stack
from scripts.registries.table import Entry

_HOSTS_PATH = re.compile(r"(?:^|[\s='\",;]|-[IL])(/(?:usr|opt|lib|lib64|bin|sbin)/[\w./+-]+)")
# The settings that a configure script or CMake ends with.
_SETTING = re.compile(r"(?m)^(\w+)(?::(?:FILEPATH|PATH|STRING))?=(.*)$")
_MISSING = (
    re.compile(r"(?m)^ac_cv_lib_(\w+?)_\w+=no$"),
    re.compile(r"(?m)^Package '([\w.+-]+)',? (?:required by \S+, )?not found"),
    re.compile(r"(?m)^\w+:FILEPATH=(\w*LIB\w*)-NOTFOUND$"),
)
# Defaults that nothing is read from.
_UNUSED_SETTINGS = ("oldincludedir", "CMAKE_INSTALL_OLDINCLUDEDIR", "*SEARCH_PATH*", "*_search_path*", "*sys_lib_*")
# Programs that every Linux has, and that leave nothing of theirs in what is built.
HOSTS_PROGRAMS = {
    *("awk", "bash", "cat", "cp", "dd", "diff", "echo", "egrep", "env", "false", "fgrep", "find", "grep", "gzip"),
    *("hostname", "install", "ln", "ls", "mawk", "mkdir", "mv", "rm", "sed", "sh", "sort", "tar", "true", "uname"),
}


def _file_for(stack: Stack, recipe: str) -> Path:
    return stack.work / "configure-logs" / f"{recipe}.json"


def search(text: str) -> tuple[set[str], set[str]]:
    """Return the settings that name a file of the host's, and the libraries that were not found."""
    hosts: set[str] = set()
    for name, value in _SETTING.findall(text):
        if not any(fnmatchcase(name, pattern) for pattern in _UNUSED_SETTINGS):
            hosts.update(f"{name}={path}" for path in _HOSTS_PATH.findall(value))
    return hosts, {name for pattern in _MISSING for name in pattern.findall(text)}


def save(build_folder: Path, stack: Stack, recipe: str) -> None:
    logs = [*build_folder.rglob("config.log"), *build_folder.rglob("CMakeCache.txt")]
    text = "\n".join(log.read_text(errors="replace") for log in logs)
    # The stack itself may lie under /opt.
    hosts, missing = search(text.replace(str(stack.root), "ROOT"))
    write_atomically(_file_for(stack, recipe), json.dumps({"hosts": sorted(hosts), "missing": sorted(missing)}))


def surprises(stack: Stack, recipe: str, entry: Entry) -> list[str]:
    """Return what the recipe's last build took from the host, and what it missed that the table does not expect."""
    if not (path := _file_for(stack, recipe)).exists():
        return []
    found = json.loads(path.read_text())
    lines = [f"from the host: {each}" for each in found["hosts"] if Path(each).name not in HOSTS_PROGRAMS]
    for name in found["missing"]:
        if not any(fnmatchcase(name, pattern) for pattern in entry.lacks):
            lines.append(f"not found: {name}")
    return lines
