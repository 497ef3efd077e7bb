"""Build Enzyme's plugins from source."""

import shlex
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.cmakeproject import CMakeProject, Definition
from easybuild.easyblocks.generic.enzymeplugin import PLUGIN_ENTRY_SOURCE, EnzymePlugin
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.framework.easyconfig import CUSTOM
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.run import run_shell_cmd


class EB_Enzyme(EnzymePlugin, CMakeProject):
    """Only the plugins for opt, Clang and LLD are built. The other targets serve other front ends."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {"legacy_pass_manager": [False, "This Enzyme runs in Clang's legacy pass manager", CUSTOM]}
        return CMakeProject.extra_options({**options, **(extra_vars or {})})

    @property
    def _entry_source(self) -> Path | None:
        """A recipe lists this file where Clang's headers are not to be had."""
        return next((Path(source["path"]) for source in self.src if source["name"] == PLUGIN_ENTRY_SOURCE), None)

    @property
    def _targets(self) -> list[str]:
        hosts = ("LLVM", "Clang") if self._entry_source else ("LLVM", "Clang", "LLD")
        return [f"{host}Enzyme-{self.llvm_major}" for host in hosts]

    def source_needs(self) -> SourceNeeds:
        return SourceNeeds(files={"LICENSE": []}, cmake_folder="enzyme", cmake_targets=self._targets)

    def definitions(self) -> dict[str, Definition]:
        packages = self.root_of("LLVM-devel", "LLVM", "Clang") / "lib/cmake"
        definitions: dict[str, Definition] = {
            "LLVM_DIR": packages / "llvm",
            "ENZYME_CLANG": self._entry_source is None,
            "ENZYME_BC_LOADER": False,
            # The plugins are copied from the build directory.
            "CMAKE_BUILD_WITH_INSTALL_RPATH": True,
        }
        if self._entry_source is None:
            definitions["Clang_DIR"] = packages / "clang"
        if self.toolchain.is_system_toolchain():
            # There may be no other compiler, and nothing wraps this one to set an RPATH.
            definitions |= {"CMAKE_C_COMPILER": "clang", "CMAKE_CXX_COMPILER": "clang++"}
            rpath = f"-Wl,--disable-new-dtags -Wl,-rpath,{self.llvm / 'lib'}"
            definitions |= {f"CMAKE_{kind}_LINKER_FLAGS": rpath for kind in ("EXE", "MODULE", "SHARED")}
        return definitions

    def configure_step(self, *args: Any, **kwargs: Any) -> None:
        self.cfg["srcdir"] = "enzyme"
        super().configure_step(*args, **kwargs)
        if self._entry_source or self.dry_run:
            return
        known = run_shell_cmd("ninja -t targets all", hidden=True).output
        if f"\n{self._targets[1]}: " not in f"\n{known}":
            raise EasyBuildError(
                f"Enzyme's configuration skipped {self._targets[1]}, the Clang plugin. It needs Clang's headers, "
                f"libclangBasic.a and ClangConfig.cmake in {self.llvm}, and ENZYME_CLANG on."
            )

    def build_step(self, *args: Any, **kwargs: Any) -> None:
        self.cfg.update("buildopts", shlex.join(self._targets[:1] if self._entry_source else self._targets))
        super().build_step(*args, **kwargs)
        if self._entry_source:
            self.link_clang_plugin(self._entry_source, Path("Enzyme", f"{self._targets[0]}.so"))

    def install_step(self) -> None:
        plugins = [Path("Enzyme", f"{target}.so") for target in self._targets]
        self.install_plugins(plugins, Path(self.start_dir, "LICENSE"), self.cfg["legacy_pass_manager"])
