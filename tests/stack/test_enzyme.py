"""Enzyme as a project uses it, and the table of what it differentiates."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from measurements.enzyme_probing import Outcome, all_probes
from measurements.enzyme_table import WAYS, bench_for
from tests.support import REPO, require, run, succeeded

PROBES = all_probes()
PLAIN, _, LINKED, _ = WAYS
# What the shims mend, and one of each other outcome.
SAMPLE = ["openmp.sum", "openmp.single", "mpi.waitall", "mpi.sendrecv_null", "mpi.in_place", "mpi.bcast"]
SAMPLE += ["openmp.firstprivate", "openmp.dynamic", "library.math"]


def table():
    """Map each probe's title to its entries for reverse mode, for forward mode, and for what to write instead."""
    rows = re.findall(
        r"(?m)^\| (.*) \| (.*) \| (.*) \| (.*) ?\|$", (REPO / "docs/packages/enzyme-table.md").read_text()
    )
    return {title: [entry.strip() for entry in entries] for title, *entries in rows}


@pytest.fixture(scope="module")
def bench(quick_stack):
    return bench_for(quick_stack.layout, ["Enzyme", "OpenMPI"], [])


def test_the_table_has_every_probe_and_a_way_out_of_every_failure():
    entries = table()
    assert len({probe.title for probe in PROBES.values()}) == len(PROBES)
    for probe in PROBES.values():
        *modes, instead = entries[probe.title]
        for mode, entry in enumerate(modes):
            remedy = entries[instead][mode] if instead else entry
            assert any(each == "right" or "right with `" in each for each in (entry, remedy)), probe.title


def test_a_sample_of_the_table_is_what_running_it_gives(bench):
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda name: bench.outcome(PROBES[name], False, PLAIN), SAMPLE))
    assert outcomes == [re.match(r"\W*([\w ]+)", table()[PROBES[name].title][0])[1] for name in SAMPLE]
    assert {Outcome.RIGHT, Outcome.WRONG, Outcome.REFUSED} == set(outcomes)


def test_without_its_shim_a_message_to_nobody_gives_wrong_derivatives(bench):
    assert bench.outcome(PROBES["mpi.proc_null"], False, LINKED) == Outcome.RIGHT
    assert bench.outcome(PROBES["mpi.proc_null"], False, LINKED, "-DENZYME_NO_MPI_SHIMS") == Outcome.WRONG


@pytest.mark.thorough
def test_the_whole_table_without_eigen_is_what_running_it_gives(bench):
    # What MPI_Test gives in forward mode depends on when its message arrives, and Enzyme refuses a sort only sometimes.
    left_out = ("mpi.test", "library.sort")
    for probe in (probe for name, probe in PROBES.items() if probe.group.name != "eigen" and name not in left_out):
        for is_forward in (False, True):
            expected = re.match(r"\W*([\w ]+)", table()[probe.title][is_forward])[1]
            assert bench.outcome(probe, is_forward, PLAIN) == expected, probe.title


def test_clang_enzyme_flags_serve_c_and_cmake_refuses_another_compiler(quick_stack, tmp_path):
    require("gcc")
    lines = ["cmake_minimum_required(VERSION 3.20)", "project(slope C)", "find_package(Enzyme REQUIRED)"]
    lines += [f"add_executable(slope {REPO}/examples/slope.c)", "target_link_libraries(slope ClangEnzymeFlags)"]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    building = "CC=clang cmake -G Ninja -B b -DCMAKE_C_FLAGS=-Werror && cmake --build b"
    succeeded(quick_stack.run(building, modules=["Enzyme", "CMake"], cwd=tmp_path))
    assert succeeded(run([tmp_path / "b/slope"])).stdout == "reverse 12, forward 12\n"
    refusal = quick_stack.run("CC=gcc cmake -G Ninja -B other", modules=["Enzyme", "CMake"], cwd=tmp_path)
    assert refusal.returncode != 0
    assert "CC=clang CXX=clang++" in " ".join(refusal.stderr.split())


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_two_files_are_differentiated_in_one_command_at_any_level(quick_stack, tmp_path, level):
    command = f'clang++ {level} -Werror --config "$ENZYME_LTO_CONFIG" {REPO}/examples/two-files/*.cpp'
    succeeded(quick_stack.run(command, modules=["Enzyme"], cwd=tmp_path))
    assert succeeded(run([tmp_path / "a.out"])).stdout == "d energy / d x[1] = 0.07700375, exactly 0.07700375\n"
