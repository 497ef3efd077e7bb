"""The clompi toolchain. EasyBuild's own LLVM toolchains need Flang, which LLVM 15 does not ship."""

from easybuild.toolchains.compiler.clang import Clang
from easybuild.toolchains.mpi.openmpi import OpenMPI
from easybuild.tools.toolchain.toolchain import SYSTEM_TOOLCHAIN_NAME


class Clompi(Clang, OpenMPI):
    """Clang and Open MPI, with the gfortran that the prebuilt LLVM brings."""

    NAME = "clompi"
    SUBTOOLCHAIN = SYSTEM_TOOLCHAIN_NAME
    COMPILER_MODULE_NAME = ["LLVM"]  # noqa: RUF012 (EasyBuild concatenates it with lists)
    COMPILER_F77 = COMPILER_F90 = COMPILER_FC = "x86_64-conda-linux-gnu-gfortran"
