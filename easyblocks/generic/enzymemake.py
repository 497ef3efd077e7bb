"""Build programs with Enzyme through the Makefile interface of the SC22 artifact, which our own benchmarks share."""

import os
import shlex
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig import MANDATORY
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_file
from easybuild.tools.modules import get_software_root
from easybuild.tools.run import run_shell_cmd


class EnzymeMake(EasyBlock):
    """Such a Makefile has no install target, and its default target may build only one program."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {"executables": [None, "The make targets to build and install", MANDATORY]}
        return EasyBlock.extra_options({**options, **(extra_vars or {})})

    def configure_step(self) -> None:
        """Everything is set on make's command line."""

    def make_variables(self) -> dict[str, str]:
        llvm = Path(get_software_root("LLVM"))
        plugin = "$ENZYME_PATH" if self.dry_run else os.environ.get("ENZYME_PATH")
        if not plugin:
            raise EasyBuildError("ENZYME_PATH is not set. Add Enzyme to the easyconfig's builddependencies.")
        openmp_header = next(llvm.glob("lib/clang/*/include/omp.h"), llvm / "include/omp.h")
        # A CXXFLAGS on the command line would displace the plugin's flags, so the target's ride in CXX.
        # CXX has no directory, so that the wrappers for RPATH and -march=native are the ones found.
        compiler = [os.environ["CXX"], self.toolchain.options.option("optarch"), os.environ.get("LDFLAGS", "")]
        variables = {
            "CXX": " ".join(compiler),
            "CLANG_PATH": str(llvm / "bin"),
            "ENZYME_PATH": plugin,
            "OPENMP_PATH": str(openmp_header.parent),
            "OPENMP_LIB": str(llvm / "lib/libomp.so"),
            # The artifact's recipes start with `time`, which dash lacks.
            "SHELL": "/bin/bash",
        }
        if mpi := get_software_root("OpenMPI"):
            variables.update(MPI_PATH=f"{mpi}/include", MPI_LIB=f"{mpi}/lib/libmpi.so")
        return variables

    def build_step(self) -> None:
        assignments = [f"{name}={value}" for name, value in self.make_variables().items()]
        command = shlex.join(["make", f"-j{self.cfg.parallel}", *assignments, *self.cfg["executables"]])
        run_shell_cmd(f"{self.cfg['prebuildopts']} {command} {self.cfg['buildopts']}")

    def install_step(self) -> None:
        for executable in self.cfg["executables"]:
            copy_file(executable, str(Path(self.installdir, "bin", executable)))

    def sanity_check_step(self) -> None:
        files = [f"bin/{executable}" for executable in self.cfg["executables"]]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []})
