"""What every Enzyme module offers, however its plugin was obtained."""

import shlex
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_file, write_file
from easybuild.tools.modules import get_software_root, get_software_version
from easybuild.tools.run import run_shell_cmd

CONFIG_FILE = "share/enzyme/enzyme.cfg"
PLUGIN_ENTRY_SOURCE = "clang_plugin.cpp"


class EnzymePlugin(EasyBlock):
    """The plugin, a Clang configuration file that loads it, an example, and the variables that name them."""

    @property
    def _compiler_module(self) -> str:
        """EasyBuild's own recipes of LLVM 16 are named Clang."""
        if name := next(filter(get_software_root, ("LLVM", "Clang")), None):
            return str(name)
        raise EasyBuildError("Enzyme needs LLVM or Clang. Add it to the easyconfig's dependencies.")

    @property
    def llvm(self) -> Path:
        return Path(get_software_root(self._compiler_module))

    @property
    def llvm_major(self) -> str:
        declared = {dependency["name"]: dependency["version"] for dependency in self.cfg.dependencies()}
        return str(declared.get(self._compiler_module) or get_software_version(self._compiler_module)).split(".")[0]

    @property
    def clang_plugin(self) -> str:
        return f"lib/ClangEnzyme-{self.llvm_major}.so"

    def link_clang_plugin(self, entry_source: Path, opt_plugin: Path) -> None:
        """A few lines of C++ on top of the plugin for `opt` make the one for Clang, without Clang's headers."""
        output = opt_plugin.with_name(Path(self.clang_plugin).name)
        command = ["clang++", "-O2", "-shared", "-fPIC", str(entry_source), "-o", str(output)]
        command += [f"-L{opt_plugin.parent}", f"-l:{opt_plugin.name}"]
        command += ["-Wl,--disable-new-dtags", f"-Wl,-rpath,$ORIGIN:{self.llvm / 'lib'}"]
        run_shell_cmd(shlex.join(command))

    def install_plugins(self, plugins: list[Path], licence: Path, legacy_pass_manager: bool = False) -> None:
        prefix = Path(self.installdir)
        for plugin in plugins:
            copy_file(str(plugin), str(prefix / "lib" / plugin.name))
        copy_file(str(licence), str(prefix / "share/enzyme/LICENSE"))
        for source in self.src:
            if source["name"].endswith(".c"):
                copy_file(source["path"], str(prefix / "share/enzyme" / source["name"]))
        write_file(str(prefix / CONFIG_FILE), "\n".join(self._clang_flags(legacy_pass_manager)) + "\n")

    def _clang_flags(self, legacy_pass_manager: bool) -> list[str]:
        plugin = Path(self.installdir, self.clang_plugin)
        if legacy_pass_manager:
            flags = ["-flegacy-pass-manager"]
        else:
            flags = [f"-fpass-plugin={plugin}", "# Loading it early too makes the -mllvm -enzyme-* options known."]
            if self.llvm_major == "15":
                flags[:0] = ["# Under LLVM 15, Enzyme asserts on opaque pointers.", "-Xclang -no-opaque-pointers"]
        libraries = [self.llvm / "lib", *(Path(gcc, "lib64") for gcc in [get_software_root("GCCcore")] if gcc)]
        return [
            *flags,
            f"-Xclang -load -Xclang {plugin}",
            "# The program finds libstdc++ and libomp with no module loaded.",
            *(f"-Wl,-rpath,{folder}" for folder in libraries),
        ]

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

    def sanity_check_step(self) -> None:
        files = [self.clang_plugin, f"lib/LLVMEnzyme-{self.llvm_major}.so", CONFIG_FILE]
        example = f"{self.installdir}/share/enzyme/derivative.c"
        commands = [
            f'clang -O2 --config "$ENZYME_CONFIG" {example} -lm -o from-c && ./from-c',
            f'clang++ -O2 --config "$ENZYME_CONFIG" -x c++ {example} -o from-cxx && ./from-cxx',
        ]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=commands)

    def sanity_check_rpath(self, *args: Any, **kwargs: Any) -> list[str]:
        """EasyBuild's check needs `file`, a build dependency. The audit does its job."""
        return []
