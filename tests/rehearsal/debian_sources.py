"""Recipes that are built from Debian 12's source packages. Too slow for CI: see docs/evidence.md.

TEST_DEBIAN_SOURCES names the folder of the .orig.tar.xz files, and TEST_DEBIAN_FOLDER one that keeps the stack.
"""

import hashlib
import os
import shutil
from pathlib import Path

import pytest

from archstack.records import Record
from tests.rehearsal import HOST_TOOLS, Rehearsal
from tests.support import REPO, InstalledStack, require, succeeded

LLVM = "LLVM/15.0.0-GCCcore-12.3.0-sc22"
OPEN_MPI = "OpenMPI/4.1.5-GCC-12.3.0"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Path(os.environ.get("TEST_DEBIAN_FOLDER") or tmp_path_factory.mktemp("debian"))


def rehearsal_on(folder, upstream_name, debian_name, description, **parameters):
    rehearsal = Rehearsal(InstalledStack(folder / "root"), folder, {"ARCHSTACK_OFFLINE": "1"})
    archive = Path(shutil.copy(Path(os.environ["TEST_DEBIAN_SOURCES"], debian_name), folder / "archives"))
    rehearsal.substitute(upstream_name, archive, description, **parameters)
    return rehearsal, archive


def assert_record_names(rehearsal, module, archive):
    record = Record.load(rehearsal.stack.tree("x86_64/generic"), module)
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert (record.sources[0].name, record.sources[0].sha256) == (archive.name, digest)
    assert record.evidence == "rehearsed"
    rehearsal.stack.keep_evidence()


def test_llvm(folder):
    # On two cores, GCC at -O2 would take most of a day.
    quicker = "-DCMAKE_CXX_FLAGS_RELEASE='-O0 -DNDEBUG' -DLLVM_USE_LINKER=lld-16"
    rehearsal, archive = rehearsal_on(
        folder / "llvm",
        "llvm-project-354c7f8.tar.gz",
        "llvm-toolchain-15_15.0.6.orig.tar.xz",
        "Debian's LLVM 15.0.6 source, compiled by Clang 16 at -O0",
        configopts=f"{quicker} -DLLVM_TABLEGEN={require('llvm-tblgen-15')}",
        required_flags=[],  # they are the fork's
    )
    compilers = {"gcc": "clang-16", "g++": "clang++-16"}
    rehearsal.add_host_tools(HOST_TOOLS, {name: f"ccache {require(each)}" for name, each in compilers.items()})
    rehearsal.built(["LLVM-15.0.0-GCCcore-12.3.0-sc22.eb"], "--target", "generic")

    (folder / "team.c").write_text(
        "#include <stdio.h>\nint main(void) {\nint size = 0;\n#pragma omp parallel reduction(+ : size)\nsize++;\n"
        'printf("%d\\n", size);\n}\n'
    )
    command = "clang -O2 -fopenmp team.c -o team && OMP_NUM_THREADS=5 ./team && ldd team"
    output = succeeded(rehearsal.stack.run(command, modules=[LLVM], cwd=folder)).stdout
    assert output.startswith("5\n")
    assert f"/software/{LLVM}/lib/libomp.so" in output
    assert_record_names(rehearsal, LLVM, archive)


def test_open_mpi(folder):
    rehearsal, archive = rehearsal_on(
        folder / "openmpi",
        "openmpi-4.1.5.tar.bz2",
        "openmpi_4.1.4.orig.tar.xz",
        "Debian's Open MPI 4.1.4 source, with its own hwloc, libevent and PMIx, and no fabric",
    )
    rehearsal.extra_options = {"filter-deps": "zlib,hwloc,libevent,UCX,libfabric,PMIx,UCC"}
    tools = [*HOST_TOOLS, ("pkgconf", "1.9.5", ["pkgconf"]), ("Autotools", "20220317", ["autoconf", "automake"])]
    rehearsal.add_host_tools(tools, {name: f"ccache {require(name)}" for name in ("gcc", "g++")})
    rehearsal.built(["OpenMPI-4.1.5-GCC-12.3.0.eb"], "--target", "generic")

    command = f"mpicc {REPO}/easyblocks/mpitrampoline.d/ranks.c -o ranks && mpirun -n 4 ./ranks && ldd ranks"
    output = succeeded(rehearsal.stack.run(command, modules=[OPEN_MPI], cwd=folder)).stdout
    assert output.startswith("4 ranks, sum 10\n")
    assert f"/software/{OPEN_MPI}/lib/libmpi.so" in output
    assert_record_names(rehearsal, OPEN_MPI, archive)


def instruction_findings(folder, module, target, upstream_name, debian_name, **parameters):
    """Builds one of EasyBuild's recipes, for a target below this host."""
    rehearsal, _ = rehearsal_on(folder, upstream_name, debian_name, "Debian's source", patches=[], **parameters)
    rehearsal.extra_options = {"filter-deps": "zlib,numactl,make,Autotools,pkgconf"}
    rehearsal.add_host_tools()
    rehearsal.built([f"{module.replace('/', '-')}.eb"], "--target", target)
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
    names = ("UCX/1.14.1-GCCcore-12.3.0", "x86_64/generic", "ucx-1.14.1.tar.gz", "ucx_1.13.1.orig.tar.xz")
    stripped = "debian/{rules.in,control.in,changelog.in,compat,copyright,ucx.prerm}"
    preparation = f"mkdir debian && touch {stripped} && ./autogen.sh &&"
    assert instruction_findings(folder / "ucx", *names, preconfigopts=preparation) == []
