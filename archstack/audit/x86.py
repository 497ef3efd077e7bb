"""Which instruction sets x86-64 code uses."""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from operator import attrgetter

from iced_x86 import Code, CpuidFeature, Decoder, Instruction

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
    *("ADX", "AES", "AMX_", "AVX", "BMI", "CLFLUSHOPT", "CLWB", "CLZERO", "CMPXCHG16B", "F16C", "FMA", "FSGSBASE"),
    *("GFNI", "LZCNT", "MONITORX", "MOVBE", "MOVDIR", "PCLMULQDQ", "PKU", "POPCNT", "RDPID", "RDRAND", "RDSEED"),
    *("SERIALIZE", "SHA", "SM3", "SM4", "SSE3", "SSE4", "SSSE3", "TBM", "VAES", "VPCLMULQDQ", "WAITPKG", "XOP"),
    *("XSAVEC", "XSAVEOPT"),
)
# Compilers use it for every target: without BMI1 it runs as BSF, which gives the same result where they rely on it.
_HARMLESS = {Code.TZCNT_R16_RM16, Code.TZCNT_R32_RM32, Code.TZCNT_R64_RM64}

_NAME_OF_FEATURE = {number: name for name, number in vars(CpuidFeature).items() if name.isupper()}


def first_uses(code: memoryview, address: int, allowed: Collection[str]) -> dict[str, str]:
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
    names = [] if opcode in _HARMLESS else [_NAME_OF_FEATURE[feature] for feature in instruction.cpuid_features()]
    return tuple(_FLAG_OF_FEATURE.get(name, name.lower()) for name in names if name.startswith(_EXTENSIONS))
