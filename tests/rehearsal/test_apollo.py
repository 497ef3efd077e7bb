"""Apollo and RAJA. The check program, its script and nvcc are real."""

import pytest

from archstack.stack.records import Record
from tests.rehearsal import GPU_TARGET
from tests.support import REPO, succeeded

APOLLO = "Apollo/2.0.0-GCC-12.3.0"
RAJA = "RAJA/0.14.0-GCC-12.3.0-Apollo"
ON_CUDA = "-CUDA-12.1.1"


def library_line(apollo, variant):
    calls = apollo.commands(f"Apollo/2.0.0/{variant}", "g++")
    return [call for call in calls if call.output.endswith("Region.cpp.o")][-1].arguments


def test_each_apollo_is_shared_tuned_and_has_only_its_own_timer_and_mpi(apollo):
    for variant, macros in {
        "GCC-12.3.0": set(),
        "gompi-2023a": {"-DENABLE_MPI"},
        f"GCC-12.3.0{ON_CUDA}": {"-DENABLE_CUDA="},
    }.items():
        line = library_line(apollo, variant)
        assert {"-fPIC", "-march=haswell"} <= set(line)
        assert {word for word in line if word.startswith("-DENABLE_")} == macros


def test_the_gpu_timer_needs_no_library_from_the_user(apollo):
    command = "apollo-check apollo-tunable gpu-timer && ldd $EBROOTAPOLLO/lib/libapollo.so"
    output = succeeded(apollo.run(command, APOLLO + ON_CUDA, env=apollo.gpu_node)).stdout
    assert "gpu-timer: passed" in output
    assert "/software/CUDA/12.1.1/" in output
    assert apollo.run("apollo-check apollo-tunable gpu-timer", APOLLO).returncode == 1


def test_raja_gets_apollos_back_end_and_the_targets_architecture(apollo):
    definitions = apollo.configuration(f"RAJA/0.14.0/GCC-12.3.0-Apollo{ON_CUDA}")
    assert (definitions["ENABLE_CUDA"], definitions["CUDA_ARCH"]) == ("ON", "sm_80")
    assert definitions["APOLLO_DIR"] == str(apollo.prefix(APOLLO + ON_CUDA))
    assert apollo.configuration("RAJA/0.14.0/GCC-12.3.0-Apollo")["ENABLE_CUDA"] == "OFF"
    program = apollo.prefix(RAJA + ON_CUDA) / "bin/raja-tunable"
    assert "sm_80" in succeeded(apollo.run(f"cuobjdump --list-elf {program}", "CUDA")).stdout
    assert Record.load(apollo.stack.tree(apollo.jobs[RAJA + ON_CUDA]["tree"]), RAJA + ON_CUDA).audit == "passed"


def test_raja_for_a_gpu_refuses_an_apollo_without_its_timer(apollo, tmp_path):
    name = f"RAJA-0.14.0-GCC-12.3.0-Apollo{ON_CUDA}.eb"
    text = (REPO / "easyconfigs/r/RAJA" / name).read_text()
    (tmp_path / name).write_text(text.replace(f"'2.0.0', '{ON_CUDA}')", "'2.0.0')"))
    step, text = apollo.failure(str(tmp_path / name), GPU_TARGET)
    assert step == "configure"
    assert f"{APOLLO} has no CUDA timer" in text


def test_the_raja_program_passes_every_scenario_from_a_read_only_folder(apollo):
    output = succeeded(apollo.run_sealed("APOLLO_POLICY_MODEL=Random apollo-check raja-tunable", RAJA)).stdout
    scenarios = "static round-robin random period decision-tree random-forest policy-net trace reload"
    assert output.splitlines() == [f"{name}: passed" for name in scenarios.split()]


@pytest.mark.parametrize(
    ("fault", "scenario"),
    [
        ("Static", "static"),
        ("RoundRobin", "round-robin"),
        ("Random", "random"),
        ("period", "period"),
        ("DecisionTree", "decision-tree"),
        ("RandomForest", "random-forest"),
        ("store", "policy-net"),
        ("store", "reload"),
        ("load", "reload"),
        ("trace", "trace"),
        ("dispatch", "round-robin"),
        ("range", "static"),
    ],
)
def test_each_scenario_fails_when_its_feature_is_broken(apollo, fault, scenario):
    result = apollo.run(f"apollo-check raja-tunable {scenario}", RAJA, env={"STAND_IN_IS_WRONG": fault})
    assert result.returncode == 1
    assert f"{scenario} failed. Wanted" in result.stderr


@pytest.mark.parametrize(("module", "fault"), [(APOLLO, "Static"), (RAJA, "dispatch")])
def test_a_failed_scenario_fails_the_build(apollo, module, fault):
    step, text = apollo.failure(module, STAND_IN_IS_WRONG=fault)
    assert step == "sanitycheck"
    assert "static failed" in text


def test_camp_compiles_with_the_structures_of_rocm_6(apollo, tmp_path):
    (tmp_path / "a.cpp").write_text("struct hipPointerAttribute_t { int type; };\n#include <camp/resource/hip.hpp>\n")
    succeeded(apollo.run("g++ -c a.cpp", RAJA, cwd=tmp_path))


def test_the_help_explains_the_policy_model(apollo):
    text = succeeded(apollo.run(f"module help {APOLLO} 2>&1")).stdout
    assert all(word in text for word in ("APOLLO_POLICY_MODEL", "RandomForest", "APOLLO_GLOBAL_TRAIN_PERIOD"))
