"""Switching MPI under one program. The trampoline and the wrapper are stand-ins; Open MPI and MPICH are real."""

import re
from pathlib import Path

import pytest

from tests.support import missing, succeeded

TRAMPOLINE = "MPItrampoline/5.5.0-GCC-12.3.0"
ON_OPEN_MPI = "MPIwrapper/2.11.1-GCC-12.3.0-OpenMPI-4.1.5"
ON_MPICH = "MPIwrapper/2.11.1-GCC-12.3.0-MPICH-4.2.1"
PORT = "LULESH-Enzyme/1.0-clmpit-15.0.7-port"
DEBIANS_MPICH = Path("/usr/lib/x86_64-linux-gnu/libmpich.so.12")
BANNER = r"""#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
  static char text[65536];
  int rank, size, length;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Get_library_version(text, &length);
  if (rank == 0) printf("%d ranks: %s", size, text);
  return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def banner(sc22, tmp_path_factory):
    """Run one program, compiled once, with these modules loaded."""
    folder = tmp_path_factory.mktemp("banner")
    (folder / "banner.c").write_text(BANNER)
    succeeded(sc22.run("mpicc banner.c -o banner", TRAMPOLINE, cwd=folder))
    return lambda *modules: " ".join(succeeded(sc22.run("mpirun -n 2 ./banner", *modules, cwd=folder)).stdout.split())


def test_the_trampoline_is_shared_and_each_wrapper_names_its_own_mpi(sc22):
    assert sc22.configuration("MPItrampoline")["BUILD_SHARED_LIBS"] == "ON"
    (line,) = {call.text for call in sc22.commands("MPItrampoline", "gcc") if call.output.endswith("trampoline.c.o")}
    assert "-march=haswell" in line
    for mpi in ("OpenMPI/4.1.5", "MPICH/4.2.1"):
        wrapper, prefix = f"MPIwrapper/2.11.1/GCC-12.3.0-{mpi.replace('/', '-')}", sc22.prefix(f"{mpi}-GCC-12.3.0")
        assert sc22.configuration(wrapper)["MPIEXEC_EXECUTABLE"] == f"{prefix}/bin/mpiexec"
        (line,) = {call.text for call in sc22.commands(wrapper, "g++") if call.output.endswith("wrapper.cpp.o")}
        assert f"{prefix}/include" in line


@pytest.mark.parametrize(
    ("modules", "expected"),
    [
        ([TRAMPOLINE], "Open MPI v4.1.4"),
        ([TRAMPOLINE, ON_MPICH], "MPICH Version: 4.2.1"),
        ([ON_MPICH, TRAMPOLINE], "MPICH Version: 4.2.1"),
        ([ON_MPICH, TRAMPOLINE, ON_OPEN_MPI], "Open MPI v4.1.4"),
    ],
)
def test_loading_a_module_switches_mpi_in_any_order(banner, modules, expected):
    assert banner(*modules).startswith(f"2 ranks: {expected}")


def test_inject_mpi_wraps_a_sites_mpi_and_a_loaded_wrapper_still_comes_first(sc22, banner):
    if not DEBIANS_MPICH.exists():
        missing("Debian's MPICH")
    succeeded(sc22.stack.archstack("site inject-mpi", DEBIANS_MPICH))
    try:
        # Debian 13's has the same version as the stack's, so they are told apart by where they were installed.
        assert re.match("2 ranks: MPICH Version: .* --prefix=/usr ", banner(TRAMPOLINE))
        assert banner(TRAMPOLINE, ON_OPEN_MPI).startswith("2 ranks: Open MPI")
    finally:
        succeeded(sc22.stack.archstack("site inject-mpi", "--remove"))
    assert banner(TRAMPOLINE).startswith("2 ranks: Open MPI")


@pytest.mark.parametrize(("wrapper", "name"), [([], "Open MPI"), ([ON_MPICH], "MPICH")])
def test_the_ports_gradient_is_right_on_either_mpi(sc22, wrapper, name):
    command = "mpirun -n 8 ser-mpi-gradient.exe -s 3 -i 2 --verify"
    result = succeeded(sc22.run(command, PORT, *wrapper, env={"MPITRAMPOLINE_VERBOSE": "1"}))
    serial = succeeded(sc22.run("ser-single-gradient.exe -s 6 -i 2 --verify", PORT)).stdout
    (gradient,) = (line for line in serial.splitlines() if "Gradient dE/dE0" in line)
    assert gradient.partition("=")[2].strip()[:9] in result.stdout
    assert name in result.stderr


def test_the_wrappers_add_none_of_the_builds_flags_for_c_and_cpp(sc22):
    command = "MPITRAMPOLINE_CC=echo mpicc -c a.c && MPITRAMPOLINE_CXX=echo mpicxx -c a.cpp"
    lines = succeeded(sc22.run(command, TRAMPOLINE)).stdout.splitlines()
    assert [line.count(f"{sc22.prefix(TRAMPOLINE)}/include") for line in lines] == [1, 1]
    assert not any("-march" in line for line in lines)


def test_the_help_declares_the_limits(sc22):
    text = succeeded(sc22.run(f"module help {TRAMPOLINE} 2>&1")).stdout
    assert "PARAMETER" in text
    assert "MPI_Allreduce" in text
