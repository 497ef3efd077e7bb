"""Which GPUs a file holds code for."""

import re
import struct
import zlib
from collections.abc import Iterator
from itertools import product
from mmap import mmap

import zstandard

from archstack.model.targets import Accelerator

EM_CUDA, EM_AMDGPU = 190, 224
# In this OS ABI, which came with CUDA 12.8, a cubin's architecture is the second byte of e_flags, not the first.
CUDA_ABI_V2 = 0x41
# EF_AMDGPU_MACH, from LLVM's AMDGPU usage guide.
AMDGPU_NAMES = {
    **{0x2C: "gfx900", 0x2F: "gfx906", 0x30: "gfx908", 0x3F: "gfx90a", 0x40: "gfx940", 0x4B: "gfx941", 0x4C: "gfx942"},
    **{0x4F: "gfx950", 0x36: "gfx1030", 0x41: "gfx1100", 0x46: "gfx1101", 0x48: "gfx1200", 0x4E: "gfx1201"},
    **{0x2D: "gfx902", 0x2E: "gfx904", 0x31: "gfx909", 0x32: "gfx90c", 0x33: "gfx1010", 0x34: "gfx1011"},
    **{0x35: "gfx1012", 0x42: "gfx1013", 0x37: "gfx1031", 0x38: "gfx1032", 0x39: "gfx1033", 0x3E: "gfx1034"},
    **{0x3D: "gfx1035", 0x45: "gfx1036", 0x47: "gfx1102", 0x44: "gfx1103", 0x43: "gfx1150", 0x4A: "gfx1151"},
    **{0x55: "gfx1152", 0x58: "gfx1153", 0x49: "gfx1250", 0x5A: "gfx1251"},
    **{0x51: "gfx9-generic", 0x5F: "gfx9-4-generic", 0x52: "gfx10-1-generic", 0x53: "gfx10-3-generic"},
    **{0x54: "gfx11-generic", 0x59: "gfx12-generic"},
}
# gfx9-generic covers neither gfx908 nor gfx90a.
_GENERIC_OF_AMDGPU = {
    **dict.fromkeys(("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"), "gfx9-generic"),
    **dict.fromkeys(("gfx942", "gfx950"), "gfx9-4-generic"),
    **{f"gfx101{number}": "gfx10-1-generic" for number in range(4)},
    **{f"gfx103{number}": "gfx10-3-generic" for number in range(7)},
    **{f"gfx11{series}{number}": "gfx11-generic" for series in "05" for number in range(4)},
    **dict.fromkeys(("gfx1200", "gfx1201"), "gfx12-generic"),
}
# Code such as sm_100a runs on exactly that GPU, but init gives a tree to the later GPUs of its generation too.
# Only these trees have no later ones.
_LAST_OF_THEIR_GENERATION = {"cc90"}

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01\x01"
_ELF_HEADER = struct.Struct("<7xBB9xH20xQI8xH2x")  # OS ABI, its version, machine, section table, flags, sections
_SECTION_HEADER = struct.Struct("<4xI16xQQ24x")  # type, offset, size
_SHT_CUDA_COMPATIBILITY = 0x70000086
_FATBIN_VERSION_1 = b"\x50\xed\x55\xba\x01\x00\x10\x00"  # magic, version, header size
_FATBIN_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, header size, payload size, architecture, flags
_FATBIN_PTX, _FATBIN_CUBIN = 1, 2
_FATBIN_FOR_ONE_GPU = 0x100000
_PTX_TARGET = re.compile(rb"\n\.target sm_(\d+a?)f?[^\n]{0,80}\n+\.address_size")

_COMPRESSED_BUNDLE = struct.Struct("<4xHH")  # version, method
_BUNDLE_HEADER_SIZE_OF_VERSION = {1: 20, 2: 24, 3: 32}
_ZLIB, _ZSTD = 0, 1
_BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_BUNDLE_ENTRY = struct.Struct("<16xQ")  # the length of its name, which follows
# A bundle starts with its list of targets. This is room for some hundreds, and the rest is never unpacked.
_BYTES_OF_BUNDLE_LIST = 2**16


def code_names(accelerator: Accelerator) -> set[str]:
    """Return what counts as code for the target. The driver compiles PTX when the program starts."""
    if accelerator.vendor == "nvidia":
        number = accelerator.name.removeprefix("cc")
        suffixes = [""]
        if accelerator.name in _LAST_OF_THEIR_GENERATION:
            suffixes.append("a")
        return {f"{form}sm_{number}{suffix}" for form in ("", "PTX for ") for suffix in suffixes}
    # AMD's GPUs start with ECC on and XNACK off, and refuse code that insists on the opposite.
    processors = (accelerator.name, _GENERIC_OF_AMDGPU.get(accelerator.name, accelerator.name))
    return set(map("".join, product(processors, ("", ":sramecc+"), ("", ":xnack-"))))


def device_code(content: mmap) -> set[str]:
    """Name the cubins, PTX and AMDGPU code objects, on their own or embedded, in fat binaries or offload bundles."""
    found = set()
    for offset in _occurrences(content, _ELF_64_LITTLE_ENDIAN, _ELF_HEADER.size):
        abi, abi_version, machine, _, flags, _ = _ELF_HEADER.unpack_from(content, offset)
        if machine == EM_CUDA:
            number = (flags >> 8 if abi == CUDA_ABI_V2 else flags) & 0xFF
            found.add(f"sm_{number}a" if _is_for_one_gpu(content, offset) else f"sm_{number}")
        elif machine == EM_AMDGPU:
            found.add(_amdgpu_name(abi_version, flags))
    for offset in _occurrences(content, _FATBIN_VERSION_1, 16):
        found.update(_fatbin_entries(content, offset))
    for offset in _occurrences(content, b"CCOB", _COMPRESSED_BUNDLE.size):
        found.update(_bundle_entries(_start_of_compressed_bundle(content, offset)))
    for offset in _occurrences(content, b"\n.target sm_", 0):
        if match := _PTX_TARGET.match(content[offset : offset + 200]):
            found.add(f"PTX for sm_{match[1].decode()}")
    return found


def _is_for_one_gpu(content: mmap, cubin: int) -> bool:
    """Return whether the cubin is such as sm_100a. CUDA 12 says so in its flags, and CUDA 13 in a section."""
    abi, _, _, table, flags, sections = _ELF_HEADER.unpack_from(content, cubin)
    if flags & (0x8 if abi == CUDA_ABI_V2 else 0x800):
        return True
    if cubin + table + sections * _SECTION_HEADER.size > len(content):
        return False
    for number in range(sections):
        kind, start, size = _SECTION_HEADER.unpack_from(content, cubin + table + number * _SECTION_HEADER.size)
        if kind == _SHT_CUDA_COMPATIBILITY:
            attributes = content[cubin + start : cubin + start + min(size, 4096)]
            # Words of a format, an attribute and a value. Attribute 9 is the one in question.
            return b"\x02\x09\x01\x00" in (attributes[at : at + 4] for at in range(0, len(attributes), 4))
    return False


def _amdgpu_name(abi_version: int, flags: int) -> str:
    name = AMDGPU_NAMES.get(flags & 0xFF, f"AMDGPU machine {flags & 0xFF:#x}")
    # From code object 4 on, which is ABI version 2, two bits for each feature say: unsupported, any, off or on.
    for feature, shift in (("sramecc", 10), ("xnack", 8)):
        if abi_version >= 2 and (sign := {2: "-", 3: "+"}.get(flags >> shift & 3)):
            name += f":{feature}{sign}"
    return name


def _fatbin_entries(content: mmap, offset: int) -> Iterator[str]:
    """Yield each entry's architecture, which its header names even where its payload is compressed."""
    position = offset + 16
    end = min(position + int.from_bytes(content[offset + 8 : position], "little"), len(content))
    while position + _FATBIN_ENTRY.size <= end:
        kind, header_size, payload_size, architecture, flags = _FATBIN_ENTRY.unpack_from(content, position)
        if header_size < _FATBIN_ENTRY.size:
            return
        if kind in (_FATBIN_PTX, _FATBIN_CUBIN):
            name = f"sm_{architecture}a" if flags & _FATBIN_FOR_ONE_GPU else f"sm_{architecture}"
            yield f"PTX for {name}" if kind == _FATBIN_PTX else name
        position += header_size + payload_size


def _start_of_compressed_bundle(content: mmap, offset: int) -> bytes:
    """Return the first bytes of the unpacked bundle; none, if the four letters were there by chance."""
    version, method = _COMPRESSED_BUNDLE.unpack_from(content, offset)
    if version not in _BUNDLE_HEADER_SIZE_OF_VERSION or method not in (_ZLIB, _ZSTD):
        return b""
    start = offset + _BUNDLE_HEADER_SIZE_OF_VERSION[version]
    packed = content[start : start + 4 * _BYTES_OF_BUNDLE_LIST]
    try:
        if method == _ZLIB:
            return zlib.decompressobj().decompress(packed, _BYTES_OF_BUNDLE_LIST)
        return zstandard.ZstdDecompressor().stream_reader(packed).read(_BYTES_OF_BUNDLE_LIST)
    except (zlib.error, zstandard.ZstdError):
        return b""


def _bundle_entries(bundle: bytes) -> Iterator[str]:
    """Yield the GPU of each entry, from names such as hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-."""
    if not bundle.startswith(_BUNDLE_MAGIC):
        return
    position = len(_BUNDLE_MAGIC) + 8
    for _ in range(int.from_bytes(bundle[len(_BUNDLE_MAGIC) : position], "little")):
        if position + _BUNDLE_ENTRY.size > len(bundle):
            return
        start = position + _BUNDLE_ENTRY.size
        position = start + _BUNDLE_ENTRY.unpack_from(bundle, position)[0]
        if match := re.search(rb"-(gfx[\w:+-]+)$", bundle[start:position]):
            yield match[1].decode()


def _occurrences(content: mmap, marker: bytes, room: int) -> Iterator[int]:
    offset = content.find(marker, 0)
    while 0 <= offset <= len(content) - room:
        yield offset
        offset = content.find(marker, offset + 1)
