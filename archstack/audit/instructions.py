"""Does a file's machine code stay within its target's instruction sets?"""

from collections.abc import Collection, Iterator
from functools import cache

from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile

from archstack.audit import aarch64, x86
from archstack.model.targets import Cpu
from archstack.model.tuning import required_flags

_DECODERS = {"x86_64": x86.first_uses, "aarch64": aarch64.first_uses}
# conda-forge and most distributions' prebuilt programs assume these, which no x86-64 made since 2006 lacks.
_PREBUILT_BASELINE = {"sse3", "cx16"}


@cache
def allowed_flags(cpu: Cpu, is_common: bool) -> frozenset[str]:
    flags = set(required_flags(cpu))
    if "ssse3" in flags:
        flags.add("sse3")
    return frozenset(flags | _PREBUILT_BASELINE if is_common else flags)


def uses_beyond(allowed: Collection[str], elf: ELFFile, content: memoryview, cpu: Cpu) -> tuple[dict[str, str], int]:
    """Return the first use of each instruction set besides those, and how many bytes were decoded."""
    uses: dict[str, str] = {}
    decoded = 0
    if first_uses := _DECODERS.get(cpu.family):
        for offset, size, address in _code_ranges(elf):
            uses = {**first_uses(content[offset : offset + size], address, allowed), **uses}
            decoded += size
    return uses, decoded


def _code_ranges(elf: ELFFile) -> Iterator[tuple[int, int, int]]:
    for section in elf.iter_sections("SHT_PROGBITS"):
        if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
            yield section["sh_offset"], section["sh_size"], section["sh_addr"]
    # A file may be stripped of its section table. A segment can hold data too, so it is only the fallback.
    if elf.num_sections() == 0:
        for segment in elf.iter_segments("PT_LOAD"):
            if segment["p_flags"] & P_FLAGS.PF_X:
                yield segment["p_offset"], segment["p_filesz"], segment["p_vaddr"]
