"""The real libraries under the rehearsals: Open MPI and MPICH with their whole chains, OpenBLAS and NumPy."""

import re

import pytest

from archstack.stack.base import COMPILER
from tests.rehearsal import MPICH, NUMPY, OPEN_BLAS, OPEN_MPI, TARGET
from tests.support import REPO, run, succeeded

CPP = r"""#include <mpi.h>
#include <iostream>
int main() {
    int rank, total;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int own = rank + 1;
    MPI_Reduce(&own, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) std::cout << "C++ " << total << "\n";
    return MPI_Finalize();
}
"""
FORTRAN = """use mpi_f08
integer :: rank, total
call MPI_Init()
call MPI_Comm_rank(MPI_COMM_WORLD, rank)
call MPI_Reduce(rank + 1, total, 1, MPI_INTEGER, MPI_SUM, 0, MPI_COMM_WORLD)
if (rank == 0) print '(a, i0)', 'Fortran ', total
call MPI_Finalize()
end
"""
SOLVER = r"""#include <lapacke.h>
#include <stdio.h>
int main(void) {
    double matrix[] = {2, 1, 1, 3}, right[] = {4, 7};
    lapack_int pivots[2];
    int status = LAPACKE_dgesv(LAPACK_ROW_MAJOR, 2, 1, matrix, 2, pivots, right, 1);
    printf("%g %g\n", right[0], right[1]);
    return status;
}
"""
SOLVER_PROJECT = """cmake_minimum_required(VERSION 3.18)
project(solver C)
find_package(LAPACK REQUIRED)
add_executable(solver solver.c)
target_link_libraries(solver LAPACK::LAPACK)
"""


@pytest.fixture(scope="module")
def libraries(rehearsal):
    rehearsal.install_from_registries(OPEN_MPI, MPICH, NUMPY)
    return rehearsal


def three_languages(libraries, module, launcher, folder):
    """Compile a program in each language, start it with the launcher, and check what it prints."""
    (folder / "ranks.cpp").write_text(CPP)
    (folder / "ranks.f90").write_text(FORTRAN)
    commands = [f"mpicc {REPO}/easyblocks/mpitrampoline.d/ranks.c -o c", "mpicxx ranks.cpp -o cpp"]
    commands += ["mpifort ranks.f90 -o fortran", *(f"{launcher} ./{name}" for name in ("c", "cpp", "fortran"))]
    output = succeeded(libraries.run(" && ".join(commands), module, cwd=folder)).stdout
    assert output == "4 ranks, sum 10\nC++ 10\nFortran 10\n"


def test_open_mpi_stands_on_the_stacks_modules_and_has_no_copy_of_its_own(libraries):
    info = succeeded(libraries.run("ompi_info", OPEN_MPI)).stdout
    components = set(re.findall(r"MCA (\w+: \w+)", info))
    assert {"hwloc: external", "event: external", "pmix: ext3x", "pml: ucx", "mtl: ofi"} <= components
    linked = succeeded(libraries.run("ldd $EBROOTOPENMPI/lib/{,openmpi/}*.so", OPEN_MPI)).stdout
    for name in ("hwloc", "libevent", "PMIx", "UCX", "libfabric", "libxml2", "libpciaccess", "numactl", "rdma-core"):
        assert f"/software/{name}/" in linked
    of_the_host = set(re.findall(r"(\w+)\.so\S* => /(?:usr/)?lib", linked))
    assert of_the_host <= {"libc", "libdl", "libm", "libpthread", "librt", "libutil", "libresolv"}


@pytest.mark.parametrize(
    ("module", "launcher"),
    [
        (OPEN_MPI, "mpirun -n 4"),
        # Unless it is told to, Open MPI uses UCX only for a fast network.
        (OPEN_MPI, "mpirun -n 4 --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=self,sm"),
        (MPICH, "mpirun -n 4"),
    ],
    ids=["openmpi", "openmpi-ucx", "mpich"],
)
def test_c_cpp_and_fortran_run_under_mpirun(libraries, tmp_path, module, launcher):
    three_languages(libraries, module, launcher, tmp_path)


def test_c_cpp_and_fortran_run_under_srun_on_two_nodes(libraries, cluster, tmp_path):
    # The other tests keep Open MPI to one host. See docs/reference/limits.md for the fence.
    launcher = "env -u OMPI_MCA_btl SLURM_PMIX_FENCE=ring srun --mpi=pmix --nodes=2 --ntasks=4"
    three_languages(libraries, OPEN_MPI, launcher, tmp_path)


def test_open_mpi_runs_on_glibc_2_28(libraries, tmp_path):
    glibc = libraries.stack.tree("x86_64/common").software / COMPILER / "12.3.0/sysroot/lib64"
    old = f"{glibc}/ld-linux-x86-64.so.2 --inhibit-cache --library-path {glibc}"
    three_languages(libraries, OPEN_MPI, f"{old} $EBROOTOPENMPI/bin/mpirun -n 4 {old}", tmp_path)


def test_a_cmake_project_in_c_alone_finds_and_uses_openblas_with_its_lapack(libraries, tmp_path):
    (tmp_path / "solver.c").write_text(SOLVER)
    (tmp_path / "CMakeLists.txt").write_text(SOLVER_PROJECT)
    libraries.stack.build("CMake/3.26.3-GCCcore-12.3.0")
    succeeded(libraries.run("cmake . && make", OPEN_BLAS, "CMake/3.26.3-GCCcore-12.3.0", cwd=tmp_path))
    assert succeeded(run([tmp_path / "solver"])).stdout == "1 2\n"
    assert f"/software/{OPEN_BLAS}/" in run(["ldd", tmp_path / "solver"]).stdout
    assert list(libraries.prefix(OPEN_BLAS).glob(f"lib/libopenblas_{TARGET}*.so"))


def test_numpy_computes_on_that_openblas(libraries):
    code = (
        "import numpy; print(numpy.linalg.eigvalsh([[2, 1], [1, 2]]).round(9)); print(open('/proc/self/maps').read())"
    )
    output = succeeded(libraries.run(f'python -c "{code}"', NUMPY)).stdout
    assert output.startswith("[1. 3.]\n")
    assert f"/software/{OPEN_BLAS}/" in output
