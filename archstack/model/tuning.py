"""What a CPU target means to a compiler and asks of a host, from archspec and the target table."""

import warnings
from dataclasses import dataclass
from functools import cache

import archspec.cpu

from archstack.errors import InputError
from archstack.model.targets import CPUS, HIDEABLE_FLAGS, Cpu


@dataclass(frozen=True)
class Tuning:
    flags: str
    notice: str | None  # set when the compiler is older than the CPU


def _all_flags(cpu: Cpu) -> set[str]:
    # Linux calls SSE3 "pni"; every target that has it also lists SSSE3, which implies it.
    return (set(archspec.cpu.TARGETS[cpu.microarchitecture].features) - {"sse3"}) | set(cpu.extra_flags)


def required_flags(cpu: Cpu) -> list[str]:
    """Return the /proc/cpuinfo flags without which a host must not get this tree."""
    return sorted((_all_flags(cpu) - HIDEABLE_FLAGS.keys()) | set(cpu.options[0]))


def ignored_flags(cpu: Cpu) -> list[str]:
    """Return the flags of this microarchitecture that a host may lack, and that its tree is compiled without."""
    return sorted(_all_flags(cpu) & HIDEABLE_FLAGS.keys())


@cache
def tuning_for(cpu: Cpu, compiler: str, version: str) -> Tuning:
    """Return the flags for `cpu`, or for its nearest ancestor that the compiler (archspec's name) knows."""
    if cpu.compiler_flags:
        return Tuning(cpu.compiler_flags, None)
    for candidate in _with_ancestors(cpu):
        try:
            with warnings.catch_warnings(action="ignore"):
                flags = archspec.cpu.TARGETS[candidate.microarchitecture].optimization_flags(compiler, version)
        except archspec.cpu.UnsupportedMicroarchitecture:
            continue
        if not flags:
            break
        notice = None
        if candidate != cpu:
            notice = (
                f"{compiler} {version} does not know {cpu.microarchitecture}; "
                f"tuning for {candidate.microarchitecture}, the nearest that it knows"
            )
        # NVIDIA's compilers have no switches for single instruction sets.
        if compiler == "nvhpc":
            return Tuning(flags, notice)
        return Tuning(_switched(flags.split(), candidate), notice)
    raise InputError(f"archspec has no flags of {compiler} {version} for {cpu.path}. Use a GCC or Clang toolchain.")


def _with_ancestors(cpu: Cpu) -> list[Cpu]:
    """Return the CPU, then the table's entries that it descends from, nearest first."""
    ancestors = {ancestor.name for ancestor in archspec.cpu.TARGETS[cpu.microarchitecture].ancestors}
    return [cpu, *(other for other in CPUS if other.microarchitecture in ancestors and not other.compiler_flags)]


def _switched(flags: list[str], cpu: Cpu) -> str:
    switches = [switch for flag in ignored_flags(cpu) if (switch := HIDEABLE_FLAGS[flag])]
    if cpu.family != "aarch64":
        return " ".join(flags + switches)
    modifiers = cpu.options[1] + "".join(switches)
    return " ".join(flag + modifiers if flag.startswith(("-march=", "-mcpu=")) else flag for flag in flags)
