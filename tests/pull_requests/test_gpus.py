"""A job's sandbox, on a node with several GPUs. Plain files stand in for the devices."""

import pytest

from bot.sandbox import sandbox
from tests import hosts
from tests.support import require_overlays, run, succeeded

UUID = "GPU-{}abcdef0-1111-2222-3333-444455556666"


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Two of each vendor's. The driver numbers NVIDIA's device files in another order than nvidia-smi its GPUs."""
    require_overlays()
    (devices := tmp_path / "dev").joinpath("dri").mkdir(parents=True)
    for name in ("nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm", "kfd", "dri/renderD128", "dri/renderD129"):
        (devices / name).touch()
    for index, minor in ((0, 1), (1, 0)):
        (folder := tmp_path / f"driver/gpus/0000:0{index}:00.0").mkdir(parents=True)
        text = f"Model: \t\t NVIDIA A100\nGPU UUID: \t {UUID.format(index)}\nDevice Minor: \t {minor}\n"
        (folder / "information").write_text(text)
    monkeypatch.setattr("bot.sandbox.DEVICES", devices)
    monkeypatch.setattr("bot.sandbox.NVIDIA_DRIVER", tmp_path / "driver")
    return devices


def seen(node, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    script = f"find {node} -type f -printf '%P\\n'; env | grep VISIBLE; true"
    return set(succeeded(run([*sandbox([], with_gpus=True), "sh", "-c", script])).stdout.split())


def test_a_job_sees_only_the_nvidia_gpu_that_it_was_given(node, monkeypatch, tmp_path):
    variables = {**hosts.nvidia_gpus(tmp_path, "8.0", "8.0"), "CUDA_VISIBLE_DEVICES": "1"}
    own = {"nvidia0", "nvidiactl", "nvidia-uvm", f"CUDA_VISIBLE_DEVICES={UUID.format(1)}"}
    assert seen(node, monkeypatch, variables) == own
    assert seen(node, monkeypatch, {"CUDA_VISIBLE_DEVICES": ""}) == set()


def test_a_job_sees_only_the_amd_gpu_that_it_was_given(node, monkeypatch, tmp_path):
    variables = {**hosts.amd_gpus(tmp_path, 90010, 90010), "ROCR_VISIBLE_DEVICES": "1"}
    assert seen(node, monkeypatch, variables) == {"kfd", "dri/renderD129", "ROCR_VISIBLE_DEVICES=GPU-8000000000000002"}
