"""Build Enzyme's plugins from source."""

import shlex
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.cmakeproject import CMakeProject, Definition
from easybuild.easyblocks.generic.enzymeplugin import EnzymePlugin
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.framework.easyconfig import CUSTOM
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import remove_file, write_file
from easybuild.tools.run import run_shell_cmd

PLUGIN_ENTRY_SOURCE = "clang_plugin.cpp"
# Loads upstream's plugin with no guard. It is for programs that verify their own gradients.
UPSTREAM_CONFIG_FILE = "share/enzyme/upstream.cfg"
REASON_FILE = "share/enzyme/no-flags.txt"
REASON = (
    "This Enzyme offers neither $ENZYME_CONFIG, $ENZYME_LTO_CONFIG nor a CMake package, because {cause}. "
    "$ENZYME_PATH is upstream's plugin, so check each gradient that it gives. The prebuilt Enzyme module has all three."
)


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
            self._link_clang_plugin(self._entry_source, Path("Enzyme", f"{self._targets[0]}.so"))

    def _link_clang_plugin(self, entry_source: Path, opt_plugin: Path) -> None:
        """A few lines of C++ on top of the plugin for `opt` make the one for Clang, without Clang's headers."""
        output = opt_plugin.with_name(Path(self.clang_plugin).name)
        command = ["clang++", "-O2", "-shared", "-fPIC", str(entry_source), "-o", str(output)]
        command += [f"-L{opt_plugin.parent}", f"-l:{opt_plugin.name}"]
        command += ["-Wl,--disable-new-dtags", f"-Wl,-rpath,$ORIGIN:{self.llvm / 'lib'}"]
        run_shell_cmd(shlex.join(command))

    def install_step(self) -> None:
        plugins = [Path("Enzyme", f"{target}.so") for target in self._targets]
        self.install_plugins(plugins, Path(self.start_dir, "LICENSE"))
        if not self.dry_run:
            self._offer_flags_if_right()

    def _offer_flags_if_right(self) -> None:
        """Offer the guard, or else upstream's own plugins, if no probe is wrong. Nothing here fails the build."""
        prefix, is_legacy = Path(self.installdir), self.cfg["legacy_pass_manager"]
        upstream = prefix / self.clang_plugin
        self.write_bare_config(UPSTREAM_CONFIG_FILE, upstream, is_legacy)
        guard = prefix / f"lib/GuardedEnzyme-{self.llvm_major}.so"
        # The guard is written for the new pass manager.
        if not is_legacy and self.build_guard(guard, may_fail=True):
            trial = f"{self.builddir}/guard.cfg"
            self.write_bare_config(trial, guard, is_legacy)
            if not self.probe(Path(trial)):
                self.offer_flags(guard, guard)
                return
        remove_file(guard)
        failures = self.probe(prefix / UPSTREAM_CONFIG_FILE)
        if failures:
            listed = "; ".join(f"{name} ({outcome})" for name, outcome in failures.items())
            cause = f"archstack's guard does not fit it, and without that it is not right on: {listed}"
            write_file(str(prefix / REASON_FILE), REASON.format(cause=cause))
            return
        # Our entry point for Clang needs nothing of Clang's, so it serves the linker too.
        for_lld = upstream if self._entry_source else prefix / f"lib/{self._targets[2]}.so"
        self.offer_flags(upstream, for_lld, is_legacy)

    def make_module_extra(self, *args: Any, **kwargs: Any) -> str:
        text = str(super().make_module_extra(*args, **kwargs))
        reason = Path(self.installdir, REASON_FILE)
        if reason.exists():
            text += f"{self.module_generator.msg_on_load(reason.read_text())}\n"
        return text

    def sanity_checks(self) -> list[str]:
        if self.offers_flags:
            return list(super().sanity_checks())
        config, example = f"{self.installdir}/{UPSTREAM_CONFIG_FILE}", f"{self.installdir}/share/enzyme/derivative.c"
        return [f"clang -O2 --config {config} {example} -lm -o from-c && ./from-c"]
