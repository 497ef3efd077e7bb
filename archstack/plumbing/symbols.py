"""Read the symbols of 64-bit ELF files. pyelftools finds the tables, but is too slow for their millions of entries."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerDefSection, GNUVerNeedSection

DYNAMIC, FULL = "SHT_DYNSYM", "SHT_SYMTAB"
_ENTRY = struct.Struct("<IBxH16x")  # the name's offset, the binding and type, the section
_LOCAL, _WEAK = 0, 2
_FUNCTION = 2
_HIDDEN_VERSION = 0x8000


class Symbol(NamedTuple):
    name: str
    version: str | None
    is_default_version: bool  # so that a reference with no version gets it
    is_defined: bool
    is_function: bool
    is_weak: bool
    is_local: bool

    @property
    def full_name(self) -> str:
        if self.version:
            return f"{self.name}@{self.version}"
        return self.name


def symbols_of(elf: ELFFile, kind: str) -> Iterator[Symbol]:
    """Yield the named symbols of the DYNAMIC or the FULL table. Only the first has versions."""
    if elf.elfclass != 64 or not elf.little_endian:
        return
    numbers, versions = [], {}
    if kind == DYNAMIC:
        versions = _version_names(elf)
        for section in elf.iter_sections("SHT_GNU_versym"):
            numbers = list(memoryview(section.data()).cast("H"))
    for table in elf.iter_sections(kind):
        names = elf.get_section(table["sh_link"]).data()
        for index, (offset, info, section_number) in enumerate(_ENTRY.iter_unpack(table.data())):
            if not offset:
                continue
            number = numbers[index] if numbers else 0
            yield Symbol(
                names[offset : names.index(0, offset)].decode(errors="replace"),
                versions.get(number & ~_HIDDEN_VERSION),
                is_default_version=not number & _HIDDEN_VERSION,
                is_defined=section_number != 0,
                is_function=info & 0xF == _FUNCTION,
                is_weak=info >> 4 == _WEAK,
                is_local=info >> 4 == _LOCAL,
            )


def _version_names(elf: ELFFile) -> dict[int, str]:
    """Map the number of each version that the file defines or needs to its name."""
    names = {}
    for section in (*elf.iter_sections("SHT_GNU_verdef"), *elf.iter_sections("SHT_GNU_verneed")):
        if isinstance(section, GNUVerDefSection):
            for definition, its_names in section.iter_versions():
                names[definition["vd_ndx"]] = next(its_names).name
        elif isinstance(section, GNUVerNeedSection):
            for _, needs in section.iter_versions():
                names |= {need["vna_other"]: need.name for need in needs}
    # This one stands for the file itself, and so for no version.
    names.pop(1, None)
    return names
