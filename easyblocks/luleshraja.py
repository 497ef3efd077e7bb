"""Build the artifact's RAJA version of LULESH."""

import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.cmakeproject import CMakeProject, Definition
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.framework.easyconfig import CUSTOM, MANDATORY
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_file


class EB_LuleshRaja(CMakeProject):
    """The plugin's flags are the default of CMAKE_CXX_FLAGS, so the target's ride with the compiler."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "executables": [None, "The CMake targets to build and install", MANDATORY],
            "compiler_arguments": ["", "More flags for every call of the compiler", CUSTOM],
        }
        return CMakeProject.extra_options({**options, **(extra_vars or {})})

    @property
    def _plugin(self) -> str:
        return "$ENZYME_PATH" if self.dry_run else os.environ["ENZYME_PATH"]

    @property
    def _target_flags(self) -> list[str]:
        return shlex.split(self.toolchain.options.option("optarch"))

    def source_needs(self) -> SourceNeeds:
        # Some commits set these to their authors' folders, which hides what the command line says.
        fixed_inputs = r'^set\s*\(\s*(LLVM_BUILD|ENZYME|MPI_INCLUDE)\s+"[^"]*"\s*\)'
        return SourceNeeds(
            optional_edits={"CMakeLists.txt": [(fixed_inputs, "")]},
            files={"blt/SetupBLT.cmake": [], "tpl/RAJA/CMakeLists.txt": []},
            cmake_targets=self.cfg["executables"],
        )

    def definitions(self) -> dict[str, Definition]:
        self.root_of("Enzyme")
        flags = [*self._target_flags, *shlex.split(self.cfg["compiler_arguments"])]
        compilers: dict[str, Definition] = {
            # Found through PATH, so that they are the wrappers for RPATH and -march=native.
            # Without a type, upstream's `CACHE PATH` would make a path of each flag.
            f"CMAKE_{language}_COMPILER:STRING": [shutil.which(name) or name, *flags]
            for language, name in (("C", "clang"), ("CXX", "clang++"))
        }
        return {
            **compilers,
            "CMAKE_BUILD_TYPE": "",  # as in the artifact
            "CMAKE_EXPORT_COMPILE_COMMANDS": True,
            "CMAKE_SKIP_RPATH": True,
            "ENABLE_OPENMP": True,
            "ENZYME": self._plugin,
            "LLVM_BUILD": self.root_of("LLVM"),
            "MPI_INCLUDE": self.root_of("OpenMPI") / "include",
        }

    def configure_step(self, *args: Any, **kwargs: Any) -> None:
        super().configure_step(*args, **kwargs)
        if not self.dry_run:
            self._check_compile_lines()

    def _check_compile_lines(self) -> None:
        """Without the plugin or the target's flags, most of the programs would build and run all the same."""
        entries = json.loads(Path("compile_commands.json").read_text())
        for executable in self.cfg["executables"]:
            lines = [shlex.split(entry["command"]) for entry in entries if f"/{executable}.dir/" in entry["command"]]
            if not lines:
                raise EasyBuildError(f"Upstream has no target {executable}. Correct `executables` in {self.cfg.path}.")
            if lost := [
                flag for flag in (self._plugin, *self._target_flags) if any(flag not in each for each in lines)
            ]:
                raise EasyBuildError(f"{executable} would be compiled without {' '.join(lost)}. See CMAKE_CXX_FLAGS.")

    def build_step(self, *args: Any, **kwargs: Any) -> None:
        """Not `all`: one target that no experiment uses has a misspelt option."""
        self.cfg.update("buildopts", shlex.join(self.cfg["executables"]))
        super().build_step(*args, **kwargs)

    def install_step(self) -> None:
        for executable in self.cfg["executables"]:
            copy_file(f"bin/{executable}", str(Path(self.installdir, "bin", executable)))

    def sanity_check_step(self) -> None:
        files = [f"bin/{executable}" for executable in self.cfg["executables"]]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []})
