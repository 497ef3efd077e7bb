"""Check that binaries match the target that they were built for."""

from __future__ import annotations

import contextlib
import io
import mmap
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from elftools.common.exceptions import ELFError

from archstack.audit.device_code import code_names, device_code
from archstack.audit.finding import Finding
from archstack.audit.instructions import allowed_flags, asks_the_system, uses_beyond
from archstack.audit.libraries import Boundary, check_linkage
from archstack.model import glibc
from archstack.model.targets import OPTIONAL_FLAGS, target_of_tree
from archstack.model.trees import is_common, without_accelerator
from archstack.plumbing.elf import ElfFile, Linkage, archive_members, family_of, needed_versions
from archstack.plumbing.files import ELF_MAGIC, is_elf
from archstack.stack.records import Exceptions

_GPU_LIBRARIES = ("libcuda", "libcublas", "libcufft", "libnccl", "libnv", "libamdhip", "libhip", "libroc")
GPU_MACHINES = ("EM_CUDA", "EM_AMDGPU")
# GPU code that is no ELF file.
DEVICE_CODE_SUFFIXES = (".ptx", ".fatbin", ".hsaco", ".co", ".hipfb")


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    files: int = 0
    bytes_read: int = 0
    bytes_decoded: int = 0
    glibc_needed: str | None = None  # the latest that any file needs
    optional_flags: list[str] = field(default_factory=list)  # those of OPTIONAL_FLAGS that any file uses


class Audit:
    """Checks files against one tree: `x86_64/common`, a CPU's, or an accelerator's."""

    def __init__(
        self, tree: str, stack_folders: Sequence[Path], report: Report | None = None, glibc_floor: str | None = None
    ) -> None:
        self._glibc_floor = glibc_floor
        self._is_common = is_common(tree)
        self._target = target_of_tree(tree)
        self._tree = tree
        self._stack_folders = stack_folders
        self.report = report or Report()

    def check(self, top: Path, exceptions: Exceptions, installation: Path | None = None) -> Report:
        """Check a file or folder. The exceptions' patterns are relative to the installation, by default that folder."""
        installation = installation or (top if top.is_dir() else top.parent)
        boundary = Boundary([*self._stack_folders, installation, *map(Path, exceptions.external_folders)])
        files_before, has_device_code = self.report.files, False
        self._installation, self._checks_cpu, self._calls_gpu = installation, False, False
        self._unguarded: dict[Path, str] = {}
        for file in _candidates(top):
            name = str(file.relative_to(installation))
            if _matches(name, exceptions.foreign_files):
                continue
            try:
                with file.open("rb") as stream:
                    content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
                    self.report.files += 1
                    self.report.bytes_read += len(content)
                    has_device_code |= self._check_device_code(file, content)
                    if is_elf(file):
                        dispatches = _matches(name, exceptions.runtime_dispatch)
                        self._check_elf(file, ElfFile(stream), content, boundary, exceptions, dispatches)
            except (ELFError, OSError, ValueError, OverflowError) as error:
                self._add(file, "a readable binary", str(error))
        for file, found in self._unguarded.items():
            wanted = f"only the instructions of {without_accelerator(self._tree)}"
            self._add(file, wanted, found, is_doubt=self._checks_cpu and self._is_tucked_away(file))
        self._note_static_libraries(top, installation, exceptions)
        accelerator = self._target.accelerator
        if accelerator and self.report.files > files_before and not (has_device_code or exceptions.host_code_only):
            self._add(top, f"GPU code for {accelerator.name}", "none in any file", is_doubt=self._calls_gpu)
        return self.report

    def _check_elf(
        self, file: Path, elf: ElfFile, content: mmap.mmap, boundary: Boundary, exceptions: Exceptions, dispatches: bool
    ) -> None:
        cpu = self._target.cpu
        if elf["e_machine"] in GPU_MACHINES:
            return
        if family_of(elf) != cpu.family:
            self._add(file, f"code for {cpu.family}", family_of(elf), is_doubt=self._is_tucked_away(file))
            return
        linkage = Linkage.of(elf)
        self._calls_gpu |= any(name.startswith(_GPU_LIBRARIES) for name in linkage.needed)
        self.report.findings += check_linkage(file, linkage, boundary, exceptions.host_libraries)
        self._check_glibc(file, elf)
        if dispatches:
            return
        uses = self._forbidden_uses(elf, memoryview(content))
        if uses.pop("cpuid", None) or (uses and asks_the_system(elf, cpu)):
            self._checks_cpu = True
        elif uses:
            self._unguarded[file] = ", ".join(f"{flag} ({place})" for flag, place in sorted(uses.items()))

    def _is_tucked_away(self, file: Path) -> bool:
        """Return whether the file is none of the programs and libraries that the module puts on a search path."""
        return str(file.parent.relative_to(self._installation)) not in (".", "bin", "sbin", "lib", "lib64")

    def _forbidden_uses(self, elf: ElfFile, content: memoryview) -> dict[str, str]:
        """Return the uses of instructions that the target lacks, and note those of the optional ones that it has."""
        allowed = allowed_flags(self._target.cpu, self._is_common)
        uses, decoded = uses_beyond(allowed - OPTIONAL_FLAGS, elf, content, self._target.cpu)
        self.report.bytes_decoded += decoded
        self.report.optional_flags = sorted({*self.report.optional_flags, *(uses.keys() & allowed)})
        return {flag: place for flag, place in uses.items() if flag not in allowed}

    def _note_static_libraries(self, top: Path, installation: Path, exceptions: Exceptions) -> None:
        """Their code ends up in users' programs, so its optional instructions count too."""
        if not allowed_flags(self._target.cpu, self._is_common) & OPTIONAL_FLAGS:
            return
        left_out = [*exceptions.foreign_files, *exceptions.runtime_dispatch]
        for file in top.rglob("*.a"):
            if file.is_file() and not file.is_symlink() and not _matches(str(file.relative_to(installation)), left_out):
                for member in filter(lambda each: each.startswith(ELF_MAGIC), archive_members(file)):
                    with contextlib.suppress(ELFError):
                        self._forbidden_uses(ElfFile(io.BytesIO(member)), memoryview(member))

    def _check_glibc(self, file: Path, elf: ElfFile) -> None:
        needed = glibc.latest(*map(glibc.release_of, needed_versions(elf)))
        self.report.glibc_needed = glibc.latest(self.report.glibc_needed, needed)
        if glibc.exceeds(needed, self._glibc_floor):
            self._add(file, f"at most glibc {self._glibc_floor}", f"a need for glibc {needed}")

    def _check_device_code(self, file: Path, content: mmap.mmap) -> bool:
        # Compilers and GPU toolkits live in the common tree, and carry code for every GPU.
        found = set() if self._is_common else device_code(content)
        accelerator = self._target.accelerator
        if found and not (accelerator and found & code_names(accelerator)):
            wanted = "no GPU code outside an accel/ tree"
            if accelerator:
                wanted = f"GPU code for {accelerator.name}"
            self._add(file, wanted, ", ".join(sorted(found)))
        return bool(found)

    def _add(self, file: Path, wanted: str, found: str, is_doubt: bool = False) -> None:
        self.report.findings.append(Finding(str(file), wanted, found, "doubt" if is_doubt else "fault"))


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _candidates(top: Path) -> Iterator[Path]:
    """Each binary once: links inside a folder lead to files that are met under their own name."""
    walked = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
    paths = [top]
    if top.is_dir():
        paths = [path for path in walked if not path.is_symlink()]
    yield from sorted(filter(_is_binary, paths))


def _is_binary(path: Path) -> bool:
    return path.is_file() and (not os.access(path, os.R_OK) or is_elf(path) or _is_device_file(path))


def _is_device_file(path: Path) -> bool:
    return path.suffix in DEVICE_CODE_SUFFIXES and path.stat().st_size > 0
