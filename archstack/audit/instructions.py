"""Does a file's machine code stay within its target's instruction sets?"""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from operator import attrgetter

from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection
from iced_x86 import Code, CpuidFeature, Decoder, Instruction

from archstack.model.targets import Cpu
from archstack.model.tuning import required_flags

# Flag in /proc/cpuinfo, mask, value, name. The first match counts. From the encoding tables of the Arm ARM.
_ENCODINGS = (
    ("sve", 0x1E000000, 0x04000000, "an SVE instruction"),
    ("lrcpc", 0x3FFFFC00, 0x38BFC000, "LDAPR"),
    ("atomics", 0x3F200C00, 0x38200000, "an LSE atomic operation"),
    ("atomics", 0x3FA07C00, 0x08A07C00, "CAS"),
    ("atomics", 0xBFA07C00, 0x08207C00, "CASP"),
    ("asimddp", 0x9FE0FC00, 0x0E809400, "a dot product"),
    ("aes", 0xFFFFCC00, 0x4E284800, "an AES instruction"),
    ("pmull", 0xBFE0FC00, 0x0EE0E000, "a 64-bit PMULL"),
    ("sha1", 0xFFE0CC00, 0x5E000000, "a SHA-1 instruction"),
    ("sha1", 0xFFFFEC00, 0x5E280800, "a SHA-1 instruction"),
    ("sha2", 0xFFE0CC00, 0x5E004000, "a SHA-256 instruction"),
    ("sha2", 0xFFFFFC00, 0x5E282800, "a SHA-256 instruction"),
)
# libgcc's unwinder holds `cntd x0`, and runs it only for frames of SVE code.
_READ_VECTOR_LENGTH = 0x04E0E3E0
# libgcc's out-of-line atomics test a flag with `cbz w16` just before each LSE instruction.
_GUARD_MASK, _GUARD = 0xFF00001F, 0x34000010
LONGEST_INSTRUCTION = 15
# Instructions decoded at a time. The decoder copies its input, so this bounds the memory used.
BATCH = 50_000

# iced-x86's names that differ from those in /proc/cpuinfo by more than their case.
_FLAG_OF_FEATURE = {
    **{"AVX512_IFMA": "avx512ifma", "AVX512_VBMI": "avx512vbmi", "CMPXCHG16B": "cx16", "LZCNT": "abm"},
    **{"MONITORX": "mwaitx", "SHA": "sha_ni"},
}
# Extensions that an application's compiler or assembly code may use. The rest of what the decoder knows is either
# in every x86-64, or for kernels and dead processors: in a program, that is data which only looks like code.
_EXTENSIONS = (
    *(
        "ADX",
        "AES",
        "AMX_",
        "AVX",
        "BMI",
        "CLFLUSHOPT",
        "CLWB",
        "CLZERO",
        "CMPXCHG16B",
        "CPUID",
        "F16C",
        "FMA",
        "FSGSBASE",
    ),
    *("GFNI", "LZCNT", "MONITORX", "MOVBE", "MOVDIR", "PCLMULQDQ", "PKU", "POPCNT", "RDPID", "RDRAND", "RDSEED"),
    *("SERIALIZE", "SHA", "SM3", "SM4", "SSE3", "SSE4", "SSSE3", "TBM", "VAES", "VPCLMULQDQ", "WAITPKG", "XOP"),
    *("XSAVEC", "XSAVEOPT"),
)
# Compilers use it for every target: without BMI1 it runs as BSF, which gives the same result where they rely on it.
_HARMLESS = {Code.TZCNT_R16_RM16, Code.TZCNT_R32_RM32, Code.TZCNT_R64_RM64}

_NAME_OF_FEATURE = {number: name for name, number in vars(CpuidFeature).items() if name.isupper()}
# conda-forge and most distributions' prebuilt programs assume these, which no x86-64 made since 2006 lacks.
_PREBUILT_BASELINE = {"sse3", "cx16"}


def aarch64_uses(code: memoryview, address: int, allowed: Collection[str]) -> dict[str, str]:
    """Map each /proc/cpuinfo flag that the code needs, and that is not allowed, to its first instruction."""
    words = code[: len(code) // 4 * 4].cast("I")
    suspects = {word: match for word in set(words) if (match := _classify(word)) and match[0] not in allowed}
    uses: dict[str, str] = {}
    for index, word in enumerate(words if suspects else ()):
        if word in suspects:
            flag, name = suspects[word]
            if not (flag == "atomics" and index and words[index - 1] & _GUARD_MASK == _GUARD):
                uses.setdefault(flag, f"{name} at {address + 4 * index:#x}")
    return uses


def _classify(word: int) -> tuple[str, str] | None:
    matches = ((flag, name) for flag, mask, value, name in _ENCODINGS if word & mask == value)
    if word == _READ_VECTOR_LENGTH:
        return None
    return next(matches, None)


def x86_uses(code: memoryview, address: int, allowed: Collection[str]) -> dict[str, str]:
    """Map each /proc/cpuinfo flag that the code needs, and that is not allowed, to its first instruction."""
    uses: dict[str, str] = {}
    for start, end, opcodes in _batches(code):
        # The common case is a set operation on a few hundred opcodes; instructions are looked at only on a hit.
        if {flag for opcode in opcodes for flag in _flags_of(opcode)} - {*allowed, *uses}:
            for instruction in Decoder(64, bytes(code[start:end]), ip=address + start):
                for flag in _flags_of(instruction.code):
                    if flag not in allowed and flag not in uses:
                        uses[flag] = f"`{instruction}` at {instruction.ip:#x}"
    return uses


def _batches(code: memoryview) -> Iterator[tuple[int, int, set[int]]]:
    start = 0
    while start < len(code):
        decoder = Decoder(64, bytes(code[start : start + BATCH * LONGEST_INSTRUCTION]))
        opcodes = set(map(attrgetter("code"), islice(decoder, BATCH)))
        yield start, start + decoder.position, opcodes
        start += decoder.position


@cache
def _flags_of(opcode: int) -> tuple[str, ...]:
    instruction = Instruction()
    instruction.code = opcode  # type: ignore[assignment]
    names = []
    if opcode not in _HARMLESS:
        names = [_NAME_OF_FEATURE[feature] for feature in instruction.cpuid_features()]
    return tuple(_FLAG_OF_FEATURE.get(name, name.lower()) for name in names if name.startswith(_EXTENSIONS))


@cache
def allowed_flags(cpu: Cpu, is_common: bool) -> frozenset[str]:
    flags = set(required_flags(cpu))
    if "ssse3" in flags:
        flags.add("sse3")
    if is_common:
        flags |= _PREBUILT_BASELINE
    return frozenset(flags)


def uses_beyond(allowed: Collection[str], elf: ELFFile, content: memoryview, cpu: Cpu) -> tuple[dict[str, str], int]:
    """Return the first use of each instruction set besides those, and how many bytes were decoded."""
    uses: dict[str, str] = {}
    decoded = 0
    if first_uses := {"x86_64": x86_uses, "aarch64": aarch64_uses}.get(cpu.family):
        for offset, size, address in _code_ranges(elf):
            uses = {**first_uses(content[offset : offset + size], address, allowed), **uses}
            decoded += size
    return uses, decoded


def asks_the_system(elf: ELFFile, cpu: Cpu) -> bool:
    """Return whether the file imports a function that tells what the CPU can do."""
    tables = [table for table in elf.iter_sections("SHT_DYNSYM") if isinstance(table, SymbolTableSection)]
    imported = {each.name for table in tables for each in table.iter_symbols() if each["st_shndx"] == "SHN_UNDEF"}
    if cpu.family == "x86_64":
        return not imported.isdisjoint({"__cpu_indicator_init", "__cpu_model", "__x86_get_cpu_features"})
    return "getauxval" in imported


def _code_ranges(elf: ELFFile) -> Iterator[tuple[int, int, int]]:
    for section in elf.iter_sections("SHT_PROGBITS"):
        if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
            yield section["sh_offset"], section["sh_size"], section["sh_addr"]
    # A file may be stripped of its section table. A segment can hold data too, so it is only the fallback.
    if elf.num_sections() == 0:
        for segment in elf.iter_segments("PT_LOAD"):
            if segment["p_flags"] & P_FLAGS.PF_X:
                yield segment["p_offset"], segment["p_filesz"], segment["p_vaddr"]
