"""Enzyme as a project uses it, and the table of what it differentiates."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.enzyme.bench import Outcome, Way
from tests.enzyme.probing import HOST_LIBRARIES, all_probes, has_way_out, run_probe, unpacked
from tests.support import REPO, missing, require, run, succeeded

PROBES = all_probes()
# Every probe of loops and memory, and one of each other kind that the guard mends or turns away.
SAMPLE = [name for name in PROBES if name.startswith("loops.")]
SAMPLE += [f"library.{name}" for name in ("two_results", "unused_root", "text", "complex", "function", "virtual")]
SAMPLE += [f"openmp.{name}" for name in ("firstprivate", "atomic_minus", "own_reduction", "threadprivate", "heap")]
SAMPLE += [f"openmp.{name}" for name in ("time_loop", "dynamic", "critical_product", "fixed_team")]
SAMPLE += [f"mpi.{name}" for name in ("test", "strided", "bytes", "constants", "overtaking", "in_place_others")]
SAMPLE += ["mpi.only_irecv", "mpi.bcast", "algebra.gemv", "algebra.gemm_rows", "algebra.gesv"]


def table():
    """Map each probe's title to its entries for reverse mode, for forward mode, and for what to write instead."""
    rows = re.findall(
        r"(?m)^\| (.*) \| (.*) \| (.*) \| (.*) ?\|$", (REPO / "docs/packages/enzyme-table.md").read_text()
    )
    return {title: [entry.strip() for entry in entries] for title, *entries in rows}


def differences_from_table(bench, names, downloads):
    """Run probes in both modes, in the table's first way, and return those whose outcome is not the table's."""
    entries, probes = table(), [PROBES[name] for name in names]
    for library in {name for probe in probes for name in probe.group.libraries}:
        if not (HOST_LIBRARIES / f"lib{library}.so").exists():
            missing(f"Debian's package with lib{library}.so")
    sources = {probe.group.name: unpacked(probe.group, downloads) for probe in probes if probe.sources}

    def difference(probe, is_forward):
        way = Way(with_lto=bool(probe.sources))
        outcome, said = run_probe(bench, probe, is_forward, way, library=sources.get(probe.group.name))
        assert "Stack dump" not in said
        expected = entries[probe.title][is_forward].partition(";")[0]
        return outcome != expected and f"{probe.title}: {outcome}, not {expected}\n{said}"

    with ThreadPoolExecutor(2) as pool:
        found = [pool.submit(difference, probe, is_forward) for probe in probes for is_forward in (False, True)]
    return [each.result() for each in found if each.result()]


def test_the_table_has_every_probe_no_wrong_entry_and_a_way_out_of_every_failure():
    entries = table()
    assert len({probe.title for probe in PROBES.values()}) == len(PROBES)
    for probe in PROBES.values():
        *cells, instead = entries[probe.title]
        for mode, cell in enumerate(cells):
            assert Outcome.WRONG not in cell
            assert Outcome.FAILS not in cell
            assert has_way_out(cell) or has_way_out(entries[instead][mode]), probe.title


def test_a_sample_of_the_table_is_what_running_it_gives(enzyme_bench, downloads):
    assert differences_from_table(enzyme_bench, SAMPLE, downloads) == []


@pytest.mark.thorough
def test_the_whole_table_is_what_running_it_gives(enzyme_bench, downloads):
    assert differences_from_table(enzyme_bench, PROBES, downloads) == []


def test_without_its_shim_a_message_to_nobody_stops_the_program(enzyme_bench):
    probe, linked = PROBES["mpi.proc_null"], Way(with_lto=True)
    assert run_probe(enzyme_bench, probe, False, linked)[0] == Outcome.RIGHT
    outcome, said = run_probe(enzyme_bench, probe, False, linked, "-DENZYME_NO_MPI_SHIMS")
    assert outcome == Outcome.STOPPED
    assert "MPI_PROC_NULL" in said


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
