"""What every Enzyme module offers, however its plugin was obtained."""

import shlex
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_file, write_file
from easybuild.tools.modules import get_software_root, get_software_version
from easybuild.tools.run import run_shell_cmd

FILES = Path(__file__).resolve().with_suffix(".d")
CONFIG_FILE = "share/enzyme/enzyme.cfg"
LTO_CONFIG_FILE = "share/enzyme/enzyme-lto.cfg"
CMAKE_PACKAGE = "lib/cmake/Enzyme"
PLUGIN_ENTRY_SOURCE = "clang_plugin.cpp"
# Enzyme fails on many loops that are already unrolled or vectorised. The linker vectorises after Enzyme has run.
# A later -O2 would undo -fno-vectorize.
_LEAVE_LOOPS = ("-mllvm -vectorize-loops=false", "-mllvm -vectorize-slp=false", "-fno-unroll-loops")


class EnzymePlugin(EasyBlock):
    """The plugins, the configuration files and the CMake package that load them, a header, and an example."""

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

    @property
    def lld_plugin(self) -> str:
        """Our entry point for Clang needs nothing of Clang's, so it serves the linker too, unless that has its own."""
        own = f"lib/LLDEnzyme-{self.llvm_major}.so"
        return own if Path(self.installdir, own).exists() else self.clang_plugin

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
        copy_file(str(FILES / "enzyme.h"), str(prefix / "include/enzyme.h"))
        copy_file(str(FILES / "mpi.h"), str(prefix / "share/enzyme/shims/mpi.h"))
        run_shell_cmd(shlex.join(["opt", str(FILES / "openmp.ll"), "-o", str(prefix / "share/enzyme/shims/openmp.bc")]))
        flags = {
            "CLANG_COMPILING": [*self._compiling_flags(legacy_pass_manager), *self._clang_flags(legacy_pass_manager)],
            "CLANG_LINKING": self._rpath_flags(),
            "LLD_COMPILING": [*self._compiling_flags(legacy_pass_manager), "-flto", *_LEAVE_LOOPS],
            "LLD_LINKING": [*self._rpath_flags(), *self._lld_flags(legacy_pass_manager)],
        }
        for file, tool in {CONFIG_FILE: "CLANG", LTO_CONFIG_FILE: "LLD"}.items():
            lines = dict.fromkeys([*flags[f"{tool}_COMPILING"], *flags[f"{tool}_LINKING"]])
            write_file(str(prefix / file), "".join(f"{line}\n" for line in lines))
        self._write_cmake_package({name: " ".join(words) for name, words in flags.items()})

    def _compiling_flags(self, legacy_pass_manager: bool) -> list[str]:
        shims = Path(self.installdir, "share/enzyme/shims")
        flags = [f"-isystem {self.installdir}/include", f"-I{shims}"]
        # The shims are for no target in particular, which Clang would warn of.
        flags += [f"-Xclang -mlink-builtin-bitcode -Xclang {shims / 'openmp.bc'}", "-Wno-linker-warnings"]
        if legacy_pass_manager:
            return [*flags, "-flegacy-pass-manager"]
        # Under LLVM 15, Enzyme asserts on opaque pointers.
        return [*flags, "-Xclang -no-opaque-pointers"] if self.llvm_major == "15" else flags

    def _clang_flags(self, legacy_pass_manager: bool) -> list[str]:
        plugin = Path(self.installdir, self.clang_plugin)
        # For the new pass manager, loading it early only makes the -mllvm -enzyme-* options known.
        loading = f"-Xclang -load -Xclang {plugin}"
        return [loading] if legacy_pass_manager else [f"-fpass-plugin={plugin}", loading]

    def _lld_flags(self, legacy_pass_manager: bool) -> list[str]:
        plugin = Path(self.installdir, self.lld_plugin)
        # Enzyme gives libm's functions an attribute too many. Clang does not check for that either.
        flags = ["-flto", "-fuse-ld=lld", "-Wl,--disable-verify", f"-Wl,-mllvm=-load={plugin}"]
        if legacy_pass_manager:
            return [*flags, "-Wl,--lto-legacy-pass-manager"]
        flags.append(f"-Wl,--load-pass-plugin={plugin}")
        return [*flags, "-Wl,--plugin-opt=no-opaque-pointers"] if self.llvm_major == "15" else flags

    def _rpath_flags(self) -> list[str]:
        """Return the flags with which a program finds libstdc++ and libomp when no module is loaded."""
        libraries = [self.llvm / "lib", *(Path(gcc, "lib64") for gcc in [get_software_root("GCCcore")] if gcc)]
        return [f"-Wl,-rpath,{folder}" for folder in libraries]

    def _write_cmake_package(self, flags: dict[str, str]) -> None:
        clang = run_shell_cmd("clang -dumpversion", hidden=True).output.partition(".")[0]
        values = {**flags, "LLVM": self.llvm, "MAJOR": self.llvm_major, "CLANG": clang, "PREFIX": self.installdir}
        text = (FILES / "EnzymeConfig.cmake").read_text()
        for name, value in values.items():
            text = text.replace(f"@{name}@", str(value))
        write_file(str(Path(self.installdir, CMAKE_PACKAGE, "EnzymeConfig.cmake")), text)

    def make_module_extra(self, *args: Any, **kwargs: Any) -> str:
        set_variable = self.module_generator.set_environment
        return "".join(
            [
                super().make_module_extra(*args, **kwargs),
                set_variable("ENZYME_PATH", self.clang_plugin, relpath=True),
                set_variable("ENZYME_CONFIG", CONFIG_FILE, relpath=True),
                set_variable("ENZYME_LTO_CONFIG", LTO_CONFIG_FILE, relpath=True),
                set_variable("CLANG_PATH", str(self.llvm / "bin")),
            ]
        )

    def sanity_check_step(self) -> None:
        files = [self.clang_plugin, f"lib/LLVMEnzyme-{self.llvm_major}.so", CONFIG_FILE, LTO_CONFIG_FILE]
        example = f"{self.installdir}/share/enzyme/derivative.c"
        commands = [
            f'clang -O2 --config "$ENZYME_CONFIG" {example} -lm -o from-c && ./from-c',
            f'clang++ -O2 --config "$ENZYME_CONFIG" -x c++ {example} -o from-cxx && ./from-cxx',
            f'clang -O2 --config "$ENZYME_LTO_CONFIG" {FILES}/slopes.c {FILES}/cube.c -o linked && ./linked',
        ]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=commands)

    def sanity_check_rpath(self, *args: Any, **kwargs: Any) -> list[str]:
        """EasyBuild's check needs `file`, a build dependency. The audit does its job."""
        return []
