"""What of the caller's environment reaches a build: only the variables that are listed here, or by the user."""

import os
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from archstack.errors import InputError
from archstack.plumbing.sandbox import CALLERS_PATH_VARIABLE, callers_path

# More names, or shell-style patterns, separated by commas or spaces.
ADDITIONS_VARIABLE = "ARCHSTACK_BUILD_ENV"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

ALLOWED = (
    *("HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "LC_*", "TZ", "TERM", "COLUMNS", "NO_COLOR"),
    *("TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "CCACHE_DIR", "ARCHSTACK_*"),
    # How to download.
    *("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"),
    *("HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("SSH_AUTH_SOCK", "GIT_SSH_COMMAND", "NETRC", "JULIA_PKG_SERVER", "JULIA_SSL_CA_ROOTS_PATH"),
    *("PIP_*INDEX*", "PIP_*CERT", "PIP_*TIMEOUT", "PIP_CONFIG_FILE", "PIP_FIND_LINKS", "PIP_PROXY", "PIP_TRUSTED_HOST"),
    # What a batch job was given.
    *("SLURM_*", "*_VISIBLE_DEVICES"),
)
_PACKAGES = ("archstack", "easybuild", "archspec", "rattler", "iced_x86", "elftools", "yaml", "pip")


def inherited() -> dict[str, str]:
    """Return the part of this process's environment that a build starts from."""
    patterns = (*ALLOWED, *_additions())
    kept = {name: value for name, value in os.environ.items() if any(fnmatchcase(name, each) for each in patterns)}
    return {"PATH": SYSTEM_PATH, **_needed_by_python(), **kept, CALLERS_PATH_VARIABLE: callers_path()}


def added_variables() -> list[str]:
    """Return the names of the variables that reach a build only because the user has listed them."""
    return [name for name in os.environ if any(fnmatchcase(name, pattern) for pattern in _additions())]


def _additions() -> list[str]:
    names = os.environ.get(ADDITIONS_VARIABLE, "").replace(",", " ").split()
    if strange := [name for name in names if not re.fullmatch(r"[\w*?]+", name)]:
        raise InputError(
            f"{ADDITIONS_VARIABLE} holds {strange[0]!r}, which is not the name of a variable. "
            f"Export the variable itself, and list only names: {ADDITIONS_VARIABLE}=LM_LICENSE_FILE,MY_SITE_*"
        )
    return names


def _needed_by_python() -> dict[str, str]:
    """Return the variables without which this Python, which may come from a module, cannot run EasyBuild."""
    needed = {}
    homes = {Path(folder).parent for name in _PACKAGES for folder in _package_folders(name)}
    entries = (Path(entry).absolute() for entry in os.environ.get("PYTHONPATH", "").split(":") if entry)
    if search_path := ":".join(str(entry) for entry in entries if entry in homes):
        needed["PYTHONPATH"] = search_path
    needed |= {name: os.environ[name] for name in ("PYTHONHOME", "PYTHONUSERBASE") if name in os.environ}
    if os.environ.get("LD_LIBRARY_PATH") and not _python_starts_without_library_path():
        needed["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
    return needed


def _package_folders(name: str) -> list[str]:
    spec = find_spec(name)
    if not spec:
        return []
    return list(spec.submodule_search_locations or [])


@cache
def _python_starts_without_library_path() -> bool:
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    command = [sys.executable, "-S", "-c", "import bz2, ctypes, lzma, ssl, zlib"]
    return subprocess.run(command, env=environment, capture_output=True).returncode == 0
