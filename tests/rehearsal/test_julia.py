"""The Julia easyblock, with a real Julia 1.7 and small local projects in place of upstream's."""

import pytest

from tests.support import succeeded

LULESH = "LULESH.jl/0.1.0-gompi-2023a-sc22"
BUDE = "miniBUDE.jl/1.0-sc22"


def test_a_project_runs_on_the_stacks_mpi_read_only_and_with_no_network(sc22):
    command = "julia-lulesh --version && mpiexecjl -n 2 lulesh.jl -s 3 --mpi --enzyme"
    output = succeeded(sc22.run_sealed(command, LULESH)).stdout
    assert output.startswith("julia version 1.7.")
    assert "MPI tasks = 2\nIteration count = 10\n" in output
    assert f"Library: {sc22.prefix('OpenMPI/4.1.5-GCC-12.3.0')}/lib/libmpi" in output


def test_bude_finds_its_deck_and_its_lazy_artifact_and_needs_no_writable_folder(sc22):
    assert "Largest difference was 0.0%" in succeeded(sc22.run_sealed("minibude.jl --enzyme true", BUDE)).stdout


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
