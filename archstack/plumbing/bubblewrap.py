"""Find a bubblewrap: the host's, or else conda-forge's, which is downloaded once."""

import contextlib
import hashlib
import os
import platform
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from archstack.plumbing.files import users_cache

# An option that a version must have: 0.4 is enough for a sandbox, and 0.11 for an overlay.
FOR_SANDBOX, FOR_OVERLAY = "--cap-add", "--overlay-src"
# conda-forge has it for x86_64 only.
_PACKAGES = {
    "bubblewrap-0.11.1-h008f793_0.conda": "63cba44b69dc6c5685d393b9a9354c775519f9dc5cbf3429e1c5a31350479133",
    "libcap-2.77-hd0affe5_1.conda": "37c41b1024d0c75da76822e3c079aabaf121618a32fe05e53a897b35a88008fc",
}
_SECONDS_FOR_DOWNLOAD = 30
# For each setting of the kernel that can forbid user namespaces: the value that does, and one that does not.
_SETTINGS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),  # Ubuntu 24.04
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}


@cache
def find(option: str, search_path: str | None = None) -> str | None:
    """Return a bwrap that has the option, if one can be had."""
    hosts = shutil.which("bwrap", path=search_path)
    if hosts and option.encode() in subprocess.run([hosts, "--help"], capture_output=True).stdout:
        return hosts
    folder = users_cache() / next(iter(_PACKAGES)).removesuffix(".conda")
    if not os.access(folder, os.F_OK) and platform.machine() == "x86_64" and not os.environ.get("ARCHSTACK_OFFLINE"):
        # Another process may have been quicker. Otherwise the caller says that there is none.
        with contextlib.suppress(OSError):
            _download_into(folder)
    return shutil.which("bwrap", path=folder / "bin")


def remedy_for_namespaces() -> str:
    """Return what lets this user make a user namespace."""
    for name, (forbidding, allowing) in _SETTINGS.items():
        with contextlib.suppress(OSError):
            if Path("/proc/sys", *name.split(".")).read_text().strip() == forbidding:
                remedy = f"Ask an administrator for `sysctl -w {name}={allowing}`"
                if "apparmor" in name:
                    return f"{remedy}, or for an AppArmor profile that allows `userns` to the program."
                return f"{remedy}."
    return "The kernel must allow user namespaces, and so must any container that this runs in."


def overlay_obstacle(folder: Path | None = None) -> str | None:
    """Try an overlay whose new files lie in that folder. Return why it cannot be made, with the remedy."""
    if not (bwrap := find(FOR_OVERLAY)):
        return "this host has no bubblewrap 0.11, and conda-forge's could not be had. Install one, or go online once."
    start = [bwrap, "--dev-bind", "/", "/"]
    if (plain := subprocess.run([*start, "/bin/true"], capture_output=True, text=True)).returncode:
        return f"{plain.stderr.strip()}. {remedy_for_namespaces()}"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        lower, new, work = (tempfile.mkdtemp(dir=scratch) for _ in range(3))
        command = [*start, "--overlay-src", lower, "--overlay", new, work, lower, "/bin/true"]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        return f"{result.stderr.strip()}. It needs the overlays of Linux 5.11, and a workspace on a local disk."
    return None


def _download_into(folder: Path) -> None:
    import urllib.request

    import rattler
    from rattler.package_streaming import extract

    channel = rattler.Channel(os.environ.get("ARCHSTACK_CONDA_CHANNEL") or "conda-forge")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        for name, checksum in _PACKAGES.items():
            address = f"{channel.base_url.rstrip('/')}/linux-64/{name}"
            with urllib.request.urlopen(address, timeout=_SECONDS_FOR_DOWNLOAD) as response:
                content = response.read()
            if hashlib.sha256(content).hexdigest() != checksum:
                raise OSError(f"{name} does not have its checksum")
            Path(scratch, name).write_bytes(content)
            extract(Path(scratch, name), Path(scratch, "package"))
            shutil.copytree(Path(scratch, "package"), Path(scratch, "all"), symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(Path(scratch, "package"))
        Path(scratch, "all").rename(folder)
