"""Install the Enzyme plugin that a wheel carries, and make it loadable by the stack's Clang."""

import shlex
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.enzymeplugin import CONFIG_FILE as CONFIG_FILE
from easybuild.easyblocks.generic.enzymeplugin import PLUGIN_ENTRY_SOURCE, EnzymePlugin
from easybuild.framework.easyconfig import MANDATORY
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import source_paths
from easybuild.tools.filetools import copy_file, mkdir
from easybuild.tools.run import run_shell_cmd


class EB_PrebuiltEnzyme(EnzymePlugin):
    """The wheel holds only the plugin for `opt`."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "wheel_plugin": [None, "Path of LLVMEnzyme inside the wheel", MANDATORY],
            "wheel_license": [None, "Path of the licence inside the wheel", MANDATORY],
            "wheel_libllvm": [None, "The name under which the plugin asks for libLLVM", MANDATORY],
        }
        return EnzymePlugin.extra_options({**options, **(extra_vars or {})})

    def obtain_file(self, filename: str, **kwargs: Any) -> Any:
        if not filename.endswith(".whl") or self.dry_run:
            return super().obtain_file(filename, **kwargs)
        found = super().obtain_file(filename, **{**kwargs, "no_download": True, "warning_only": True})
        return found or self.download_wheel(filename)

    def download_wheel(self, filename: str) -> str:
        """Use pip, so that the site's index, proxy and certificates apply."""
        from hooks import downloads

        project, version, python_tag, _, platform_tag = filename.removesuffix(".whl").split("-")
        destination = Path(source_paths()[0], self.name[0].lower(), self.name, filename)
        downloads.announce(f"pip download {project}=={version}")
        mkdir(destination.parent, parents=True)
        with tempfile.TemporaryDirectory(dir=destination.parent) as incoming:
            command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", incoming]
            command += ["--python-version", python_tag.removeprefix("cp"), "--platform", platform_tag]
            run_shell_cmd(shlex.join([*command, f"{project}=={version}"]))
            downloaded = Path(incoming, filename)
            if not downloaded.is_file():
                raise EasyBuildError(f"The package index has no {filename}. Put a copy in {destination.parent}.")
            downloaded.replace(destination)
        return str(destination)

    def extract_step(self) -> None:
        if self.dry_run:
            return
        for source in self.src:
            if source["name"].endswith(".whl"):
                with zipfile.ZipFile(source["path"]) as wheel:
                    for member in (self.cfg["wheel_plugin"], self.cfg["wheel_license"]):
                        Path(self.builddir, Path(member).name).write_bytes(wheel.read(member))
            else:
                copy_file(source["path"], self.builddir)

    def configure_step(self) -> None:
        """Point the plugin at the stack's libLLVM in place of the wheel's private copy."""
        plugin = Path(self.cfg["wheel_plugin"]).name
        libllvm = f"libLLVM-{self.llvm_major}.so"
        run_shell_cmd(shlex.join(["patchelf", "--replace-needed", self.cfg["wheel_libllvm"], libllvm, plugin]))
        run_shell_cmd(shlex.join(["patchelf", "--force-rpath", "--set-rpath", str(self.llvm / "lib"), plugin]))

    def build_step(self) -> None:
        self.link_clang_plugin(Path(PLUGIN_ENTRY_SOURCE), Path(Path(self.cfg["wheel_plugin"]).name))

    def install_step(self) -> None:
        plugins = [Path(Path(plugin).name) for plugin in (self.cfg["wheel_plugin"], self.clang_plugin)]
        self.install_plugins(plugins, Path(Path(self.cfg["wheel_license"]).name))
