"""The Julia easyblock, with a real Julia 1.7 and small local projects in place of upstream's."""

import re

import pytest

from tests.support import require, run, succeeded

LULESH = "LULESH.jl/0.1.0-GCC-12.3.0-sc22"
BUDE = "miniBUDE.jl/1.0-sc22"
# Enzyme writes there when it first differentiates.
WITH_CACHE = "export XDG_CACHE_HOME=$TMPDIR;"


def test_a_project_runs_on_the_stacks_mpi_read_only_and_with_no_network(sc22):
    command = f"{WITH_CACHE} julia-lulesh --version && mpiexecjl -n 2 lulesh.jl -s 3 --mpi --enzyme"
    output = succeeded(sc22.run_sealed(command, LULESH)).stdout
    assert output.startswith("julia version 1.7.")
    assert "MPI tasks = 2\nIteration count = 10\n" in output
    assert f"Library: {sc22.prefix('MPICH/4.2.1-GCC-12.3.0')}/lib/libmpi" in output


def test_bude_finds_its_deck_and_its_lazy_artifact_on_a_read_only_system(sc22):
    result = sc22.run_sealed(f"minibude.jl && {WITH_CACHE} minibude.jl --enzyme true", BUDE)
    differences = re.findall(r"Largest difference was (.*)%", succeeded(result).stdout)
    assert list(map(float, differences)) == pytest.approx([0, 0], abs=0.01)


def test_no_library_of_julia_asks_for_an_executable_stack(sc22):
    library = sc22.prefix("Julia/1.7.3-prebuilt") / "lib/julia/libopenlibm.so"
    segments = succeeded(run([require("readelf"), "--wide", "--segments", library])).stdout
    assert [line.split()[-2] for line in segments.splitlines() if "GNU_STACK" in line] == ["RW"]


@pytest.mark.thorough
def test_a_gradient_that_fails_only_across_ranks_fails_the_build(sc22):
    step, text = sc22.failure(LULESH, STAND_IN_IS_WRONG="gradient")
    assert step == "sanitycheck"
    assert "--enzyme" in text


def test_the_users_own_depot_and_project_stay_out(sc22, tmp_path):
    variables = {"JULIA_DEPOT_PATH": tmp_path / "depot", "JULIA_PROJECT": tmp_path, "XDG_CACHE_HOME": tmp_path}
    result = sc22.run("julia-minibude -e 'import Enzyme; print(pathof(Enzyme))'", BUDE, env=variables)
    assert succeeded(result).stdout.startswith(f"{sc22.prefix(BUDE)}/depot/packages/Enzyme/")
    assert not (tmp_path / "depot").exists()


@pytest.mark.parametrize("module", [LULESH, BUDE])
@pytest.mark.thorough
def test_a_wrong_value_fails_the_check(sc22, module):
    step, _ = sc22.failure(module, STAND_IN_IS_WRONG="1")
    assert step == "sanitycheck"


def test_offline_the_missing_packages_are_reported_before_the_build(sc22):
    (archive,) = sc22.folder.glob("archives/m/miniBUDE.jl/*-packages-*")
    hidden = archive.rename(archive.with_name("hidden"))
    try:
        step, text = sc22.failure(BUDE)
    finally:
        hidden.rename(archive)
    assert step == "fetch"
    assert "archstack sources fetch miniBUDE.jl" in text
