"""The targets: the CPUs and accelerators that archstack lists, and the others that a site may add."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from archstack.errors import InputError, did_you_mean
from archstack.model.trees import common_tree, family_of_tree, is_common

BUILD_HOST_VARIABLE = "ARCHSTACK_BUILD_HOST"

INTEL = ("GenuineIntel",)
AMD = ("AuthenticAMD", "HygonGenuine")
ARM = ("0x41",)
FUJITSU = ("0x46",)
NVIDIA = ("0x4e",)
SIFIVE = ("0x489",)
SPACEMIT = ("0x710",)
# By archspec's name for a vendor.
_IDS_OF_VENDOR = {
    **{"GenuineIntel": INTEL, "AuthenticAMD": AMD, "ARM": ARM, "Nvidia": NVIDIA, "SiFive": SIFIVE},
    **{"Ampere": ("0xc0",), "Apple": ("0x61",), "Cavium": ("0x43",)},
    "generic": (*INTEL, *AMD, *ARM),
}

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
_SM4 = (("sm3", "sm4", "svesm4"), "+sm4+sve2-sm4")
# What archspec leaves out of the CPUs that a site may add. Each holds for that CPU and for those that descend from it.
_EXTRAS_OF_UNLISTED = {
    "broadwell": ("3dnowprefetch",),
    "zen": ("3dnowprefetch", "adx", "sha_ni", "mwaitx", "rdrand", "xsaves"),
    "power10le": ("power10",),
}
# archspec lists no flags at all for these levels of Arm's architecture.
_FLAGS_OF_LEVEL = {
    "armv8.1a": ("atomics", "asimdrdm", "crc32"),
    "armv8.3a": ("fcma", "jscvt", "lrcpc"),
    "armv8.4a": ("asimddp", "flagm", "ilrcpc", "uscat"),
    "armv8.5a": ("flagm2", "frint"),
    "armv8.6a": ("bf16", "i8mm"),
    "armv9.0a": ("sve", "sve2"),
}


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
    # For a CPU that archspec does not know, in place of the flags of its `microarchitecture`.
    compiler_flags: str | None = None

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
        options=_SM4,
        signature=("part=0xd4f", "svesm4", "!rng"),
        qemu_model="max",
    ),
    Cpu("aarch64/google/axion", "neoverse_v2", ARM, ("rng",), _SM4, ("part=0xd4f", "svesm4", "rng"), "max"),
    Cpu("aarch64/neoverse_v1", "neoverse_v1", ARM, ("sm4",), qemu_model="max"),
    Cpu("aarch64/neoverse_n1", "neoverse_n1", ARM, qemu_model="neoverse-n1"),
    Cpu("aarch64/a64fx", "a64fx", FUJITSU, qemu_model="a64fx"),
    Cpu("aarch64/generic", "aarch64", qemu_model="cortex-a53"),
    # These families have no flags in /proc/cpuinfo. init/lib/cpu.sh makes some from its other lines.
    Cpu("ppc64le/power9le", "power9le", extra_flags=("power9",)),
    Cpu("ppc64le/generic", "ppc64le"),
    Cpu("riscv64/spacemit/x60", "x60", SPACEMIT, ("marchid=0x8000000058000001",)),
    Cpu("riscv64/sifive/p550", "riscv64", SIFIVE, ("zba", "zbb"), compiler_flags="-march=rv64gc_zba_zbb"),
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
    *(Accelerator("amd", f"gfx{number}") for number in ("908", "90a", "942", "1030", "1100", "1101", "1200", "1201")),
)
_ANY_ACCELERATOR = re.compile(
    r"((accel/)?nvidia/)?(?P<nvidia>cc[1-9][0-9]{1,2})|((accel/)?amd/)?(?P<amd>gfx[1-9][0-9]?[0-9a-f]{2})"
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


@cache
def every_cpu() -> list[Cpu]:
    """Return the listed CPUs and all others that archspec knows, each before those that it descends from."""
    # Only a command that meets such a CPU pays for the import.
    import archspec.cpu

    cpus, families = list(CPUS), {cpu.family for cpu in CPUS}
    listed = {cpu.microarchitecture for cpu in CPUS if cpu.path.endswith((f"/{cpu.microarchitecture}", "/generic"))}
    for each in sorted(archspec.cpu.TARGETS.values(), key=lambda each: len(each.ancestors)):
        if each.name in listed or each.family.name not in families:
            continue
        lineage = [each.name, *(ancestor.name for ancestor in each.ancestors)]
        extras = {flag for name in lineage for flag in _EXTRAS_OF_UNLISTED.get(name, ())}
        if not each.features:
            extras.update(flag for name in lineage for flag in _FLAGS_OF_LEVEL.get(name, ()))
        ancestors = [cpu for cpu in cpus if cpu.microarchitecture in lineage[1:] and not cpu.compiler_flags]
        extras.update(flag for cpu in ancestors for flag in cpu.extra_flags)
        folder = {"GenuineIntel": "x86_64/intel", "AuthenticAMD": "x86_64/amd"}.get(each.vendor, each.family.name)
        signature = (f"part={each.cpu_part}",) if each.cpu_part else ()
        cpu = Cpu(
            f"{folder}/{each.name}",
            each.name,
            _IDS_OF_VENDOR.get(each.vendor, ()),
            tuple(sorted(extras)),
            signature=signature,
        )
        cpus.insert(cpus.index(ancestors[0]), cpu)
    return cpus


@dataclass(frozen=True)
class KnownTargets:
    """The CPUs and accelerators that a stack has or may get trees for."""

    cpus: tuple[Cpu, ...] = CPUS
    accelerators: tuple[Accelerator, ...] = ACCELERATORS

    @classmethod
    def including(cls, targets: Iterable[Target]) -> KnownTargets:
        cpus, accelerators = set(CPUS), list(ACCELERATORS)
        for target in targets:
            cpus.add(target.cpu)
            if target.accelerator and target.accelerator not in accelerators:
                accelerators.append(target.accelerator)
        if len(cpus) == len(CPUS):
            return cls(CPUS, tuple(accelerators))
        return cls(tuple(cpu for cpu in every_cpu() if cpu in cpus), tuple(accelerators))

    def require(self, target: Target) -> None:
        """Refuse a target that is not among these. Most such names are mistyped."""
        parts: list[Cpu | Accelerator | None] = [target.cpu, target.accelerator]
        for part in parts:
            if part and part not in (*self.cpus, *self.accelerators):
                addition = (
                    f'To add this one, write extra_targets = ["{part.path}"] in your repository\'s archstack.toml.'
                )
                raise InputError(f"{_unknown_target(part.path, CPUS)} {addition}")


def cpu_named(name: str) -> Cpu:
    """Find a CPU by its path or the end of it. A bare `generic` means this machine's family."""
    wanted = name
    if name == "generic":
        wanted = f"{platform.machine()}/generic"
    if cpu := _cpu_among(CPUS, wanted) or _cpu_among(every_cpu(), wanted):
        return cpu
    raise _unknown_target(name, every_cpu())


def _cpu_among(cpus: Iterable[Cpu], name: str) -> Cpu | None:
    return next((cpu for cpu in cpus if f"/{cpu.path}".endswith(f"/{name}")), None)


def accelerator_named(text: str) -> Accelerator | None:
    """Find an accelerator by its path or the end of it."""
    found = _ANY_ACCELERATOR.fullmatch(_normalised(text))
    if not found:
        return None
    if found["nvidia"]:
        return Accelerator("nvidia", found["nvidia"])
    return Accelerator("amd", found["amd"])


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


def _unknown_target(name: str, cpus: Iterable[Cpu]) -> InputError:
    trees: list[Cpu | Accelerator] = [*cpus, *ACCELERATORS]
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


@cache
def is_tree(name: str) -> bool:
    """Return whether this is the full name of a common tree, or of any target's, listed or not."""
    if name in (common_tree(cpu.family) for cpu in CPUS):
        return True
    try:
        return parse_target(name).path == name
    except InputError:
        return False


def target_of_tree(tree: str) -> Target:
    """Return the target that a tree's code is for. That of a common tree is its family's generic one."""
    if is_common(tree):
        return parse_target(f"{family_of_tree(tree)}/generic")
    return parse_target(tree)
