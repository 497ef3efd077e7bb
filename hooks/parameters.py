"""The easyconfig parameters that archstack adds to every easyblock."""

from typing import Any

from archstack.eb import patches

PARAMETERS: dict[str, tuple[Any, str]] = {
    "bundled_source": (None, "A folder of archstack's benchmarks/ to build, in place of sources"),
    "spdx_license": (None, "The licence, as an SPDX expression; NONE if there is none, NOASSERTION if unknown"),
    "publishable": (None, "Whether it may be passed on, if not as its licence, key or source suggests"),
    "prebuilt_by": (None, "Whose binaries this installs, if it compiles nothing itself"),
    "source_commit": (None, "The commit, in full or abbreviated, that the first source must be an archive of"),
    "source_edits": ({}, "Edits to the unpacked source: path to list of (regex, replacement); each must match"),
    "optional_source_edits": ({}, "Like source_edits, for what only some versions of the source have"),
    "expected_files": ({}, "Patterns of files that the source must have, each with regexes that it must match"),
    "optional_cmake_options": ([], "Patterns of CMake options that are passed although the source may not read them"),
    "linked_only": ([], "Dependencies that RPATH finds, and that the module does not load"),
    "gpu_vendor": (None, "'nvidia' or 'amd': this is GPU software, although it depends on neither CUDA nor ROCm"),
    "gpu_check_commands": ([], "Sanity check commands that are run only where the target's GPU is"),
    "checks_need": ({}, "Patterns of paths without which the checks are skipped, each with the name of the device"),
    "unsupported_targets": ({}, "Patterns of targets that this cannot be built for, each with the reason"),
    "licence_to_accept": (None, "The address of a licence that the user must accept before this is installed"),
    "runtime_dispatch": ([], "Patterns of installed files that check the CPU before they use an instruction set"),
    "host_libraries": ([], "Patterns of libraries that may come from the host, besides glibc and GPU drivers"),
    "host_code_only": (False, "This is GPU software that only calls others' GPU code, and holds none"),
    "foreign_files": ([], "Patterns of installed files that are not audited, such as a system root"),
}


def register() -> None:
    patches.add_parameters(PARAMETERS)
