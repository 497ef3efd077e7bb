"""LIME, lemon, QUDA and tmLQCD. nvcc, MPI, the check scripts and `archstack compare` are real."""

import pytest

from tests.rehearsal import GPU_TARGET, replace_in
from tests.support import archstack, require, succeeded

QUDA = "QUDA/1.1.0.4597-gompi-2023a-CUDA-12.1.1"
TMLQCD = "tmLQCD/6.1.0-gompi-2023a"
OFFLOADING = f"{TMLQCD}-QUDA-CUDA-12.1.1"


def test_quda_is_compiled_for_one_gpu_with_tmlqcds_operators(lattice):
    definitions = lattice.configuration("QUDA")
    assert (definitions["QUDA_TARGET_TYPE"], definitions["QUDA_GPU_ARCH"]) == ("CUDA", "sm_80")
    for option in ("DIRAC_TWISTED_CLOVER", "DIRAC_NDEG_TWISTED_CLOVER", "MULTIGRID", "MPI", "INTERFACE_QDP"):
        assert definitions[f"QUDA_{option}"] == "ON"
    assert definitions["QUDA_MULTIGRID_NVEC_LIST"] == "6,24,32"
    listed = succeeded(lattice.run(f"cuobjdump --list-elf {lattice.prefix(QUDA)}/lib/libquda.so", "CUDA")).stdout
    assert {line.split(".")[-2] for line in listed.splitlines()} == {"sm_80"}
    (line,) = {call.text for call in lattice.commands("QUDA", "g++") if call.output.endswith("invert_test.cpp.o")}
    assert "-march=haswell" in line
    assert "native" not in line


def test_a_package_that_quda_would_download_stops_the_build(lattice):
    def want_another(tree):
        replace_in(tree / "CMakeLists.txt", "NAME CCCL", "NAME backward-cpp")

    with lattice.changed("QUDA-18bf43e.tar.gz", want_another):
        step, text = lattice.failure(QUDA, GPU_TARGET)
    assert step == "configure"
    assert "QUDA would download" in text


def test_tmlqcd_links_a_position_independent_lime_and_offloads_only_for_a_gpu(lattice):
    (line,) = {call.text for call in lattice.commands("LIME", "gcc") if call.output == "lime.o"}
    assert "-fPIC" in line
    for variant, offloads in [("gompi-2023a", False), ("gompi-2023a-QUDA-CUDA-12.1.1", True)]:
        calls = lattice.commands(f"tmLQCD/6.1.0/{variant}", "gcc")
        (line,) = {call.text for call in calls if call.output.endswith("hmc.c.o")}
        assert "-march=haswell" in line
        assert ("-DTM_USE_QUDA" in line) == offloads
    assert lattice.configuration("tmLQCD/6.1.0/gompi-2023a-QUDA-CUDA-12.1.1")["CMAKE_CUDA_ARCHITECTURES"] == "80"


def test_a_user_repeats_the_comparison_of_host_and_gpu(lattice, tmp_path):
    succeeded(lattice.run("tmlqcd-check offload", OFFLOADING, env=lattice.gpu_node, cwd=tmp_path))
    assert "quda" not in (tmp_path / "host/hmc.input").read_text()
    succeeded(archstack("compare", "host/output.data", "gpu/output.data", cwd=tmp_path))
    again = lattice.run("tmlqcd-check offload", OFFLOADING, env=lattice.gpu_node, cwd=tmp_path)
    assert "remove host" in again.stderr


@pytest.mark.parametrize(
    ("check", "fault", "phrase"),
    [
        ("reference", {"STAND_IN_IS_WRONG": "0.0001"}, "the plaquette should be"),
        ("reference", {"STAND_IN_IS_WRONG": "nan"}, "the plaquette should be"),
        ("offload", {"OFFLOAD_IS_IGNORED": "1"}, "did not use QUDA"),
    ],
)
def test_tmlqcd_check_refuses(lattice, tmp_path, check, fault, phrase):
    result = lattice.run(f"tmlqcd-check {check}", OFFLOADING, env={**lattice.gpu_node, **fault}, cwd=tmp_path)
    assert result.returncode == 1
    assert phrase in result.stderr


@pytest.mark.parametrize(
    ("module", "fault", "phrase"),
    [
        ("LIME/1.3.2-GCCcore-12.3.0-pic", "STAND_IN_IS_WRONG", "cmp record unpacked"),
        ("lemon/0.99-gompi-2023a", "STAND_IN_IS_WRONG", "lemon-round-trip"),
        (TMLQCD, "STAND_IN_IS_WRONG", "the plaquette should be"),
        (QUDA, "QUDA_FORCE_ERROR", "invert_test"),
        (OFFLOADING, "QUDA_FORCE_ERROR", "archstack.compare"),
    ],
)
@pytest.mark.thorough
def test_a_wrong_value_fails_the_check_although_the_program_exits_with_0(lattice, module, fault, phrase):
    step, text = lattice.failure(module, GPU_TARGET, **lattice.gpu_node, **{fault: "0.001"})
    assert step == "sanitycheck"
    assert phrase in text


def test_the_tuning_cache_is_the_users_and_for_one_model_of_gpu(lattice, tmp_path):
    device = tmp_path / "nvidia/0000:17:00.0/device"
    device.parent.mkdir(parents=True)
    device.write_text("0x20b0\n")
    cache = tmp_path / "a cache; $(exit)"
    node = f"{require('bwrap')} --dev-bind / / --tmpfs /sys --bind {tmp_path} /sys/bus/pci/drivers"
    script = (
        f'module load {QUDA} && touch "$QUDA_RESOURCE_PATH/tuned"; module purge; echo "${{QUDA_RESOURCE_PATH-unset}}"'
    )
    result = lattice.run(f"{node} bash -c '{script}'", env={**lattice.gpu_node, "XDG_CACHE_HOME": cache})
    assert succeeded(result).stdout == "unset\n"
    assert (cache / f"archstack/{QUDA}/sm_80-20b0/tuned").exists()


def test_a_tuning_cache_that_the_user_chose_is_kept(lattice):
    command = f"echo $QUDA_RESOURCE_PATH; module unload {QUDA}; echo $QUDA_RESOURCE_PATH"
    result = lattice.run(command, QUDA, env={**lattice.gpu_node, "QUDA_RESOURCE_PATH": "/mine"})
    assert succeeded(result).stdout == "/mine\n/mine\n"
