"""The audience of the software that EasyBuild is working on."""

import os
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.config import build_option

from archstack.eb import placement
from archstack.errors import ArchstackError
from archstack.model import resources
from archstack.model.audience import ANYONE, RecipeText
from archstack.model.repository import audience_decisions
from archstack.stack.access import close_to_others, give_to_group
from archstack.stack.audiences import Audiences, Restrictions, audience_of
from archstack.stack.graph import Installed

# A hook may set any of these.
_PARAMETERS = (
    *("publishable", "accept_eula", "licence_to_accept", "spdx_license", "download_instructions"),
    *("key", "license_file", "license_server"),
)


def restrictions_of(app: EasyBlock, installed: Installed) -> Restrictions:
    """Return what restricts the software: its own recipe, and those of its dependencies that are installed."""
    repository = placement.repository()
    folders = [Path(folder) for folder in os.environ.get("EASYBUILD_ROBOT_PATHS", "").split(":") if folder]
    decisions = {}
    if repository:
        decisions = audience_decisions(repository.folder)
    audiences = Audiences(installed, [*folders, *resources.easybuilds_recipe_folders()], decisions)
    found: Restrictions = {}
    for module in placement.dependency_files(app.cfg):
        if installed.loaded(module):
            found |= audiences.of(module)
    settled = {name: app.cfg.get_ref(name) for name in _PARAMETERS}
    settled["group"] = app.cfg["group"] or build_option("group")
    if own := RecipeText(Path(app.cfg.path)).restriction(settled):
        found[app.full_mod_name] = own
    return audiences.decided(app.full_mod_name, found)


def of_own_software(app: EasyBlock) -> str:
    """Return the audience that the software has whatever it is built with, which is that of its sources."""
    return audience_of(restrictions_of(app, Installed([])))


def protect_source(path: Path, audience: str) -> None:
    """Close the source of restricted software to all but those who build it."""
    if audience != ANYONE:
        close_to_others(path, is_for_team=True)
    try:
        give_to_group(path, audience)
    except ArchstackError:
        # In a sandbox, a file can be given only to the user's primary group.
        close_to_others(path, is_for_team=False)
