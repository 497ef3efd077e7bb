"""The clmpit toolchain. EasyBuild's own gmpit has GCC, which cannot load Enzyme."""

from easybuild.toolchains.compiler.clang import Clang
from easybuild.toolchains.mpi.mpitrampoline import MPItrampoline
from easybuild.tools.toolchain.toolchain import SYSTEM_TOOLCHAIN_NAME


class Clmpit(Clang, MPItrampoline):
    """Clang and MPItrampoline, for C and C++."""

    NAME = "clmpit"
    SUBTOOLCHAIN = SYSTEM_TOOLCHAIN_NAME
    COMPILER_MODULE_NAME = ["LLVM"]  # noqa: RUF012 (EasyBuild concatenates it with lists)
