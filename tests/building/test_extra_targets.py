"""A site adds CPUs and GPUs that archstack does not list."""

import json

import archspec.cpu
import pytest

from archstack.model.targets import CPUS, KnownTargets, Target, every_cpu, is_tree, parse_target
from archstack.model.tuning import required_flags, tuning_for
from archstack.stack.selection import select
from tests import hosts
from tests.binaries import User, mirror
from tests.publishing import Builder
from tests.support import CPU_DESCRIPTIONS, InstalledStack, refused, succeeded

BROADWELL = "x86_64/intel/broadwell"
UNLISTED = {cpu.microarchitecture: cpu for cpu in every_cpu() if cpu not in CPUS}
# archspec's descriptions of real hosts end with the name of their CPU.
DESCRIBED = [path.name for path in CPU_DESCRIPTIONS.glob("linux-*") if path.name.rpartition("-")[2] in UNLISTED]


def repository(folder, extra):
    (folder / "archstack.toml").write_text(f"format = 1\nextra_targets = {extra!r}\n")
    return ["--repo", folder]


def test_every_cpu_of_our_families_has_a_tree_flags_and_a_place_before_its_ancestors():
    families = {cpu.family for cpu in CPUS}
    order = [cpu.microarchitecture for cpu in every_cpu() if not cpu.compiler_flags]
    assert set(order) == {name for name, each in archspec.cpu.TARGETS.items() if each.family.name in families}
    for cpu in UNLISTED.values():
        assert is_tree(cpu.path)
        assert parse_target(cpu.microarchitecture).cpu == cpu
        assert tuning_for(cpu, "gcc", "14.3.0").flags
        for ancestor in archspec.cpu.TARGETS[cpu.microarchitecture].ancestors:
            assert order.index(cpu.microarchitecture) < order.index(ancestor.name)
        # These two add no instruction to their families' generic code.
        assert required_flags(cpu) or cpu.microarchitecture in ("power8le", "u74mc")


@pytest.mark.parametrize("name", sorted(DESCRIBED))
def test_a_host_gets_the_extra_tree_of_its_own_cpu(stack, tmp_path, name):
    cpu = UNLISTED[name.rpartition("-")[2]]
    hosts.install_trees(stack, cpu.path, f"{cpu.family}/generic")
    assert select(stack.layout, hosts.cpu(tmp_path, name)).variable("SOFTWARE_SUBDIR") == cpu.path


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("linux-rhel7-haswell", "broadwell"),
        ("linux-rhel7-ivybridge", "x86_64_v3"),
        ("linux-amazon-cortex_a72", "armv8.2a"),
        ("linux-amazon-neoverse_v1", "armv9.0a"),
        ("linux-rhel8-power9", "power10le"),
    ],
)
def test_a_poorer_host_does_not(stack, tmp_path, name, extra):
    cpu = UNLISTED[extra]
    hosts.install_trees(stack, cpu.path, f"{cpu.family}/generic")
    assert select(stack.layout, hosts.cpu(tmp_path, name)).variable("SOFTWARE_SUBDIR") == f"{cpu.family}/generic"


def test_only_a_repository_adds_one(stack, tmp_path):
    building = ["build", "quick", "quick-gpu", "--dry-run", "--json"]
    refused(stack.archstack(*building, "--target=broadwell"), f'extra_targets = ["{BROADWELL}"]')
    refused(stack.archstack(*building, "--target=cc75"), 'extra_targets = ["accel/nvidia/cc75"]')
    refused(stack.archstack(*building, *repository(tmp_path, ["broadwel"])), "Did you mean 'broadwell'")
    repo = repository(tmp_path, [BROADWELL, "accel/nvidia/cc75", "gfx906"])
    jobs = json.loads(succeeded(stack.archstack(*building, "--target=all", *repo)).stdout)["jobs"]
    flags = {job["tree"]: job["flags"] for job in jobs}
    assert "-march=broadwell" in flags[BROADWELL]
    assert {"x86_64/generic/accel/nvidia/cc75", "x86_64/generic/accel/amd/gfx906"} <= flags.keys()
    host = hosts.cpu(tmp_path, "linux-rhel7-broadwell") | hosts.nvidia_gpus(tmp_path, "7.5")
    jobs = json.loads(succeeded(stack.archstack(*building, *repo, env=host)).stdout)["jobs"]
    assert jobs[-1]["tree"] == f"{BROADWELL}/accel/nvidia/cc75"
    assert KnownTargets.including([Target(CPUS[0])]) == KnownTargets()


def test_its_software_reaches_a_user_who_has_no_repository(signer, tmp_path):
    builder = Builder(tmp_path, signer)
    records = [builder.install("App", subdir=tree) for tree in (BROADWELL, "x86_64/intel/haswell")]
    succeeded(mirror(tmp_path / "mirror", signer, builder.tarball(), *map(builder.tarball, records)))
    (home := tmp_path / "home").mkdir()
    user = User(home, str(tmp_path / "mirror"), signer)
    succeeded(user.pull("App", env=hosts.cpu(tmp_path, "linux-rhel7-broadwell")))
    assert [tree.subdir for tree in InstalledStack(user.root).layout.installed_trees()] == [BROADWELL]


def test_a_p550_is_told_by_its_extensions(stack, tmp_path):
    hosts.install_trees(stack, *(cpu.path for cpu in CPUS))
    text = hosts.description("linux-sifive-u74mc").replace("rv64imafdc", "rv64imafdch_zicsr_zifencei_zba_zbb_sscofpmf")
    variables = hosts.cpu(tmp_path, "p550", text=text)
    assert select(stack.layout, variables).variable("SOFTWARE_SUBDIR") == "riscv64/sifive/p550"
