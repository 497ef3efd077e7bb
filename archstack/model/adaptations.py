"""What to tell those of EasyBuild's recipes that would go by the host that builds them, or be slow.

hooks/compilers.py passes each setting on. A setting is part of the key of that software, for that CPU only.
A record of key scheme 1 does not name its setting, so raise that software's epoch too when you change one.
"""

from typing import TypeVar

import archspec.cpu

from archstack.model.targets import Cpu

# By archspec's name: OpenBLAS's TARGET and BLIS's configuration, among those that OpenBLAS 0.3.23 and BLIS 0.9 know.
# For a generic tree, both carry every kernel and choose when they run.
BLAS_KERNELS = {
    "x86_64": ("GENERIC", "x86_64"),
    **dict.fromkeys(("x86_64_v2", "nehalem"), ("NEHALEM", "penryn")),
    "sandybridge": ("SANDYBRIDGE", "sandybridge"),
    **dict.fromkeys(("x86_64_v3", "haswell"), ("HASWELL", "haswell")),
    "zen": ("ZEN", "zen"),
    **dict.fromkeys(("x86_64_v4", "skylake_avx512", "cascadelake", "icelake", "sapphirerapids"), ("SKYLAKEX", "skx")),
    "zen2": ("ZEN", "zen2"),
    "zen3": ("ZEN", "zen3"),
    **dict.fromkeys(("zen4", "zen5"), ("SKYLAKEX", "zen3")),
    "aarch64": ("ARMV8", "arm64"),
    "a64fx": ("A64FX", "a64fx"),
    "neoverse_n1": ("NEOVERSEN1", "cortexa57"),
    "neoverse_v1": ("NEOVERSEV1", "cortexa57"),
    "neoverse_v2": ("NEOVERSEN2", "cortexa57"),
    "power9le": ("POWER9", "power9"),
    "riscv64": ("RISCV64_GENERIC", "generic"),
}
# By archspec's name: GROMACS's SIMD level. It is what GROMACS would choose on that CPU.
GROMACS_SIMD = {
    "x86_64": "SSE2",
    "x86_64_v2": "SSE4.1",
    "sandybridge": "AVX_256",
    **dict.fromkeys(("x86_64_v3", "haswell", "zen2"), "AVX2_256"),
    "zen": "AVX2_128",
    **dict.fromkeys(("x86_64_v4", "skylake_avx512", "icelake", "zen4"), "AVX_512"),
    **dict.fromkeys(("aarch64", "neoverse_v2"), "ARM_NEON_ASIMD"),
    "a64fx": "ARM_SVE -DGMX_SIMD_ARM_SVE_LENGTH=512",
    "neoverse_v1": "ARM_SVE -DGMX_SIMD_ARM_SVE_LENGTH=256",
    "power9le": "IBM_VSX",
}

T = TypeVar("T")


def _nearest(table: dict[str, T], cpu: Cpu, default: T) -> T:
    """Return the table's entry for the CPU, or for the nearest that it descends from."""
    lineage = [archspec.cpu.TARGETS[cpu.microarchitecture], *archspec.cpu.TARGETS[cpu.microarchitecture].ancestors]
    for each in sorted(lineage, key=lambda each: len(each.ancestors), reverse=True):
        if each.name in table:
            return table[each.name]
    return default


def setting_for(software: str, cpu: Cpu) -> str:
    """Return the kernels' name for a BLAS library, compiler flags or configure options for the others, or nothing."""
    if software == "OpenBLAS":
        return _nearest(BLAS_KERNELS, cpu, ("", ""))[0]
    if software == "BLIS":
        return _nearest(BLAS_KERNELS, cpu, ("", ""))[1]
    if software == "SciPy-bundle":
        # For NumPy. With the recipe's -O1, its FFT is slower than that of PyPI's wheel, which is built with this.
        return "-O3"
    if software == "Perl":
        # It would compile itself, and every extension later, against the host's /usr/local.
        return "-Dlocincpth=' ' -Dloclibpth=' '"
    if software == "GROMACS":
        return f"-DGMX_SIMD={_nearest(GROMACS_SIMD, cpu, 'None')}"
    if software in ("UCX", "UCX-CUDA", "UCX-ROCm"):
        # These outrank --enable-optimizations, which adds whatever the build host runs to the target's flags.
        return "--without-avx --without-sse41 --without-sse42 --without-mcpu --without-march"
    if software == "GMP" and cpu.family == "x86_64":
        return "--enable-fat"
    if software == "libfabric" and cpu.path == "x86_64/generic":
        # This provider is compiled with AVX, and runs some of that as soon as the library is loaded.
        return "--disable-psm3"
    return ""
