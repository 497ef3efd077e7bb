"""Which GPUs a file holds code for."""

import re
import struct
from collections.abc import Iterator
from mmap import mmap

from archstack.model.targets import Accelerator

EM_CUDA, EM_AMDGPU = 190, 224
# In this OS ABI, which came with CUDA 12.8, a cubin's architecture is the second byte of e_flags, not the first.
CUDA_ABI_V2 = 0x41
# EF_AMDGPU_MACH, from LLVM's AMDGPU usage guide.
AMDGPU_NAMES = {
    **{0x2C: "gfx900", 0x2F: "gfx906", 0x30: "gfx908", 0x3F: "gfx90a", 0x40: "gfx940", 0x4B: "gfx941", 0x4C: "gfx942"},
    **{0x4F: "gfx950", 0x36: "gfx1030", 0x41: "gfx1100", 0x46: "gfx1101", 0x48: "gfx1200", 0x4E: "gfx1201"},
}

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01\x01"
_ELF_HEADER = struct.Struct("<7xB10xH28xI")  # OS ABI, machine, flags
_FATBIN_VERSION_1 = b"\x50\xed\x55\xba\x01\x00\x10\x00"  # magic, version, header size
_FATBIN_ENTRY = struct.Struct("<H2xIQ12xI")  # kind, header size, payload size, architecture
_FATBIN_PTX, _FATBIN_CUBIN = 1, 2
_PTX_TARGET = re.compile(rb"\n\.target sm_(\d+)[af]?[^\n]{0,80}\n+\.address_size")


def code_names(accelerator: Accelerator) -> set[str]:
    """What counts as code for the target. The driver compiles PTX when the program starts."""
    if accelerator.vendor == "nvidia":
        number = accelerator.name.removeprefix("cc")
        return {f"sm_{number}", f"PTX for sm_{number}"}
    return {accelerator.name}


def device_code(content: mmap) -> set[str]:
    """Cubins, PTX and AMDGPU code objects, on their own or embedded, in fat binaries or offload bundles."""
    found = set()
    for offset in _occurrences(content, _ELF_64_LITTLE_ENDIAN, _ELF_HEADER.size):
        abi, machine, flags = _ELF_HEADER.unpack_from(content, offset)
        if machine == EM_CUDA:
            found.add(f"sm_{(flags >> 8 if abi == CUDA_ABI_V2 else flags) & 0xFF}")
        elif machine == EM_AMDGPU:
            found.add(AMDGPU_NAMES.get(flags & 0xFF, f"AMDGPU machine {flags & 0xFF:#x}"))
    for offset in _occurrences(content, _FATBIN_VERSION_1, 16):
        found.update(_fatbin_entries(content, offset))
    for offset in _occurrences(content, b"\n.target sm_", 0):
        if match := _PTX_TARGET.match(content[offset : offset + 200]):
            found.add(f"PTX for sm_{int(match[1])}")
    return found


def _fatbin_entries(content: mmap, offset: int) -> Iterator[str]:
    """The entries' headers name the architecture even where their payload is compressed."""
    position = offset + 16
    end = min(position + int.from_bytes(content[offset + 8 : position], "little"), len(content))
    while position + _FATBIN_ENTRY.size <= end:
        kind, header_size, payload_size, architecture = _FATBIN_ENTRY.unpack_from(content, position)
        if header_size < _FATBIN_ENTRY.size:
            return
        if kind in (_FATBIN_PTX, _FATBIN_CUBIN):
            yield f"{'PTX for ' if kind == _FATBIN_PTX else ''}sm_{architecture}"
        position += header_size + payload_size


def _occurrences(content: mmap, marker: bytes, room: int) -> Iterator[int]:
    offset = content.find(marker, 0)
    while 0 <= offset <= len(content) - room:
        yield offset
        offset = content.find(marker, offset + 1)
