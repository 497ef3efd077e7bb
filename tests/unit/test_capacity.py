import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archstack.plumbing.files import write_atomically
from archstack.schedulers.capacity import BYTES_PER_COMPILER, Capacity

GIB = 2**30


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("EASYBUILD_PARALLEL", "EASYBUILD_MAX_PARALLEL"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("cores", "gib", "builds", "compilers"),
    [(1, 64, 1, 1), (2, 24, 2, 2), (2, 2, 1, 1), (8, 32, 2, 8), (16, 12, 1, 8), (128, 512, 21, 16)],
)
def test_some_machines(cores, gib, builds, compilers):
    capacity = Capacity(cores, gib * GIB)
    assert (capacity.builds, capacity.compilers_per_build) == (builds, compilers)


@given(st.integers(1, 512), st.integers(0, 2**42))
def test_all_builds_together_fit_into_memory(cores, memory):
    capacity = Capacity(cores, memory)
    assert 1 <= capacity.builds <= cores
    assert capacity.builds * capacity.compilers_per_build <= max(1, memory // BYTES_PER_COMPILER)


def test_a_users_own_width_counts(monkeypatch):
    monkeypatch.setenv("EASYBUILD_PARALLEL", "2")
    assert Capacity(16, 24 * GIB).builds == 8


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/step", {"job/memory.max": 2 * GIB, "job/step/memory.max": "max", "job/step/cpu.max": "50000 100000"}),
        (
            "4:memory:/job\n3:cpu,cpuacct:/job",
            {
                "memory/job/memory.limit_in_bytes": 2 * GIB,
                **{"cpu,cpuacct/cpu.cfs_quota_us": 100000, "cpu,cpuacct/cpu.cfs_period_us": 100000},
                **{"cpu,cpuacct/job/cpu.cfs_quota_us": -1, "cpu,cpuacct/job/cpu.cfs_period_us": 100000},
            },
        ),
    ],
)
def test_the_limits_of_a_job_or_a_container_count(tmp_path, monkeypatch, groups, files):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    write_atomically(tmp_path / "proc/meminfo", "MemTotal: 99999999 kB\nMemAvailable:   67108864 kB\n")
    assert Capacity.of_this_process(tmp_path) == Capacity(8, 64 * GIB)
    assert Capacity.of_this_process(tmp_path).variables == {}
    write_atomically(tmp_path / "proc/self/cgroup", f"{groups}\n")
    for name, text in files.items():
        write_atomically(tmp_path / "sys/fs/cgroup" / name, f"{text}\n")
    assert Capacity.of_this_process(tmp_path) == Capacity(1, 2 * GIB)
    assert Capacity.of_this_process(tmp_path).variables == {"EASYBUILD_MAX_PARALLEL": "1"}
