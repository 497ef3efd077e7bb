"""`archstack test` on the rehearsed stacks. It proves the checks' commands, and not what upstream's code prints."""

import json
from pathlib import Path

import pytest

from tests.rehearsal import GPU_TARGET

WRONG = {"STAND_IN_IS_WRONG": "0.001", "QUDA_FORCE_ERROR": "0.001"}
ETHERNET = ["GPI-2/1.5.1-GCC-12.3.0-ethernet", "GaspiCxx/1.1.0-GCC-12.3.0-ethernet"]
C_PROGRAMS = ["LULESH-Enzyme/2.0-clfork-2023a-sc22", "LULESH-RAJA", "LULESH-CoDiPack", "miniBUDE-Enzyme"]


@pytest.fixture
def check(rehearsal):
    """Run the checks of those names. Map `module check` to each one's part of the JSON."""

    def run(*names, target="haswell", **variables):
        arguments = [*names, "--target", target, "--json"]
        result = rehearsal.stack.archstack("test", *arguments, env={**rehearsal.variables, **variables})
        assert result.stdout, result.stderr
        content = json.loads(result.stdout)
        assert result.returncode == bool(content["summary"]["failed"])
        assert {each["state"] for each in content["installations"]} <= {"rehearsed", "failed"}
        return {f"{row['module']} {row['check']}": row for row in content["checks"]}

    yield run
    for tree in rehearsal.stack.layout.installed_trees():
        for path in tree.software.glob("*/*/easybuild/archstack-test.json"):
            path.unlink()


def other_than(result, rows):
    assert rows
    assert not [row for row in rows.values() if "does not load" in row["output"]]
    assert {row["kind"] for row in rows.values()} == {"value"}
    return {name: f"{row['detail']}\n{row['output']}".strip() for name, row in rows.items() if row["result"] != result}


def test_the_sc22_stack_passes(sc22, check):
    compilers = ["LLVM/15.0.0-GCCcore-12.3.0-sc22", "Enzyme/0.0-GCCcore-12.3.0-sc22", "Julia"]
    mpi = ["OpenMPI/4.1.5-GCC-12.3.0", "MPItrampoline", "MPIwrapper"]
    others = other_than("passed", check(*compilers, *mpi, *C_PROGRAMS, "LULESH.jl", "miniBUDE.jl"))
    assert others == {
        f"{module}/2.0-clfork-2023a-sc22 against-generic": "it is not installed in x86_64/generic"
        for module in ("LULESH-Enzyme", "LULESH-RAJA")
    }


def test_wrong_energies_fail(sc22, check):
    rows = check("LULESH-RAJA", "miniBUDE-Enzyme", **WRONG)
    assert {name.split()[1] for name in other_than("failed", rows)} == {"against-generic", "gradient"}
    assert "Final Origin Energy is 27208" in rows["LULESH-RAJA/2.0-clfork-2023a-sc22 energy"]["detail"]


def test_a_wrong_derivative_fails_although_the_energies_are_right(sc22, check):
    rows = check("miniBUDE-Enzyme", "miniBUDE.jl", STAND_IN_IS_WRONG="gradient")
    failed = other_than("passed", rows)
    assert set(failed) == {"miniBUDE-Enzyme/1.0-clfork-2023a-sc22 gradient", "miniBUDE.jl/1.0-sc22 derivative"}
    assert all("Relative error" in rows[name]["detail"] for name in failed)


def test_apollo_and_raja_learn_and_their_gpu_checks_wait_for_a_gpu(apollo, check):
    rows = check("Apollo", "RAJA", target=GPU_TARGET, CUDA_VISIBLE_DEVICES="-1")
    assert other_than("passed", rows) == {
        "Apollo/2.0.0-GCC-12.3.0-CUDA-12.1.1 gpu-timer": "the node has no GPU that runs cc80",
        "RAJA/0.14.0-GCC-12.3.0-Apollo-CUDA-12.1.1 gpu-policies": "the node has no GPU that runs cc80",
    }
    assert "Apollo/2.0.0-gompi-2023a collective" in rows


def test_a_raja_that_ignores_apollos_choice_fails(apollo, check):
    assert other_than("failed", check("RAJA", STAND_IN_IS_WRONG="dispatch")) == {}


def test_the_comprex_stack_passes_and_infiniband_needs_an_adapter(comprex, check):
    rows = check("GPI-2", "GaspiCxx", "ComprEx")
    has_adapter = any(Path("/sys/class/infiniband").glob("*"))
    skipped = [name for name in rows if "-infiniband" in name and not has_adapter]
    assert other_than("passed", rows) == dict.fromkeys(skipped, "the node has no InfiniBand adapter")
    assert "ComprEx/0-GCC-12.3.0-ethernet-TensorFlow-2.13.0 tensor-sum" in rows


def test_wrong_sums_and_ranks_fail(comprex, check):
    assert other_than("failed", check(*ETHERNET, **WRONG)) == {}


@pytest.mark.parametrize(("fault", "result"), [({}, "passed"), (WRONG, "failed")])
def test_the_lattice_stack_is_judged_on_its_values(lattice, check, fault, result):
    rows = check("LIME", "lemon", "QUDA", "tmLQCD", target=GPU_TARGET, **lattice.gpu_node, **fault)
    assert other_than(result, rows) == {}
    assert "tmLQCD/6.1.0-gompi-2023a-QUDA-CUDA-12.1.1 gpu-against-host" in rows
