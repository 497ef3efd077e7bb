"""A second name for a module, such as Java/11 for Java/11.0.27."""

from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig import CUSTOM
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_file


class ModuleRC(EasyBlock):
    """EasyBuild's class of this name adds a line to a file that all versions share, which could not be installed,
    packed or rolled back by itself. This one takes its place, and gives the new name a copy of the module file.
    """

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {"check_version": [True, "The dependency's version must start with this recipe's", CUSTOM]}
        return EasyBlock.extra_options({**options, **(extra_vars or {})})

    @property
    def original(self) -> dict[str, Any]:
        dependencies: list[dict[str, Any]] = self.cfg["dependencies"]
        if [each["name"] for each in dependencies] != [self.name]:
            raise EasyBuildError(f"A ModuleRC recipe needs one dependency, another version of {self.name}. Name that.")
        return dependencies[0]

    def configure_step(self) -> None:
        if self.version == "default":
            raise EasyBuildError(f"Lmod keeps the version 'default' for itself. Set it in {self.name}/.modulerc.lua.")
        version = self.original["version"]
        if self.cfg["check_version"] and not version.startswith(self.version):
            raise EasyBuildError(f"{version} does not start with {self.version}. Fix it, or turn check_version off.")

    def build_step(self) -> None:
        """There is only a module file."""

    def install_step(self) -> None:
        """There is only a module file."""

    def sanity_check_step(self, *args: Any, **kwargs: Any) -> None:
        if not self.dry_run:
            self.clean_up_fake_module(self.load_fake_module(purge=True))

    def make_module_step(self, fake: bool = False) -> Any:
        folder = self.module_generator.get_modules_path(fake=fake)
        if not self.dry_run:
            path = self.module_generator.get_module_filepath(fake=True) if fake else self.mod_filepath
            copy_file(self.modules_tool.modulefile_path(self.original["full_mod_name"]), path)
            self.invalidate_module_caches(folder)
        return folder
