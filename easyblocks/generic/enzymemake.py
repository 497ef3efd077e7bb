"""Build programs with Enzyme through the Makefile interface of the SC22 artifact, which our own benchmarks share."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig import CUSTOM, MANDATORY
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_file
from easybuild.tools.modules import get_software_root
from easybuild.tools.run import run_shell_cmd


class EnzymeMake(EasyBlock):
    """Such a Makefile has no install target, and its default target may build only one program."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "executables": [None, "The make targets to build and install; FOLDER/TARGET is made in FOLDER", MANDATORY],
            "installed_names": [{}, "The name in bin/ of each executable that does not keep its own", CUSTOM],
            "compiler_variable": ["CXX", "The make variable that names the compiler: CXX or CC", CUSTOM],
            "compiler_arguments": ["", "What the Makefile itself puts after the compiler in that variable", CUSTOM],
            "unwanted_llvm_options": [
                [],
                "Options to take out of the Makefile, where it passes them by -mllvm",
                CUSTOM,
            ],
            "uses_enzyme": [True, "False for a Makefile of the same kind that loads no plugin", CUSTOM],
        }
        return EasyBlock.extra_options({**options, **(extra_vars or {})})

    def configure_step(self) -> None:
        """Variables are set on make's command line. Which debugging options a Makefile has varies by commit."""
        makefiles = {Path(executable).with_name("Makefile") for executable in self.cfg["executables"]}
        for option in () if self.dry_run else self.cfg["unwanted_llvm_options"]:
            for makefile in makefiles:
                _remove_llvm_option(makefile, option)

    @property
    def target_flags(self) -> str:
        return str(self.toolchain.options.option("optarch"))

    @property
    def installed_names(self) -> dict[str, str]:
        renamed = self.cfg["installed_names"]
        return {executable: renamed.get(executable, Path(executable).name) for executable in self.cfg["executables"]}

    def make_variables(self) -> dict[str, str]:
        llvm = Path(get_software_root("LLVM"))
        plugin = "$ENZYME_PATH" if self.dry_run else os.environ.get("ENZYME_PATH")
        if self.cfg["uses_enzyme"] and not plugin:
            raise EasyBuildError("ENZYME_PATH is not set. Add Enzyme to the easyconfig's builddependencies.")
        openmp_header = next(llvm.glob("lib/clang/*/include/omp.h"), llvm / "include/omp.h")
        # A CXXFLAGS on the command line would displace the plugin's flags, so the target's ride in CXX.
        # CXX has no directory, so that the wrappers for RPATH and -march=native are the ones found.
        name = self.cfg["compiler_variable"]
        compiler = [os.environ[name], self.cfg["compiler_arguments"], self.target_flags, os.environ.get("LDFLAGS")]
        variables = {
            name: " ".join(filter(None, compiler)),
            "CLANG_PATH": str(llvm / "bin"),
            "ENZYME_PATH": plugin or "",
            "OPENMP_PATH": str(openmp_header.parent),
            "OPENMP_LIB": str(llvm / "lib/libomp.so"),
            # The artifact's recipes start with `time`, which dash lacks.
            "SHELL": "/bin/bash",
        }
        if mpi := get_software_root("MPItrampoline"):
            # GCC built it against the host's glibc, which may be newer than the one that this Clang links with.
            library = f"{mpi}/lib/libmpitrampoline.so -Wl,--allow-shlib-undefined"
            variables.update(MPI_PATH=f"{mpi}/include", MPI_LIB=library)
        elif mpi := get_software_root("OpenMPI"):
            variables.update(MPI_PATH=f"{mpi}/include", MPI_LIB=f"{mpi}/lib/libmpi.so")
        return variables

    def build_step(self) -> None:
        assignments = [f"{name}={value}" for name, value in self.make_variables().items()]
        executables = [Path(executable) for executable in self.cfg["executables"]]
        for folder in dict.fromkeys(executable.parent for executable in executables):
            targets = [executable.name for executable in executables if executable.parent == folder]
            # A program that was committed with the source would count as made.
            command = ["make", "--always-make", f"-j{self.cfg.parallel}", "-C", str(folder), *assignments, *targets]
            run_shell_cmd(f"{self.cfg['prebuildopts']} {shlex.join(command)} {self.cfg['buildopts']}")

    def install_step(self) -> None:
        for executable, name in self.installed_names.items():
            copy_file(executable, str(Path(self.installdir, "bin", name)))

    def sanity_check_step(self) -> None:
        files = [f"bin/{name}" for name in self.installed_names.values()]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []})


def _remove_llvm_option(makefile: Path, option: str) -> None:
    whole_option = rf"(?<!\S){re.escape(option)}(=\S*)?(?!\S)"
    text = re.sub(rf"-mllvm\s+{whole_option}", "", makefile.read_text())
    if re.search(whole_option, re.sub(r"#.*", "", text)):
        raise EasyBuildError(f"{makefile.absolute()} passes {option} in another way than by -mllvm. Add a source edit.")
    makefile.write_text(text)
