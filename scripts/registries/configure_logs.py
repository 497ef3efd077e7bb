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
_LIBRARY_PROBE = re.compile(r"(?m)^ac_cv_lib_(\w+?)_\w+=(yes|no)$")
_MISSING = (
    re.compile(r"(?m)^Package '([\w.+-]+)',? (?:required by \S+, )?not found"),
    re.compile(r"(?m)^\w+:FILEPATH=(\w*LIB\w*)-NOTFOUND$"),
)
# Defaults that nothing is read from.
_UNUSED_SETTINGS = ("oldincludedir=*", "CMAKE_INSTALL_*", "*SEARCH_PATH*", "*_search_path*", "*sys_lib_*")
# Libraries of other operating systems. On Linux, their functions are in the C library.
_NOT_ON_LINUX = ("dld", "nsl", "socket", "svld")
# Programs that every Linux has, and that leave nothing of theirs in what is built.
_HOSTS_PROGRAMS = {
    *("awk", "bash", "cat", "cp", "dd", "diff", "echo", "egrep", "env", "false", "fgrep", "find", "grep", "gzip"),
    *("hostname", "install", "ln", "ls", "mawk", "mkdir", "mv", "rm", "sed", "sh", "sort", "tar", "true", "uname"),
}


def folder_in(stack: Stack) -> Path:
    return stack.work / "configure-logs"


def _file_for(stack: Stack, recipe: str) -> Path:
    return folder_in(stack) / f"{recipe}.json"


def search(text: str) -> tuple[set[str], set[str]]:
    """Return the settings that name a file of the host's, and the libraries that were not found."""
    hosts = {f"{name}={path}" for name, value in _SETTING.findall(text) for path in _HOSTS_PATH.findall(value)}
    probes = _LIBRARY_PROBE.findall(text)
    # A library that lacks one function is still there.
    missing = {name for name, _ in probes if (name, "yes") not in probes}
    return hosts, missing | {name for pattern in _MISSING for name in pattern.findall(text)}


def save(build_folder: Path, stack: Stack, recipe: str) -> None:
    logs = [*build_folder.rglob("config.log"), *build_folder.rglob("CMakeCache.txt")]
    text = "\n".join(log.read_text(errors="replace") for log in logs)
    # The stack itself may lie under /opt.
    hosts, missing = search(text.replace(str(stack.root), "ROOT"))
    write_atomically(_file_for(stack, recipe), json.dumps({"hosts": sorted(hosts), "missing": sorted(missing)}))


def surprises(stack: Stack, recipe: str, entry: Entry) -> list[str]:
    """Return what the recipe's last build took from the host or missed, unless its entry expects that."""
    if not (path := _file_for(stack, recipe)).exists():
        return []
    found = json.loads(path.read_text())
    lines = []
    for setting in found["hosts"]:
        if Path(setting).name not in _HOSTS_PROGRAMS and not _matches(setting, *_UNUSED_SETTINGS, *entry.from_host):
            lines.append(f"from the host: {setting}")
    for name in found["missing"]:
        if not _matches(name, *_NOT_ON_LINUX, *entry.lacks):
            lines.append(f"not found: {name}")
    return lines


def _matches(text: str, *patterns: str) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)
