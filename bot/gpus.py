"""The GPUs that this job was given, as a sandbox needs them."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from archstack.stack.layout import Stack
from archstack.stack.selection import inspect_host

DEVICES = Path("/dev")
NVIDIA_DRIVER = Path("/proc/driver/nvidia")
_SHARED_BY_NVIDIA_GPUS = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-caps")
_NO_UNIQUE_ID = f"GPU-{0:016x}"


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
