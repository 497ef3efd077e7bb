"""The stack's module names. EasyBuild loads this file even under --hooks, so it also keeps our hooks running."""

import sys
from pathlib import Path

from easybuild.framework.easyconfig.easyconfig import EasyConfig
from easybuild.tools.module_naming_scheme.easybuild_mns import EasyBuildMNS

# EasyBuild loads this file through a link, so its siblings are not importable yet.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from archstack.eb import patches
from hooks.combining import combined_hooks

patches.load_hooks_with(combined_hooks)


class ArchstackMNS(EasyBuildMNS):
    """EasyBuild's default names, without a second copy of each module under its class."""

    def det_module_symlink_paths(self, ec: EasyConfig) -> list[str]:
        return []
