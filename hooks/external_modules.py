"""Build on a site's external modules, and let the new module find them again."""

import json
import os

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.environment import setvar

from archstack.eb import placement, site_software
from hooks import state


def link_with_rpath() -> None:
    """Put their libraries on LIBRARY_PATH, which EasyBuild's wrappers turn into an RPATH."""
    present = list(filter(None, os.environ.get("LIBRARY_PATH", "").split(":")))
    if added := [folder for folder in state.current().site_software.library_folders if folder not in present]:
        setvar("LIBRARY_PATH", ":".join([*present, *added]), verbose=False)


def first_module_lines(app: EasyBlock) -> str:
    """Return the Lua code that lets the module load them on a host whose MODULEPATH lacks their folders."""
    repository = placement.repository()
    if not (repository and site_software.external_modules(app.cfg)):
        return ""
    # Not while Lmod writes its cache, which would take them for a level of a hierarchy.
    paths = (json.dumps(str(folder), ensure_ascii=False) for folder in repository.external_modules)
    return "".join(
        f'if mode() == "load" or mode() == "unload" then append_path("MODULEPATH", {path}) end\n' for path in paths
    )
