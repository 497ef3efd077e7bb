"""What every Enzyme module offers, however its plugin was obtained."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.enzymeguard import EnzymeGuard
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_file, write_file
from easybuild.tools.modules import get_software_root, get_software_version
from easybuild.tools.run import run_shell_cmd

FILES = Path(__file__).resolve().with_suffix(".d")
CONFIG_FILE = "share/enzyme/enzyme.cfg"
LTO_CONFIG_FILE = "share/enzyme/enzyme-lto.cfg"
CMAKE_PACKAGE = "lib/cmake/Enzyme"
# Enzyme fails on many loops that are already unrolled or vectorised. The linker vectorises after Enzyme has run.
# A later -O2 would undo -fno-vectorize.
_LEAVE_LOOPS = ("-mllvm -vectorize-loops=false", "-mllvm -vectorize-slp=false", "-fno-unroll-loops")
# Asked for remarks, even of a pass that does not exist, Clang keeps the lines that the guard's messages name.
_KEEP_LINES = "-Rpass=archstack-lines"


class EnzymePlugin(EnzymeGuard):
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
    def offers_flags(self) -> bool:
        return Path(self.installdir, CONFIG_FILE).exists()

    def build_guard(self, plugin: Path, may_fail: bool = False) -> bool:
        """Build the guard on the installed plugin for `opt`, and return whether that succeeded."""
        headers = Path(next(filter(None, map(get_software_root, ("LLVM-headers", "LLVM-devel"))), self.llvm), "include")
        linking = [f"-L{plugin.parent}", f"-l:LLVMEnzyme-{self.llvm_major}.so", "-ldl", "-Wl,--disable-new-dtags"]
        linking += ["-Wl,-rpath,$ORIGIN", *self._rpath_flags()]
        command = self.guard_command(plugin, headers, " ".join(self._pointer_flags()).split(), linking)
        return not run_shell_cmd(command, fail_on_error=not may_fail).exit_code

    def install_plugins(self, plugins: list[Path], licence: Path) -> None:
        prefix = Path(self.installdir)
        for plugin in plugins:
            copy_file(str(plugin), str(prefix / "lib" / plugin.name))
        copy_file(str(licence), str(prefix / "share/enzyme/LICENSE"))
        for source in self.src:
            if source["name"].endswith(".c"):
                copy_file(source["path"], str(prefix / "share/enzyme" / source["name"]))
        for header in ("enzyme.h", "enzyme_check.h"):
            copy_file(str(FILES / header), str(prefix / "include" / header))
        copy_file(str(FILES / "mpi.h"), str(prefix / "share/enzyme/shims/mpi.h"))

    def offer_flags(self, clang_plugin: Path, lld_plugin: Path, legacy_pass_manager: bool = False) -> None:
        """Write the two configuration files and the CMake package, which load these plugins."""
        compiling = [*self._header_flags(legacy_pass_manager), f"-I{self.installdir}/share/enzyme/shims", _KEEP_LINES]
        flags = {
            "CLANG_COMPILING": [*compiling, *self._clang_flags(clang_plugin, legacy_pass_manager)],
            "CLANG_LINKING": self._rpath_flags(),
            "LLD_COMPILING": [*compiling, "-flto", *_LEAVE_LOOPS],
            "LLD_LINKING": [*self._rpath_flags(), *self._lld_flags(lld_plugin, legacy_pass_manager)],
        }
        for file, tool in {CONFIG_FILE: "CLANG", LTO_CONFIG_FILE: "LLD"}.items():
            self._write_config(file, [*flags[f"{tool}_COMPILING"], *flags[f"{tool}_LINKING"]])
        self._write_cmake_package({name: " ".join(words) for name, words in flags.items()})

    def write_bare_config(self, file: str, plugin: Path, legacy_pass_manager: bool) -> None:
        """Write a configuration file that only loads a plugin."""
        loading = self._clang_flags(plugin, legacy_pass_manager)
        self._write_config(file, [*self._header_flags(legacy_pass_manager), *loading, *self._rpath_flags()])

    def _write_config(self, file: str, flags: list[str]) -> None:
        write_file(str(Path(self.installdir, file)), "".join(f"{flag}\n" for flag in dict.fromkeys(flags)))

    def _pointer_flags(self) -> list[str]:
        """Under LLVM 15, Enzyme asserts on opaque pointers."""
        return ["-Xclang -no-opaque-pointers"] if self.llvm_major == "15" else []

    def _header_flags(self, legacy_pass_manager: bool) -> list[str]:
        language = ["-flegacy-pass-manager"] if legacy_pass_manager else self._pointer_flags()
        return [f"-isystem {self.installdir}/include", *language]

    def _clang_flags(self, plugin: Path, legacy_pass_manager: bool) -> list[str]:
        # For the new pass manager, loading it early only makes the -mllvm -enzyme-* options known.
        loading = f"-Xclang -load -Xclang {plugin}"
        return [loading] if legacy_pass_manager else [f"-fpass-plugin={plugin}", loading]

    def _lld_flags(self, plugin: Path, legacy_pass_manager: bool) -> list[str]:
        # Enzyme gives libm's functions an attribute too many. Clang does not check for that either.
        flags = ["-flto", "-fuse-ld=lld", "-Wl,--disable-verify", f"-Wl,-mllvm=-load={plugin}"]
        # Nothing refers to the table of a custom rule, so the linker would drop it before Enzyme has read it.
        flags.append("-Wl,-mllvm=-compute-dead=false")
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
        set_variable: Callable[..., str] = self.module_generator.set_environment
        text = str(super().make_module_extra(*args, **kwargs))
        text += set_variable("ENZYME_PATH", self.clang_plugin, relpath=True)
        text += set_variable("CLANG_PATH", str(self.llvm / "bin"))
        if self.offers_flags:
            text += set_variable("ENZYME_CONFIG", CONFIG_FILE, relpath=True)
            text += set_variable("ENZYME_LTO_CONFIG", LTO_CONFIG_FILE, relpath=True)
        return text

    def sanity_checks(self) -> list[str]:
        example = f"{self.installdir}/share/enzyme/derivative.c"
        return [
            f'clang -O2 --config "$ENZYME_CONFIG" {example} -lm -o from-c && ./from-c',
            f'clang++ -O2 --config "$ENZYME_CONFIG" -x c++ {example} -o from-cxx && ./from-cxx',
            f'clang -O2 --config "$ENZYME_LTO_CONFIG" {FILES}/slopes.c {FILES}/cube.c -o linked && ./linked',
        ]

    def sanity_check_step(self) -> None:
        files = [self.clang_plugin, f"lib/LLVMEnzyme-{self.llvm_major}.so"]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=self.sanity_checks())

    def sanity_check_rpath(self, *args: Any, **kwargs: Any) -> list[str]:
        """EasyBuild's check needs `file`, a build dependency. The audit does its job."""
        return []
