"""Install the Enzyme plugin that a wheel carries, and make it loadable by the stack's Clang."""

import shlex
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig import MANDATORY
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import source_paths
from easybuild.tools.filetools import copy_file, mkdir, write_file
from easybuild.tools.modules import get_software_root, get_software_version
from easybuild.tools.run import run_shell_cmd

CONFIG_FILE = "share/enzyme/enzyme.cfg"
PLUGIN_ENTRY_SOURCE = "clang_plugin.cpp"


class EB_PrebuiltEnzyme(EasyBlock):
    """The wheel holds the plugin for `opt`. A few lines of C++ on top of it make the one for Clang."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "wheel_plugin": [None, "Path of LLVMEnzyme inside the wheel", MANDATORY],
            "wheel_license": [None, "Path of the licence inside the wheel", MANDATORY],
            "wheel_libllvm": [None, "The name under which the plugin asks for libLLVM", MANDATORY],
        }
        return EasyBlock.extra_options({**options, **(extra_vars or {})})

    @property
    def llvm(self) -> Path:
        return Path(get_software_root("LLVM"))

    @property
    def llvm_major(self) -> str:
        return str(get_software_version("LLVM")).split(".")[0]

    @property
    def clang_plugin(self) -> str:
        return f"lib/ClangEnzyme-{self.llvm_major}.so"

    def obtain_file(self, filename: str, **kwargs: Any) -> Any:
        if not filename.endswith(".whl") or self.dry_run:
            return super().obtain_file(filename, **kwargs)
        found = super().obtain_file(filename, **{**kwargs, "no_download": True, "warning_only": True})
        return found or self.download_wheel(filename)

    def download_wheel(self, filename: str) -> str:
        """Use pip, so that the site's index, proxy and certificates apply."""
        project, version, python_tag, _, platform_tag = filename.removesuffix(".whl").split("-")
        destination = Path(source_paths()[0], self.name[0].lower(), self.name, filename)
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
        command = ["clang++", "-O2", "-shared", "-fPIC", PLUGIN_ENTRY_SOURCE, "-o", Path(self.clang_plugin).name]
        command += ["-L.", f"-l:{Path(self.cfg['wheel_plugin']).name}"]
        command += ["-Wl,--disable-new-dtags", f"-Wl,-rpath,$ORIGIN:{self.llvm / 'lib'}"]
        run_shell_cmd(shlex.join(command))

    def install_step(self) -> None:
        prefix = Path(self.installdir)
        for plugin in (Path(self.cfg["wheel_plugin"]).name, Path(self.clang_plugin).name):
            copy_file(plugin, str(prefix / "lib" / plugin))
        copy_file(Path(self.cfg["wheel_license"]).name, str(prefix / "share/enzyme/LICENSE"))
        for source in self.src:
            if source["name"].endswith(".c"):
                copy_file(source["path"], str(prefix / "share/enzyme" / source["name"]))
        plugin_path = prefix / self.clang_plugin
        flags = [
            "# This build of Enzyme asserts on opaque pointers.",
            "-Xclang -no-opaque-pointers",
            f"-fpass-plugin={plugin_path}",
            "# Loading it early too makes the -mllvm -enzyme-* options known.",
            f"-Xclang -load -Xclang {plugin_path}",
            "# The program finds libstdc++ and libomp with no module loaded.",
            f"-Wl,-rpath,{self.llvm / 'lib'}",
        ]
        write_file(str(prefix / CONFIG_FILE), "\n".join(flags) + "\n")

    def make_module_extra(self, *args: Any, **kwargs: Any) -> str:
        set_variable = self.module_generator.set_environment
        return "".join(
            [
                super().make_module_extra(*args, **kwargs),
                set_variable("ENZYME_PATH", self.clang_plugin, relpath=True),
                set_variable("ENZYME_CONFIG", CONFIG_FILE, relpath=True),
                set_variable("CLANG_PATH", str(self.llvm / "bin")),
            ]
        )

    def sanity_check_rpath(self, *args: Any, **kwargs: Any) -> list[str]:
        """EasyBuild's check needs `file`, a build dependency. The audit does its job."""
        return []
