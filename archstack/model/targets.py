"""The table of targets: every CPU and accelerator that the stack has a tree for."""

from __future__ import annotations

import os
import platform
from dataclasses import dataclass
from functools import cached_property

from archstack.errors import InputError, did_you_mean
from archstack.model.trees import family_of_tree, is_common

BUILD_HOST_VARIABLE = "ARCHSTACK_BUILD_HOST"

INTEL = ("GenuineIntel",)
AMD = ("AuthenticAMD", "HygonGenuine")
ARM = ("0x41",)
FUJITSU = ("0x46",)
NVIDIA = ("0x4e",)

# Flags that hypervisors and kernels hide, and whose instructions no compiler emits unasked. A host that lacks them
# keeps its tree. That is sound because the tree is compiled with the switch beside each; None: no compiler has one.
HIDEABLE_FLAGS: dict[str, str | None] = {
    "cldemote": "-mno-cldemote",
    "clflushopt": "-mno-clflushopt",
    "clwb": "-mno-clwb",
    "clzero": "-mno-clzero",
    "enqcmd": "-mno-enqcmd",
    "flush_l1d": None,
    "fsgsbase": "-mno-fsgsbase",
    "movdir64b": "-mno-movdir64b",
    "movdiri": "-mno-movdiri",
    "mwaitx": "-mno-mwaitx",
    "pconfig": "-mno-pconfig",
    "pku": "-mno-pku",
    "ptwrite": "-mno-ptwrite",
    "rdpid": "-mno-rdpid",
    "rdrand": "-mno-rdrnd",
    "rdseed": "-mno-rdseed",
    "serialize": "-mno-serialize",
    "sgx": "-mno-sgx",
    "shstk": "-mno-shstk",
    "tsc_adjust": None,
    "tsxldtrk": "-mno-tsxldtrk",
    "uintr": "-mno-uintr",
    "waitpkg": "-mno-waitpkg",
    "wbnoinvd": "-mno-wbnoinvd",
    "xsavec": "-mno-xsavec",
    "xsaveopt": "-mno-xsaveopt",
    "xsaves": "-mno-xsaves",
    # AArch64. A switch that starts with "+" modifies -march or -mcpu.
    "cpuid": None,
    "dcpodp": None,
    "dcpop": None,
    "dgh": None,
    "dit": None,
    "evtstrm": None,
    "rng": "+norng",
    "sb": "+nosb",
    "sm4": "+nosm4",
}

# Flags of cryptography that firmware or a chip's maker may switch off, and that only code which asks for them uses.
# Trees are compiled with them. The audit notes which of them an installation uses, and a host that lacks one keeps its
# tree for as long as nothing in it does.
OPTIONAL_FLAGS = frozenset({"aes", "vaes", "pclmulqdq", "vpclmulqdq", "sha_ni", "pmull", "sha1", "sha2"})

_ZEN_EXTRAS = ("3dnowprefetch", "adx", "sha_ni", "mwaitx", "rdpid", "rdrand", "wbnoinvd", "xsaves")
_SKYLAKE_EXTRAS = ("3dnowprefetch", "fsgsbase", "pku", "sgx", "xsaves")
_SAPPHIRE_RAPIDS_EXTRAS = (
    *("avx512_fp16", "avx_vnni"),
    *("enqcmd", "pconfig", "ptwrite", "shstk", "tsxldtrk", "uintr", "wbnoinvd"),
)


@dataclass(frozen=True)
class Cpu:
    """One CPU tree."""

    path: str
    microarchitecture: str  # archspec's name
    vendors: tuple[str, ...] = ()  # vendor_id, or CPU implementer, in /proc/cpuinfo
    # What compilers turn on for this microarchitecture although archspec does not list it.
    extra_flags: tuple[str, ...] = ()
    # Optional Arm features that the tree is compiled with: the /proc/cpuinfo flags, and the compiler's modifier.
    options: tuple[tuple[str, ...], str] = ((), "")
    # What tells this part from others of the same design; "!" marks a flag that it lacks. It then ranks first.
    signature: tuple[str, ...] = ()
    # A CPU of QEMU's that runs this tree's code. It emulates no AVX-512.
    qemu_model: str | None = None

    @cached_property
    def family(self) -> str:
        return self.path.split("/")[0]

    @property
    def is_generic(self) -> bool:
        return self.path.endswith("/generic")


# Within a family, the tree with the richer instruction set comes first.
CPUS = (
    Cpu("x86_64/intel/sapphirerapids", "sapphirerapids", INTEL, _SKYLAKE_EXTRAS + _SAPPHIRE_RAPIDS_EXTRAS),
    Cpu("x86_64/amd/zen5", "zen5", AMD, _ZEN_EXTRAS),
    Cpu("x86_64/amd/zen4", "zen4", AMD, _ZEN_EXTRAS),
    Cpu("x86_64/intel/icelake", "icelake", INTEL, _SKYLAKE_EXTRAS),
    Cpu("x86_64/intel/cascadelake", "cascadelake", INTEL, _SKYLAKE_EXTRAS),
    Cpu("x86_64/intel/skylake_avx512", "skylake_avx512", INTEL, _SKYLAKE_EXTRAS),
    Cpu("x86_64/amd/zen3", "zen3", AMD, _ZEN_EXTRAS, qemu_model="EPYC-Milan"),
    Cpu("x86_64/amd/zen2", "zen2", AMD, _ZEN_EXTRAS, qemu_model="EPYC-Rome"),
    Cpu("x86_64/intel/haswell", "haswell", INTEL, ("fsgsbase", "xsaveopt"), qemu_model="Haswell"),
    Cpu("x86_64/generic", "x86_64", qemu_model="qemu64"),
    Cpu("aarch64/aws/graviton4", "neoverse_v2", ARM, ("rng",), qemu_model="max"),
    Cpu(
        "aarch64/nvidia/grace",
        "neoverse_v2",
        ARM + NVIDIA,
        ("rng",),
        options=(("sm3", "sm4", "svesm4"), "+sm4+sve2-sm4"),
        signature=("part=0xd4f", "svesm4", "!rng"),
        qemu_model="max",
    ),
    Cpu("aarch64/neoverse_v1", "neoverse_v1", ARM, ("sm4",), qemu_model="max"),
    Cpu("aarch64/neoverse_n1", "neoverse_n1", ARM, qemu_model="neoverse-n1"),
    Cpu("aarch64/a64fx", "a64fx", FUJITSU, qemu_model="a64fx"),
    Cpu("aarch64/generic", "aarch64", qemu_model="cortex-a53"),
    Cpu("ppc64le/generic", "ppc64le"),
    Cpu("riscv64/generic", "riscv64"),
)


@dataclass(frozen=True)
class Accelerator:
    """One accelerator tree, which lives under a CPU tree."""

    vendor: str
    name: str

    @property
    def path(self) -> str:
        return f"accel/{self.vendor}/{self.name}"


ACCELERATORS = (
    *(Accelerator("nvidia", f"cc{number}") for number in (70, 80, 86, 89, 90, 100, 120)),
    *(Accelerator("amd", f"gfx{number}") for number in ("908", "90a", "942")),
)


@dataclass(frozen=True)
class Target:
    """What a build is for."""

    cpu: Cpu
    accelerator: Accelerator | None = None

    @property
    def path(self) -> str:
        if self.accelerator:
            return f"{self.cpu.path}/{self.accelerator.path}"
        return self.cpu.path


def cpu_named(name: str) -> Cpu:
    """Find a CPU by its path or the end of it. A bare `generic` means this machine's family."""
    wanted = name
    if name == "generic":
        wanted = f"{platform.machine()}/generic"
    for cpu in CPUS:
        if f"/{cpu.path}".endswith(f"/{wanted}"):
            return cpu
    raise _unknown_target(name)


def accelerator_named(text: str) -> Accelerator | None:
    """Find an accelerator by its path or the end of it."""
    return next((each for each in ACCELERATORS if f"/{each.path}".endswith(f"/{_normalised(text)}")), None)


def parse_target(text: str, default_cpu: Cpu | None = None) -> Target:
    """Read a tree's path or a short form: `zen3`, `zen3/cc80`, or `cc80` for that accelerator on `default_cpu`."""
    if default_cpu and (accelerator := accelerator_named(text)):
        return Target(default_cpu, accelerator)
    parts = _normalised(text).split("/")
    for split in range(max(1, len(parts) - 3), len(parts)):
        if accelerator := accelerator_named("/".join(parts[split:])):
            return Target(cpu_named("/".join(parts[:split])), accelerator)
    return Target(cpu_named("/".join(parts)))


def _normalised(text: str) -> str:
    return text.strip().lower().strip("/")


def _unknown_target(name: str) -> InputError:
    trees: list[Cpu | Accelerator] = [*CPUS, *ACCELERATORS]
    short_forms = [tree.path.rsplit("/", 1)[1] for tree in trees]
    suggestion = did_you_mean(name.rsplit("/", 1)[-1], short_forms)
    return InputError(f"Unknown target {name!r}.{suggestion} `archstack targets` lists them all.")


def build_family() -> str:
    """Return the CPU family of the machine that builds. A dry run may ask for another than this one's."""
    if not (family := os.environ.get(BUILD_HOST_VARIABLE)):
        return platform.machine()
    known = sorted({cpu.family for cpu in CPUS})
    if family not in (*known, platform.machine()):
        raise InputError(f"{BUILD_HOST_VARIABLE} is {family!r}. Set it to one of {', '.join(known)}, or unset it.")
    return family


def generic_target() -> Target:
    """Return the target that software in the build host's common tree is built for."""
    return Target(cpu_named(f"{build_family()}/generic"))


def require_real_build_host() -> None:
    if build_family() != platform.machine():
        raise InputError(f"{BUILD_HOST_VARIABLE}={build_family()} is for dry runs and downloads. Unset it to build.")


def target_of_tree(tree: str) -> Target:
    """Return the target that a tree's code is for. That of a common tree is its family's generic one."""
    if is_common(tree):
        return parse_target(f"{family_of_tree(tree)}/generic")
    return parse_target(tree)
