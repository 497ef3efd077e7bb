"""The artifact's experiments, on the stand-ins for its codes."""

import json

import pytest

from tests.rehearsal import TARGET
from tests.support import succeeded


def test_every_program_of_every_study_is_installed_under_the_name_that_the_study_uses(sc22):
    programs = set()
    for name in json.loads(succeeded(sc22.stack.archstack("bench", "--json")).stdout)["studies"]:
        plan = sc22.stack.archstack("bench", name, "--paper", "--dry-run", "--json", "--target", TARGET)
        results = json.loads(succeeded(plan).stdout)
        assert results["left_out"] == []
        programs |= {(point["code"], point["module"], point["command"][0]) for point in results["points"]}
    assert len({code for code, _, _ in programs}) == 7
    assert [each for each in programs if not (sc22.prefix(each[1]) / "bin" / each[2]).is_file()] == []


@pytest.mark.parametrize(
    ("study", "codes"),
    [
        ("ser-mpi-weak-scaling", "cpp,raja,codipack,lulesh.jl"),
        ("omp-single", "minibude"),
        ("thread-strong-scaling", "minibude.jl"),
    ],
)
def test_each_code_is_started_and_read(sc22, tmp_path, study, codes):
    arguments = [study, "--code", codes, "--cores=1", "--repeat=1", "--target", TARGET, "--out", tmp_path, "--json"]
    points = json.loads(succeeded(sc22.stack.archstack("bench", *arguments, env=sc22.variables)).stdout)["points"]
    assert {(point["code"], point["mode"]) for point in points} == {
        (code, mode) for code in codes.split(",") for mode in ("forward", "gradient")
    }
    # The stand-ins say that they took two seconds.
    assert {point["median"] for point in points} == {2}
