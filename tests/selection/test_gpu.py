import json
import os
import signal

import pytest

from archstack.stack.selection import inspect_host, select
from tests import hosts
from tests.support import refused, succeeded

TREES = ("nvidia/cc70", "nvidia/cc80", "nvidia/cc86", "nvidia/cc90", "amd/gfx900")


@pytest.fixture
def gpu_stack(stack, tmp_path, monkeypatch):
    for name, value in hosts.zen4(tmp_path).items():
        monkeypatch.setenv(name, value)
    hosts.install_trees(stack, "x86_64/amd/zen4", *(f"x86_64/amd/zen4/accel/{tree}" for tree in TREES))
    return stack


def detect(stack, variables):
    return json.loads(succeeded(stack.archstack("detect", "--json", env=variables)).stdout)


def chosen(stack, variables):
    selection = select(stack.layout, variables)
    assert selection.error is None
    return (selection.variable("ACCELERATOR_TARGET") or "none").rpartition("/")[2]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 'NVIDIA-SMI has failed because it could not communicate with the driver.'; exit 9", "status 9: NVIDIA"),
        ("echo 'No devices were found'; exit 6", "No devices were found"),
        ("echo 'No devices were found'", "listed no GPU"),
        ("echo '[N/A]'", "listed no GPU"),
        ("echo 'GPU-0a, [N/A]'", "no compute capability"),
        ("echo 'GPU-0a, 8.0'; echo 'GPU-0b, [N/A]'", "no compute capability"),
        ("echo 'GPU-0a, 8.0'; echo 'Unable to determine the device handle for GPU1' >&2; exit 15", "status 15"),
        ("echo 'error, see 8.0'", "no compute capability"),
        (":", "listed no GPU"),
        ("exec sleep 600", "did not answer"),
    ],
)
def test_field_case_3_a_failing_tool_means_cpu_modules_and_a_reason(gpu_stack, tmp_path, script, reason):
    report = detect(gpu_stack, hosts.nvidia_smi(tmp_path, script))
    assert (report["cpu"], report["accelerator"], report["detected_accelerator"]) == ("x86_64/amd/zen4", None, None)
    assert reason in report["notes"][0]


def test_field_case_3_selection_does_not_wait_for_a_process_that_its_signal_cannot_reach(gpu_stack, tmp_path):
    # In a session of its own and with the pipe still open, it is as good as one that is stuck in the driver.
    pid_file = tmp_path / "pid"
    variables = hosts.nvidia_smi(tmp_path, f"setsid sh -c 'echo $$ > {pid_file}; exec sleep 600'")
    report = detect(gpu_stack, variables)
    os.kill(int(pid_file.read_text()), signal.SIGKILL)  # raises if selection outlasted it
    assert report["accelerator"] is None


@pytest.mark.parametrize(
    ("capabilities", "visible", "tree"),
    [
        (["8.9", "8.0"], None, "cc80"),
        (["8.0", "8.9"], None, "cc80"),
        (["8.9", "8.6", "8.9"], None, "cc86"),
        (["9.0", "8.0"], None, "none"),
        (["8.0", "9.0"], None, "none"),
        (["9.0", "8.0"], "0", "cc90"),
        (["9.0", "8.0"], "1", "cc80"),
        (["9.0", "8.0"], "GPU-1abc", "cc80"),
        (["9.0", "8.0"], "1,7,0", "cc80"),
        (["9.0", "8.0"], "", "none"),
        (["9.0", "8.0"], "-1", "none"),
        (["8.0", "8.0"], "MIG-5c89852c-d268-c3f3-1b07-005d5ae1dc3f", "cc80"),
        (["[N/A]", "8.0"], "1", "cc80"),
    ],
)
def test_field_case_4_unlike_gpus_get_what_all_visible_ones_run(gpu_stack, tmp_path, capabilities, visible, tree):
    variables = hosts.nvidia_gpus(tmp_path, *capabilities)
    if visible is not None:
        variables["CUDA_VISIBLE_DEVICES"] = visible
    assert chosen(gpu_stack, variables) == tree


def test_field_case_4_gpus_with_no_tree_in_common_get_the_same_notice_in_any_order(gpu_stack, tmp_path):
    notes = [
        detect(gpu_stack, hosts.nvidia_gpus(tmp_path, *pair))["notes"] for pair in (("9.0", "8.0"), ("8.0", "9.0"))
    ]
    assert notes[0] == notes[1]
    assert "no tree runs on all the visible GPUs (nvidia/cc80 nvidia/cc90)" in notes[0][0]


@pytest.mark.parametrize(("capability", "tree"), [("8.9", "cc86"), ("7.5", "cc70"), ("12.0", None), ("6.1", None)])
def test_field_case_5_nvidia_falls_back_within_its_major_version(gpu_stack, tmp_path, capability, tree):
    report = detect(gpu_stack, hosts.nvidia_gpus(tmp_path, capability))
    assert report["accelerator"] == (tree and f"accel/nvidia/{tree}")
    assert report["detected_accelerator"] == f"accel/nvidia/cc{capability.replace('.', '')}"


def test_field_case_5_a_gfx_target_matches_only_itself(gpu_stack, tmp_path):
    variables = hosts.amd_gpus(tmp_path, 90010, 90010)
    report = detect(gpu_stack, variables)
    assert (report["detected_accelerator"], report["accelerator"]) == ("accel/amd/gfx90a", None)
    hosts.install_trees(gpu_stack, "x86_64/amd/zen4/accel/amd/gfx90a")
    assert chosen(gpu_stack, variables) == "gfx90a"


@pytest.mark.parametrize(
    ("visible", "tree"),
    [
        ({}, "none"),
        ({"ROCR_VISIBLE_DEVICES": "10"}, "gfx942"),
        ({"ROCR_VISIBLE_DEVICES": "GPU-800000000000000b"}, "gfx942"),
        ({"HIP_VISIBLE_DEVICES": "0,2"}, "gfx900"),
        ({"ROCR_VISIBLE_DEVICES": "10,0", "HIP_VISIBLE_DEVICES": "0"}, "gfx942"),
    ],
)
def test_amd_gpus_follow_the_visibility_variables(gpu_stack, tmp_path, visible, tree):
    hosts.install_trees(gpu_stack, "x86_64/amd/zen4/accel/amd/gfx942")
    assert chosen(gpu_stack, {**hosts.amd_gpus(tmp_path, *[90000] * 10, 90402), **visible}) == tree


def test_an_amd_gpu_that_the_job_may_not_read_is_left_out(gpu_stack, tmp_path):
    variables = hosts.amd_gpus(tmp_path, 110000, 90000)
    (tmp_path / "topology/nodes/1/properties").unlink()
    assert chosen(gpu_stack, variables) == "gfx900"


@pytest.mark.parametrize("version", [100306, 90012, 110003])
def test_a_cpus_own_gpu_does_not_turn_off_the_card_beside_it(gpu_stack, tmp_path, version):
    variables = {**hosts.amd_gpus(tmp_path, version), **hosts.nvidia_gpus(tmp_path, "8.6")}
    assert chosen(gpu_stack, variables) == "cc86"
    assert select(gpu_stack.layout, variables).values("notice") == []


def test_before_anything_is_built_the_card_is_the_target(stack, tmp_path):
    variables = {**hosts.amd_gpus(tmp_path, 100306), **hosts.nvidia_gpus(tmp_path, "8.9")}
    assert inspect_host(stack.layout, True, variables).best_target.accelerator.name == "cc89"


def test_a_gpu_without_a_tree_beside_one_of_its_vendor_is_named(gpu_stack, tmp_path):
    report = detect(gpu_stack, hosts.nvidia_gpus(tmp_path, "6.1", "9.0"))
    assert report["accelerator"] == "accel/nvidia/cc90"
    assert "nvidia/cc61, so it is passed over; hide it" in report["notes"][0]


@pytest.mark.parametrize(
    ("name", "tree"),
    [
        ("Tesla V100-SXM2-32GB", "cc70"),
        ("Tesla T4", "cc70"),
        ("NVIDIA A100-PCIE-40GB", "cc80"),
        ("NVIDIA A100 80GB PCIe", "cc80"),
        ("NVIDIA A40", "cc86"),
        ("NVIDIA RTX A1000", "cc86"),
        ("Tesla K80", "none"),
    ],
)
def test_a_driver_that_is_too_old_for_compute_cap_is_asked_for_the_name(gpu_stack, tmp_path, name, tree):
    variables = hosts.nvidia_gpus_with_an_old_driver(tmp_path, name)
    assert chosen(gpu_stack, variables) == tree
    assert "driver 525 or later" in select(gpu_stack.layout, variables).value("gpu_reason")


@pytest.mark.parametrize(
    ("under", "expected"),
    [(["generic"], "generic"), (["generic", "amd/zen2"], "amd/zen2"), (["amd/zen5", "generic"], "generic")],
)
def test_the_accelerator_tree_may_be_under_any_cpu_tree_that_the_host_runs(stack, tmp_path, under, expected):
    hosts.install_trees(stack, "x86_64/amd/zen4", "x86_64/common")
    for tree in under:
        hosts.install_trees(stack, f"x86_64/{tree}", f"x86_64/{tree}/accel/nvidia/cc80")
    report = detect(stack, {**hosts.zen4(tmp_path), **hosts.nvidia_gpus(tmp_path, "8.0")})
    order = dict.fromkeys([f"{expected}/accel/nvidia/cc80", "amd/zen4", expected, "generic", "common"])
    assert report["module_path"][:-1] == [str(stack.tree(f"x86_64/{tree}").modules) for tree in order]


def test_the_sites_trees_come_before_the_stacks(gpu_stack, tmp_path):
    site = gpu_stack.root / "host_injections/2026.12/software/linux/x86_64/amd/zen4"
    folders = (site / "accel/nvidia/cc89", site, site.with_name("zen2"))
    for folder in (*folders, site.with_name("zen5")):
        (folder / "modules/all").mkdir(parents=True)
    report = detect(gpu_stack, hosts.nvidia_gpus(tmp_path, "8.9"))
    assert report["module_path"][:4] == [
        *(f"{folder}/modules/all" for folder in folders),
        str(gpu_stack.tree("x86_64/amd/zen4").modules),
    ]


def test_overrides_need_no_gpu(gpu_stack):
    variables = {"ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "", "EESSI_ACCELERATOR_TARGET_OVERRIDE": "accel/nvidia/cc89"}
    assert chosen(gpu_stack, variables) == "cc86"
    assert chosen(gpu_stack, {**variables, "ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "none"}) == "none"


@pytest.mark.parametrize(
    ("override", "phrase"),
    [("cc80", "write accel/nvidia/cc80"), ("accel/nvidia/../..", "not a target"), ("accel/amd/gfx90a", "no such tree")],
)
def test_a_bad_accelerator_override_is_refused(gpu_stack, override, phrase):
    refused(gpu_stack.archstack("detect", env={"ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": override}), phrase)
