"""What the dynamic loader reads of an ELF file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.elf.constants import P_FLAGS, VER_FLAGS
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from elftools.elf.sections import Section
from elftools.elf.segments import InterpSegment

from archstack.errors import InputError
from archstack.plumbing.files import is_elf, write_atomically

FAMILY_OF_MACHINE = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64", "EM_PPC64": "ppc64le", "EM_RISCV": "riscv64"}


class ElfFile(ELFFile):
    """pyelftools parses a symbol hash table as soon as it meets one, which takes longer than all else here."""

    def iter_sections(self, type: str | None = None) -> Iterator[Section]:
        for number in range(self.num_sections()):
            self.stream.seek(self["e_shoff"] + number * self["e_shentsize"])
            kind = struct_parse(self.structs.Elf_Shdr, self.stream)["sh_type"]
            if kind == type or (type is None and kind not in ("SHT_HASH", "SHT_GNU_HASH")):
                yield self.get_section(number)


def needed_versions(elf: ELFFile) -> list[str]:
    """Return the symbol versions, such as GLIBC_2.34, without which the loader refuses the file."""
    sections = (section for section in elf.iter_sections("SHT_GNU_verneed") if isinstance(section, GNUVerNeedSection))
    needs = (need for section in sections for _, listed in section.iter_versions() for need in listed)
    return [need.name for need in needs if not need["vna_flags"] & VER_FLAGS.VER_FLG_WEAK]


def family_of(elf: ELFFile) -> str:
    machine = str(elf["e_machine"])
    return FAMILY_OF_MACHINE.get(machine, machine)


@dataclass(frozen=True)
class Linkage:
    family: str
    interpreter: str | None
    soname: str | None
    needed: list[str]
    search_path: list[str]  # RUNPATH if there is one, else RPATH

    @classmethod
    def of(cls, elf: ELFFile) -> Linkage:
        interpreter = None
        tags: dict[str, list[str]] = {"DT_SONAME": [], "DT_NEEDED": [], "DT_RUNPATH": [], "DT_RPATH": []}
        for segment in elf.iter_segments():
            if isinstance(segment, InterpSegment):
                interpreter = segment.get_interp_name()
            elif isinstance(segment, DynamicSegment):
                for tag in segment.iter_tags():
                    if (kind := tag["d_tag"]) in tags:
                        tags[kind].append(getattr(tag, kind.removeprefix("DT_").lower()))
        search_path = [
            entry for listed in filter(None, tags["DT_RUNPATH"] or tags["DT_RPATH"]) for entry in listed.split(":")
        ]
        return cls(family_of(elf), interpreter, next(iter(tags["DT_SONAME"]), None), tags["DT_NEEDED"], search_path)

    @classmethod
    def read(cls, path: Path) -> Linkage:
        try:
            with path.open("rb") as file:
                return cls.of(ElfFile(file))
        except ELFError as error:
            raise InputError(f"{path} is a damaged library ({error}). Install it again.") from error


def drop_from_search_paths(top: Path, is_unwanted: Callable[[str], bool]) -> None:
    """Take entries out of the RPATH of every ELF file in a folder."""
    for path in (Path(folder, name) for folder, _, names in os.walk(top) for name in names):
        if path.is_symlink() or not path.is_file() or not is_elf(path):
            continue
        try:
            entries = Linkage.read(path).search_path
        except InputError:
            continue  # The audit reports a damaged file.
        kept = [entry for entry in entries if not is_unwanted(entry)]
        if kept != entries:
            old, new = (":".join(each).encode() + b"\0" for each in (entries, kept))
            # The end of the old string stays, because other names in the string table may share it.
            content, mode = path.read_bytes().replace(old, new + old[len(new) :], 1), path.stat().st_mode
            write_atomically(path, content)
            path.chmod(mode)


def forbid_executable_stacks(top: Path) -> None:
    """Make no library in a folder ask for an executable stack. From 2.41 on, glibc refuses to load one that does."""
    for path in (path for path in top.rglob("*.so*") if not path.is_symlink() and is_elf(path)):
        with path.open("rb") as file:
            elf = ElfFile(file)
            headers = {
                elf["e_phoff"] + number * elf["e_phentsize"]: segment.header
                for number, segment in enumerate(elf.iter_segments())
                if segment["p_type"] == "PT_GNU_STACK" and segment["p_flags"] & P_FLAGS.PF_X
            }
        for offset, header in headers.items():
            header["p_flags"] &= ~P_FLAGS.PF_X
            content, mode, changed = (
                bytearray(path.read_bytes()),
                path.stat().st_mode,
                elf.structs.Elf_Phdr.build(header),
            )
            content[offset : offset + len(changed)] = changed
            write_atomically(path, bytes(content))
            path.chmod(mode)


def archive_members(path: Path) -> Iterator[bytes]:
    """Yield the content of each member of a static library. Any other file has none."""
    with path.open("rb") as file:
        if file.read(8) != b"!<arch>\n":
            return
        while (size := file.read(60)[48:58].strip()).isdigit():
            yield file.read(int(size))
            file.read(int(size) % 2)
