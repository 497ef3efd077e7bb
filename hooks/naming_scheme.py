"""The stack's module names."""

from typing import Any

from easybuild.tools.module_naming_scheme.easybuild_mns import EasyBuildMNS


class ArchstackMNS(EasyBuildMNS):
    """EasyBuild's default names, without a second copy of each module under its class."""

    def det_module_symlink_paths(self, ec: Any) -> list[str]:
        return []
