"""The sandbox for a pull request's code: that of any build, with no network, no namespaces and no variables."""

import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from archstack.eb.build_environment import SYSTEM_PATH
from archstack.errors import InputError
from archstack.plumbing import bubblewrap
from archstack.plumbing.sandbox import CONTAINMENT_VARIABLE, Sandbox
from archstack.stack.layout import Stack
from bot.gpus import Gpus, gpus_of_job


def sandbox(
    readable: Iterable[Path],
    mounts: Sequence[str | Path] = (),
    variables: Mapping[str, str] | None = None,
    scratch: Path | None = None,
    with_gpus: bool = False,
) -> list[str]:
    """Return the start of a command. `mounts` are arguments of bwrap, and `scratch` becomes /tmp."""
    gpus = gpus_of_job(Stack.locate(None)) if with_gpus else Gpus()
    view = Sandbox(replaced={Path("/tmp"): scratch} if scratch else {}, devices=gpus.device_files)
    view.readable += readable
    command: list[str | Path] = [bubblewrap.find(bubblewrap.FOR_OVERLAY) or "bwrap"]
    command += ["--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    command += ["--die-with-parent", "--new-session"]
    command += [*view.mounts(), *mounts, "--chdir", "/tmp", "--clearenv"]
    # No sandbox can be made inside this one.
    usual = {"PATH": SYSTEM_PATH, "HOME": "/tmp", "LANG": "C.UTF-8", CONTAINMENT_VARIABLE: "detect"}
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
