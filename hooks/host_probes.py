"""Keep the build host out of those of EasyBuild's recipes that would choose their code by what they find on it."""

import re
from typing import Any

from archstack.targets import Cpu
from hooks import placement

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


def build_own_openssl(easyconfig: Any) -> None:
    """Otherwise the installation is a set of links to the host's, which other hosts keep elsewhere, or lack."""
    if "wrap_system_openssl" in easyconfig:
        easyconfig["wrap_system_openssl"] = False


def configure_for_target(app: Any) -> None:
    if adapt := _ADAPTERS.get(app.name):
        with app.cfg.disable_templating():
            adapt(app.cfg, placement.trees().target.cpu)


def _openblas(easyconfig: Any, cpu: Cpu) -> None:
    if cpu.microarchitecture in BLAS_KERNELS and not re.search(r"\bTARGET=", easyconfig["buildopts"]):
        easyconfig["buildopts"] += f" TARGET={BLAS_KERNELS[cpu.microarchitecture][0]}"


def _blis(easyconfig: Any, cpu: Cpu) -> None:
    if cpu.microarchitecture not in BLAS_KERNELS:
        return
    configuration = BLAS_KERNELS[cpu.microarchitecture][1]
    easyconfig["configopts"] = re.sub(r"(?<!\S)auto\s*$", configuration, easyconfig["configopts"])
    if easyconfig.get("cpu_architecture") == "auto":
        easyconfig["cpu_architecture"] = configuration


def _ucx(easyconfig: Any, cpu: Cpu) -> None:
    """These outrank --enable-optimizations, which adds whatever the build host runs to the target's flags."""
    easyconfig["configopts"] += "".join(f" --without-{flag}" for flag in ("avx", "sse41", "sse42", "mcpu", "march"))


def _gmp(easyconfig: Any, cpu: Cpu) -> None:
    if cpu.family == "x86_64":
        easyconfig["configopts"] += " --enable-fat"


def _libfabric(easyconfig: Any, cpu: Cpu) -> None:
    """This provider is compiled with AVX, and runs some of that as soon as the library is loaded."""
    if cpu.path == "x86_64/generic":
        easyconfig["configopts"] += " --disable-psm3"


_ADAPTERS = {"OpenBLAS": _openblas, "BLIS": _blis, "GMP": _gmp, "libfabric": _libfabric}
_ADAPTERS |= dict.fromkeys(("UCX", "UCX-CUDA", "UCX-ROCm"), _ucx)
