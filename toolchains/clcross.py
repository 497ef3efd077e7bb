"""The clcross toolchain, which builds for aarch64 on an x86_64 host."""

from pathlib import Path
from typing import Any

from easybuild.toolchains.compiler.clang import Clang
from easybuild.tools.environment import unset_env_vars
from easybuild.tools.toolchain.toolchain import SYSTEM_TOOLCHAIN_NAME

TRIPLE = "aarch64-conda-linux-gnu"
SYSROOT_MODULE = "aarch64-sysroot"


class Clcross(Clang):
    """Clang with an aarch64 system root. It has neither OpenMP nor MPI."""

    NAME = "clcross"
    SUBTOOLCHAIN = SYSTEM_TOOLCHAIN_NAME
    COMPILER_MODULE_NAME = ["LLVM"]  # noqa: RUF012 (EasyBuild concatenates it with lists)
    CROSS_COMPILES_FOR = "aarch64"

    @property
    def sysroot(self) -> Path:
        return Path(self.get_software_root(SYSROOT_MODULE)[0], TRIPLE, "sysroot")

    def _set_compiler_vars(self) -> None:
        super()._set_compiler_vars()
        flags = [f"--target={TRIPLE}", f"--sysroot={self.sysroot}", f"--gcc-toolchain={self.sysroot.parents[1]}"]
        # Linked statically, a program needs nothing of an aarch64 node but its glibc.
        flags += ["-fuse-ld=lld", "-static-libgcc", "-static-libstdc++", "-Wno-unused-command-line-argument"]
        for compiler in ("CC", "CXX"):
            self.variables.nappend_el(compiler, " ".join(flags))

    def _add_dependency_variables(self, *args: Any, **kwargs: Any) -> None:
        """The libraries of the toolchain and of build dependencies are the host's, and must not be linked."""
        unset_env_vars(["CPATH", "LIBRARY_PATH"], verbose=False)
        names = [dependency["name"] for dependency in self.dependencies if not dependency["build_only"]]
        for root in self.get_software_root(names):
            self.variables.append_subdirs("CPPFLAGS", root, subdirs=["include"])
            self.variables.append_subdirs("LDFLAGS", root, subdirs=["lib"])
