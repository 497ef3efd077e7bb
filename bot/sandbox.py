"""A view of the machine that holds the system's programs, and nothing that was not asked for."""

import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from archstack.eb.build_environment import SYSTEM_PATH
from archstack.errors import InputError
from archstack.stack.layout import Stack
from bot.gpus import Gpus, gpus_of_job

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys")
# Not all of /etc, which holds other services' keys and perhaps ours.
_IN_ETC = (
    "alternatives",
    "group",
    "hosts",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "libibverbs.d",
    "lmod",
    "localtime",
    "magic",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "perl",
    "resolv.conf",
)
_CERTIFICATES = ("/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust")
# EasyBuild asks dpkg or rpm which packages the host has.
_PACKAGES = ("/var/lib/dpkg", "/var/lib/rpm")


def system_folders() -> list[Path]:
    python = (sys.prefix, sys.base_prefix)
    return list(map(Path, (*_SYSTEM, *(f"/etc/{name}" for name in _IN_ETC), *_CERTIFICATES, *_PACKAGES, *python)))


def sandbox(
    readable: Iterable[Path],
    mounts: Sequence[str | Path] = (),
    variables: Mapping[str, str] | None = None,
    scratch: Path | None = None,
    with_network: bool = False,
    with_gpus: bool = False,
) -> list[str]:
    """Return the start of a command. `mounts` are arguments of bwrap, and `scratch` becomes /tmp."""
    command: list[str | Path] = [
        shutil.which("bwrap") or "bwrap",
        "--unshare-all",
        "--unshare-user",
        "--disable-userns",
    ]
    command += ["--cap-drop", "ALL", "--die-with-parent", "--new-session", *["--share-net"] * with_network]
    command += ["--proc", "/proc", "--dev", "/dev", *(["--bind", str(scratch)] if scratch else ["--tmpfs"]), "/tmp"]
    for path in dict.fromkeys([*system_folders(), *readable]):
        # A compiler in a copy of /bin would not be the one in /usr/bin, and would write other paths into programs.
        is_system_link = str(path) in _SYSTEM and path.is_symlink()
        command += ["--symlink", path.readlink(), path] if is_system_link else ["--ro-bind-try", path, path]
    gpus = gpus_of_job(Stack.locate(None)) if with_gpus else Gpus()
    for device in gpus.device_files:
        command += ["--dev-bind", device, device]
    command += [*mounts, "--chdir", "/tmp", "--clearenv"]
    usual = {"PATH": SYSTEM_PATH, "HOME": "/tmp", "LANG": "C.UTF-8"}
    for name, value in {**usual, **(variables or {}), **gpus.variables}.items():
        command += ["--setenv", name, value]
    return [*map(str, command), "--"]


def require_sandbox() -> None:
    try:
        probe = subprocess.run(
            [*sandbox([], ["--overlay-src", "/usr", "--tmp-overlay", "/probe"]), sys.executable, "-c", ""],
            capture_output=True,
            text=True,
        )
        problem = probe.stderr.strip() if probe.returncode else None
    except OSError as error:
        problem = str(error)
    if problem is not None:
        raise InputError(f"No sandbox can be made: {problem}. It needs bubblewrap 0.11, and user namespaces.")


def remove_untrusted(folder: Path) -> None:
    """Remove a folder with chmod and rm, which follow no link, and cope with any depth and any mode."""
    if folder.exists():
        subprocess.run(["chmod", "-R", "u+rwx", "--", folder], capture_output=True)
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True)
