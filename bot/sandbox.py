"""The sandbox for a pull request's code: that of any build, with no network, no namespaces and no variables."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from archstack.eb.build_environment import SYSTEM_PATH
from archstack.errors import InputError
from archstack.plumbing import bubblewrap
from archstack.plumbing.sandbox import CONTAINMENT_VARIABLE, Sandbox
from archstack.stack.layout import Stack
from archstack.stack.selection import inspect_host

# A plainer name, such as /base, would hide a site's folder of that name, in which archstack or the stack may lie.
MOUNT_POINTS = "/.archstack-job"
DEVICES = Path("/dev")
NVIDIA_DRIVER = Path("/proc/driver/nvidia")
_SHARED_BY_NVIDIA_GPUS = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-caps")
_NO_UNIQUE_ID = f"GPU-{0:016x}"


def sandbox(
    readable: Iterable[Path],
    mounts: Sequence[str | Path] = (),
    variables: Mapping[str, str] | None = None,
    scratch: Path | None = None,
    with_gpus: bool = False,
) -> list[str]:
    """Return the start of a command. `mounts` are arguments of bwrap, and `scratch` becomes /tmp.

    Start it in a session of its own, so that it cannot reach the bot's terminal.
    """
    gpus = gpus_of_job(Stack.locate(None)) if with_gpus else Gpus()
    view = Sandbox(replaced={Path("/tmp"): scratch} if scratch else {}, devices=gpus.device_files)
    view.readable += readable
    command: list[str | Path] = [bubblewrap.find(bubblewrap.FOR_OVERLAY) or "bwrap"]
    command += ["--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    command += ["--die-with-parent", *view.mounts(), *mounts, "--chdir", "/tmp", "--clearenv"]
    # No sandbox can be made inside this one.
    usual = {"PATH": SYSTEM_PATH, "HOME": "/tmp", "LANG": "C.UTF-8", CONTAINMENT_VARIABLE: "detect"}
    for name, value in {**usual, **(variables or {}), **gpus.variables}.items():
        command += ["--setenv", name, value]
    return [*map(str, command), "--"]


def run_to_the_end(
    command: list[str], output: IO[bytes], log: IO[bytes], seconds: float, prepare: Callable[[], None]
) -> int | None:
    """Run a sandbox, and return its exit status, or None if its time ran out. Nothing of it outlives this call.

    `prepare` is called in the new process.
    """

    def before_start() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        prepare()

    process = None
    try:
        # An exception from the handler of this signal would get lost inside Popen, or leave its child running.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        try:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": log}
            process = subprocess.Popen(command, preexec_fn=before_start, start_new_session=True, **streams)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process and process.returncode is None:
            # The whole group: until the sandbox is set up, its first process does not die with bwrap.
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def require_sandbox() -> None:
    overlay = ["--overlay-src", "/usr", "--tmp-overlay", f"{MOUNT_POINTS}/probe"]
    try:
        probe = subprocess.run(
            [*sandbox([], overlay), sys.executable, "-c", ""],
            capture_output=True,
            text=True,
        )
        problem = None
        if probe.returncode:
            problem = probe.stderr.strip()
    except OSError as error:
        problem = str(error)
    if problem is not None:
        raise InputError(f"No sandbox can be made: {bubblewrap.overlay_obstacle() or problem}")


def remove_untrusted(folder: Path) -> None:
    """Remove a folder with chmod and rm, which follow no link, and cope with any depth and any mode."""
    if folder.exists():
        subprocess.run(["chmod", "-R", "u+rwx", "--", folder], capture_output=True)
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True)


@dataclass
class Gpus:
    device_files: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def gpus_of_job(stack: Stack) -> Gpus:
    """Return the device files of the GPUs that this process would use, and the variables that name those GPUs.

    The variables name them by id, because their numbers change once the others are hidden.
    """
    visible = inspect_host(stack, with_gpus=True).pairs("gpu_device")
    nvidia = [id for id, target in visible.items() if target.startswith("nvidia/")]
    amd = [id.split("/") for id, target in visible.items() if target.startswith("amd/")]
    names, variables = [], {}
    if nvidia:
        names += [*_SHARED_BY_NVIDIA_GPUS, *_nvidia_device_names(nvidia)]
        given = os.environ.get("CUDA_VISIBLE_DEVICES", "")
        variables["CUDA_VISIBLE_DEVICES"] = given if given.startswith("MIG-") else ",".join(nvidia)
    if amd:
        names += ["kfd", *(f"dri/{render_node}" for _, render_node in amd)]
        if all(id != _NO_UNIQUE_ID for id, _ in amd):
            variables["ROCR_VISIBLE_DEVICES"] = ",".join(id for id, _ in amd)
    return Gpus([DEVICES / name for name in names if (DEVICES / name).exists()], variables)


def _nvidia_device_names(ids: list[str]) -> list[str]:
    names = []
    for path in sorted(NVIDIA_DRIVER.glob("gpus/*/information")):
        facts = dict(re.findall(r"^([^:\n]+):\s*(\S+)", path.read_text(), re.MULTILINE))
        if facts.get("GPU UUID") in ids:
            names.append(f"nvidia{facts['Device Minor']}")
    return names
