import platform

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archstack.errors import InputError
from archstack.model.targets import ACCELERATORS, CPUS, Target, cpu_named, parse_target
from archstack.model.tuning import ignored_flags, required_flags, tuning_for


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("zen3", "x86_64/amd/zen3"),
        (" AMD/Zen3/ ", "x86_64/amd/zen3"),
        ("grace", "aarch64/nvidia/grace"),
        ("generic", f"{platform.machine()}/generic"),
        ("aarch64/generic", "aarch64/generic"),
        ("zen3/cc80", "x86_64/amd/zen3/accel/nvidia/cc80"),
        ("zen3/amd/gfx90a", "x86_64/amd/zen3/accel/amd/gfx90a"),
        ("cc90", "x86_64/amd/zen2/accel/nvidia/cc90"),
        ("accel/nvidia/cc100", "x86_64/amd/zen2/accel/nvidia/cc100"),
    ],
)
def test_short_forms(text, path):
    assert parse_target(text, default_cpu=cpu_named("zen2")).path == path


@given(st.sampled_from(CPUS), st.none() | st.sampled_from(ACCELERATORS))
def test_every_path_reads_back(cpu, accelerator):
    assert parse_target(Target(cpu, accelerator).path.upper()) == Target(cpu, accelerator)


@pytest.mark.parametrize(
    ("text", "suggestion"),
    [("zen33", "zen3"), ("x86_64/intel/skylake_avx", "skylake_avx512"), ("zen3/cc7", "cc70"), ("zne3/cc80", "zen3")],
)
def test_a_typo_gets_a_suggestion(text, suggestion):
    with pytest.raises(InputError, match=f"Did you mean '{suggestion}'"):
        parse_target(text)


@pytest.mark.parametrize("text", ["", "/", "en3", "x86_64", "x86_64/common", "../zen3", "intel/zen3"])
def test_what_is_no_target_is_refused(text):
    with pytest.raises(InputError, match="archstack targets"):
        parse_target(text)


def test_an_older_compiler_gets_the_nearest_cpu_that_it_knows_and_says_so():
    zen5 = cpu_named("zen5")
    assert tuning_for(zen5, "clang", "15.0.7").flags == tuning_for(cpu_named("zen4"), "clang", "15.0.7").flags
    assert "does not know zen5; tuning for zen4" in tuning_for(zen5, "clang", "15.0.7").notice
    assert tuning_for(zen5, "clang", "9.0.0").flags.startswith("-march=znver2 ")
    assert tuning_for(zen5, "clang", "19.1.0").flags.startswith("-march=znver5 ")
    assert tuning_for(zen5, "clang", "19.1.0").notice is None


def test_a_compiler_that_archspec_does_not_know_is_refused():
    with pytest.raises(InputError, match="no flags of xlc"):
        tuning_for(cpu_named("zen3"), "xlc", "16")


@pytest.mark.parametrize("cpu", CPUS, ids=lambda cpu: cpu.path)
@pytest.mark.parametrize("compiler", [("clang", "15.0.7"), ("gcc", "12.3.0")])
def test_no_target_is_native_or_both_needs_and_ignores_a_flag(cpu, compiler):
    assert "native" not in tuning_for(cpu, *compiler).flags
    assert not set(required_flags(cpu)) & set(ignored_flags(cpu))
