"""What to tell those of EasyBuild's recipes that would choose their code by the CPU that builds them.

hooks/host_probes.py passes each setting on. A setting is part of the key of that software, for that CPU only.
"""

import json
from functools import cache
from pathlib import Path

from archstack.model.targets import Cpu

# By archspec's name: OpenBLAS's TARGET and BLIS's configuration, among those that OpenBLAS 0.3.23 and BLIS 0.9 know.
# For a generic tree, both carry every kernel and choose when they run.
BLAS_KERNELS = {
    "x86_64": ("GENERIC", "x86_64"),
    "haswell": ("HASWELL", "haswell"),
    **dict.fromkeys(("skylake_avx512", "cascadelake", "icelake", "sapphirerapids"), ("SKYLAKEX", "skx")),
    "zen2": ("ZEN", "zen2"),
    "zen3": ("ZEN", "zen3"),
    **dict.fromkeys(("zen4", "zen5"), ("SKYLAKEX", "zen3")),
    "aarch64": ("ARMV8", "arm64"),
    "a64fx": ("A64FX", "a64fx"),
    "neoverse_n1": ("NEOVERSEN1", "cortexa57"),
    "neoverse_v1": ("NEOVERSEV1", "cortexa57"),
    "neoverse_v2": ("NEOVERSEN2", "cortexa57"),
}


def setting_for(software: str, cpu: Cpu) -> str:
    """Return the kernels' name for a BLAS library, configure options for the others, or nothing."""
    openblas, blis = BLAS_KERNELS.get(cpu.microarchitecture, ("", ""))
    if software == "OpenBLAS":
        return openblas
    if software == "BLIS":
        return blis
    if software in ("UCX", "UCX-CUDA", "UCX-ROCm"):
        # These outrank --enable-optimizations, which adds whatever the build host runs to the target's flags.
        return "--without-avx --without-sse41 --without-sse42 --without-mcpu --without-march"
    if software == "GMP" and cpu.family == "x86_64":
        return "--enable-fat"
    if software == "libfabric" and cpu.path == "x86_64/generic":
        # This provider is compiled with AVX, and runs some of that as soon as the library is loaded.
        return "--disable-psm3"
    return ""


def first_setting_for(software: str, cpu: Cpu) -> str:
    """Return the setting of the first release. The first epoch stands for these, so a key names only other ones."""
    settings = _first_settings().get(software, {})
    return settings.get(cpu.path) or settings.get(cpu.family) or settings.get("*", "")


@cache
def _first_settings() -> dict[str, dict[str, str]]:
    settings: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("first_adaptations.json").read_text())
    return settings
