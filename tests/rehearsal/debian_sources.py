"""Recipes that are built from Debian 12's source packages. Too slow for CI: see docs/packages/evidence.md.

TEST_DEBIAN_SOURCES names the folder of the .orig.tar files, and TEST_DEBIAN_FOLDER one that keeps the stack.
"""

import hashlib
import os
import re
import shutil
from pathlib import Path

import pytest

from archstack.model import resources
from archstack.stack.base import COMPILER
from archstack.stack.records import Record
from archstack.stack.selection import inspect_host
from tests.rehearsal import Rehearsal
from tests.support import REPO, InstalledStack, succeeded

LLVM = "LLVM/15.0.0-GCCcore-12.3.0-sc22"
OPEN_MPI = "OpenMPI/4.1.5-GCC-12.3.0"
FFTW_MPI = "FFTW.MPI/3.3.10-gompi-2023a"
UCX_ARCHIVES = ("ucx-1.14.1.tar.gz", "ucx_1.13.1.orig.tar.xz")
# Debian takes these out of the archive, and with them the configure script.
UCX_PREPARATION = "mkdir debian && touch debian/{rules.in,control.in,changelog.in,compat,copyright,ucx.prerm}"
UCX_PREPARATION += " && ./autogen.sh &&"
# Each rank holds some rows of one plane wave, whose transform is zero except for one mode.
PLANE_WAVE = r"""#include <complex.h>
#include <fftw3-mpi.h>
#include <math.h>
int main(void) {
    int rank;
    ptrdiff_t rows, first;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fftw_mpi_init();
    fftw_complex *data = fftw_alloc_complex(fftw_mpi_local_size_2d(16, 16, MPI_COMM_WORLD, &rows, &first));
    fftw_plan plan = fftw_mpi_plan_dft_2d(16, 16, data, data, MPI_COMM_WORLD, FFTW_FORWARD, FFTW_ESTIMATE);
    for (int i = 0; i < rows * 16; i++)
        data[i] = cexp(2 * M_PI * I * (13 * (first + i / 16) + 3 * (i % 16)) / 16);
    fftw_execute(plan);
    for (int i = 0; i < rows * 16; i++)
        if (cabs(data[i]) > 1e-9)
            printf("mode %td, %d on rank %d: %.0f\n", first + i / 16, i % 16, rank, cabs(data[i]));
    return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Path(os.environ.get("TEST_DEBIAN_FOLDER") or tmp_path_factory.mktemp("debian"))


def rehearsal_on(folder, upstream_name, debian_name, description, **parameters):
    rehearsal = Rehearsal(InstalledStack(folder / "root"), folder)
    archive = Path(shutil.copy(Path(os.environ["TEST_DEBIAN_SOURCES"], debian_name), folder / "archives"))
    rehearsal.substitute(upstream_name, archive, description, **parameters)
    return rehearsal, archive


def assert_record_names(rehearsal, module, archive):
    record = Record.load(rehearsal.stack.tree(rehearsal.jobs[module]["tree"]), module)
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert (record.sources[0].name, record.sources[0].sha256) == (archive.name, digest)
    assert record.evidence == "rehearsed"
    rehearsal.stack.keep_evidence()


@pytest.mark.parametrize(
    ("recipe", "archive"),
    [
        ("LLVM-15.0.0-GCCcore-12.3.0-sc22.eb", "llvm-toolchain-15_15.0.6.orig.tar.xz"),
        ("LLVM-15.0.0-GCCcore-12.3.0-sc22-gpu.eb", "llvm-toolchain-15_15.0.6.orig.tar.xz"),
        ("OpenMPI-4.1.5-GCC-12.3.0.eb", "openmpi_4.1.4.orig.tar.xz"),
    ],
)
def test_the_recipe_fits_debians_source(stack, recipe, archive):
    path = Path(os.environ["TEST_DEBIAN_SOURCES"], archive)
    assert "(sources: 1, " in succeeded(stack.archstack("sources check", recipe, "--archive", path)).stderr


def test_llvm(folder):
    # On two cores, GCC at -O2 would take most of a day.
    quicker = "-DCMAKE_CXX_FLAGS_RELEASE='-O0 -DNDEBUG'"
    rehearsal, archive = rehearsal_on(
        folder / "llvm",
        "llvm-project-354c7f8.tar.gz",
        "llvm-toolchain-15_15.0.6.orig.tar.xz",
        "Debian's LLVM 15.0.6 source, compiled at -O0",
        configopts=quicker,
        required_flags=[],  # they are the fork's
    )
    rehearsal.install(["LLVM-15.0.0-GCCcore-12.3.0-sc22.eb"], "generic")

    (folder / "team.c").write_text(
        "#include <stdio.h>\nint main(void) {\nint size = 0;\n#pragma omp parallel reduction(+ : size)\nsize++;\n"
        'printf("%d\\n", size);\n}\n'
    )
    command = "clang -O2 -fopenmp team.c -o team && OMP_NUM_THREADS=5 ./team && ldd team"
    output = succeeded(rehearsal.stack.run(command, modules=[LLVM], cwd=folder)).stdout
    assert output.startswith("5\n")
    assert f"/software/{LLVM}/lib/libomp.so" in output
    assert_record_names(rehearsal, LLVM, archive)


@pytest.fixture(scope="module")
def open_mpi(folder):
    """For this host, in the folder itself: one that measurements/real_software.py has filled has FFTW already."""
    description = "Debian's Open MPI 4.1.4 source, with its own hwloc, libevent and PMIx, on Debian's UCX 1.13.1 source"
    rehearsal, archive = rehearsal_on(folder, "openmpi-4.1.5.tar.bz2", "openmpi_4.1.4.orig.tar.xz", description)
    ucx = Path(shutil.copy(Path(os.environ["TEST_DEBIAN_SOURCES"], UCX_ARCHIVES[1]), folder / "archives"))
    rehearsal.substitute(UCX_ARCHIVES[0], ucx, "Debian's source", patches=[], preconfigopts=UCX_PREPARATION)
    rehearsal.extra_options = {"filter-deps": "zlib,numactl,hwloc,libevent,libfabric,PMIx,UCC"}
    rehearsal.install(["OpenMPI-4.1.5-GCC-12.3.0.eb"], inspect_host(rehearsal.stack.layout).runnable[0].path)
    assert_record_names(rehearsal, OPEN_MPI, archive)
    return rehearsal


def test_open_mpi_runs_c_and_fortran_over_ucx_which_has_verbs(open_mpi, tmp_path):
    (tmp_path / "ranks.f90").write_text(
        "use mpi_f08\ninteger :: rank, total\ncall MPI_Init()\ncall MPI_Comm_rank(MPI_COMM_WORLD, rank)\n"
        "call MPI_Reduce(rank + 1, total, 1, MPI_INTEGER, MPI_SUM, 0, MPI_COMM_WORLD)\n"
        "if (rank == 0) print '(a, i0)', 'Fortran ', total\ncall MPI_Finalize()\nend\n"
    )
    # Unless it is told to, Open MPI uses UCX only for a fast network.
    start = "mpirun -n 4 --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=self,sm"
    commands = [f"mpicc {REPO}/easyblocks/mpitrampoline.d/ranks.c -o c", "mpifort ranks.f90 -o fortran"]
    commands += [f"{start} ./c", f"{start} ./fortran", "ldd fortran $EBROOTUCX/lib/ucx/libuct_ib.so"]
    output = succeeded(open_mpi.stack.run(" && ".join(commands), modules=[OPEN_MPI], cwd=tmp_path)).stdout
    assert output.startswith("4 ranks, sum 10\nFortran 10\n")
    assert f"/software/{OPEN_MPI}/lib/libmpi.so" in output
    assert re.search(r"libibverbs.so.1 => \S+/software/rdma-core/", output)


def test_fftw_transforms_across_the_ranks_of_that_open_mpi_on_this_glibc_and_on_2_28(open_mpi, tmp_path):
    succeeded(open_mpi.stack.archstack("sources import", os.environ["TEST_DEBIAN_SOURCES"]))
    # FFTW's own tests are too long for two cores, and each further precision of FFTW.MPI is a whole build.
    open_mpi.extra_options["skip-test-step"] = True
    name = f"{FFTW_MPI.replace('/', '-')}.eb"
    original = next(path for each in resources.easybuilds_recipe_folders() for path in each.glob(f"f/*/{name}"))
    recipe = open_mpi.folder / name
    recipe.write_text(f"{original.read_text()}with_single_prec = False\nwith_long_double_prec = False\n")
    open_mpi.install([str(recipe)], open_mpi.jobs[OPEN_MPI]["tree"])
    (tmp_path / "wave.c").write_text(PLANE_WAVE)
    glibc = next(open_mpi.stack.tree("x86_64/common").software.glob(f"{COMPILER}/*/sysroot")) / "lib64"
    on_2_28 = f"{glibc}/ld-linux-x86-64.so.2 --inhibit-cache --library-path {glibc}"
    # Modules set no LD_LIBRARY_PATH.
    commands = ['mpicc wave.c -Wl,-rpath,"$LIBRARY_PATH" -lfftw3_mpi -lfftw3 -lm -o wave', "mpirun -n 4 ./wave"]
    commands.append(f"{on_2_28} $EBROOTOPENMPI/bin/mpirun -n 4 {on_2_28} ./wave")
    output = succeeded(open_mpi.stack.run(" && ".join(commands), modules=[FFTW_MPI], cwd=tmp_path)).stdout
    assert output == "mode 13, 3 on rank 3: 256\n" * 2


def instruction_findings(folder, module, target, upstream_name, debian_name, **parameters):
    """Builds one of EasyBuild's recipes, for a target below this host."""
    rehearsal, _ = rehearsal_on(folder, upstream_name, debian_name, "Debian's source", patches=[], **parameters)
    rehearsal.extra_options = {"filter-deps": "zlib,numactl"}
    rehearsal.install([f"{module.replace('/', '-')}.eb"], target)
    installation = rehearsal.stack.tree(target).installation(module)
    assert list(installation.glob("lib/*.so"))
    report = rehearsal.stack.archstack("audit", "--target", target, installation).stdout
    return [line for line in report.splitlines() if "only the instructions" in line]


def test_openblas_has_the_targets_kernels(folder):
    # Debian's version is older than the recipe's, and has no LAPACK.
    parameters = {"prebuildopts": "NO_LAPACK=1", "preinstallopts": "NO_LAPACK=1", "skipsteps": ["test", "sanitycheck"]}
    parameters["source_edits"] = {"Makefile": [("shared :", "shared : libs")]}
    module, target, archive = "OpenBLAS/0.3.23-GCC-12.3.0", "x86_64/intel/haswell", "openblas_0.3.21+ds.orig.tar.xz"
    assert instruction_findings(folder / "openblas", module, target, "v0.3.23.tar.gz", archive, **parameters) == []
    assert list((folder / "openblas/root").rglob("lib/libopenblas_haswell*.so"))


def test_generic_ucx_has_no_avx(folder):
    names = ("UCX/1.14.1-GCCcore-12.3.0", "x86_64/generic", *UCX_ARCHIVES)
    assert instruction_findings(folder / "ucx", *names, preconfigopts=UCX_PREPARATION) == []
