"""The clfork toolchain: the SC22 artifact's compiler and MPI."""

from easybuild.toolchains.compiler.clang import Clang
from easybuild.toolchains.gcc import GccToolchain
from easybuild.toolchains.mpi.openmpi import OpenMPI


class Clfork(Clang, OpenMPI):
    """The LLVM fork and Open MPI, both built by GCC, and that GCC's gfortran."""

    NAME = "clfork"
    SUBTOOLCHAIN = GccToolchain.NAME
    COMPILER_MODULE_NAME = ["LLVM"]  # noqa: RUF012 (EasyBuild concatenates it with lists)
    COMPILER_F77 = COMPILER_F90 = COMPILER_FC = "gfortran"
