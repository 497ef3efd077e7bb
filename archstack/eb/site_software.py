"""The software of a site that a recipe is built on: external modules, and the host's own compiler."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from archstack.eb.build_environment import SYSTEM_PATH
from archstack.stack.records import HOST_COMPILER, Record

if TYPE_CHECKING:
    from easybuild.framework.easyconfig.easyconfig import EasyConfig

# What a program gets from the compiler that built it.
RUNTIME_OF_HOST_COMPILER = [
    f"lib{name}.so.*" for name in ("atomic", "gcc_s", "gfortran", "gomp", "itm", "quadmath", "stdc++")
]
_LIBRARY_VARIABLES = ("LD_LIBRARY_PATH", "LIBRARY_PATH", "LD_RUN_PATH")
_LMODS_VARIABLES = ("MODULEPATH", "LMOD_", "__LMOD", "_LMFILES_")


@dataclass(frozen=True)
class SiteSoftware:
    parts: list[str] = field(default_factory=list)  # the external modules, and HOST_COMPILER
    folders: list[str] = field(default_factory=list)  # of those modules
    library_folders: list[str] = field(default_factory=list)  # those of them that hold libraries
    module_files: list[str] = field(default_factory=list)  # of those modules, and of what they load


def external_modules(easyconfig: EasyConfig) -> list[str]:
    return [each["full_mod_name"] for each in easyconfig.all_dependencies if each.get("external_module")]


def under(easyconfig: EasyConfig, dependencies: Iterable[Record], lmod: Path) -> SiteSoftware:
    """Return what of the site the recipe names itself, and what its dependencies were built on."""
    parts = {*external_modules(easyconfig), *(part for record in dependencies for part in record.site_parts)}
    if easyconfig["easyblock"] in ("SystemCompiler", "SystemCompilerGCC"):
        parts.add(HOST_COMPILER)
    return replace(of_modules(parts - {HOST_COMPILER}, lmod, os.environ), parts=sorted(parts))


def of_modules(modules: Collection[str], lmod: Path, environment: Mapping[str, str]) -> SiteSoftware:
    """Return the folders that these external modules lead to."""
    variables = _set_by_loading(sorted(modules), lmod, environment)
    folders = {name: _folders_in(value) for name, value in variables.items() if not name.startswith(_LMODS_VARIABLES)}
    libraries = dict.fromkeys(folder for name in _LIBRARY_VARIABLES for folder in folders.get(name, []))
    # A module that only leads to its programs has its libraries beside them.
    prefixes = {folder.removesuffix("/bin") for listed in folders.values() for folder in listed} - {"", "/", "/usr"}
    module_files = list(filter(os.path.isfile, variables.get("_LMFILES_", "").split(":")))
    return SiteSoftware(sorted(modules), sorted(prefixes), list(libraries), module_files)


def _set_by_loading(modules: list[str], lmod: Path, settings: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that these modules set in a bare shell. EasyBuild reports a module that does not load."""
    if not modules:
        return {}
    environment = {name: settings[name] for name in ("HOME", "MODULEPATH") if name in settings}
    command = ["/bin/sh", "-c", 'eval "$("$0" sh load "$@")"; unset PWD HOME; /usr/bin/env -0', str(lmod), *modules]
    output = subprocess.run(command, env={**environment, "PATH": SYSTEM_PATH}, capture_output=True).stdout
    return {name: value for name, _, value in (entry.partition("=") for entry in os.fsdecode(output).split("\0"))}


def _folders_in(value: str) -> list[str]:
    entries = (entry for entry in value.split(":") if entry not in SYSTEM_PATH.split(":"))
    return [os.path.normpath(entry) for entry in entries if entry.startswith("/") and os.access(f"{entry}/.", os.F_OK)]
