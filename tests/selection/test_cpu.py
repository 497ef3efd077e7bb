import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from archstack.model.targets import CPUS, HIDEABLE_FLAGS, cpu_named
from archstack.model.tuning import required_flags
from archstack.stack.selection import select
from tests import hosts
from tests.support import CPU_DESCRIPTIONS, InstalledStack, refused, succeeded

# Worked out from each processor's documented instruction sets, not from the selector.
BEST_TREE = {
    "x86_64/generic": "rhel6-piledriver rhel7-ivybridge scientific7-k10 scientific7-piledriver rhel7-x86_64_v3"
    " scientificfermi6-bulldozer scientificfermi6-piledriver",
    "x86_64/intel/haswell": "rhel7-broadwell rhel7-haswell ubuntu18.04-broadwell ubuntu24.04-alderlake"
    " ubuntu26.04-arrowlake_s",
    "x86_64/intel/skylake_avx512": "rhel7-skylake_avx512",
    "x86_64/intel/cascadelake": "centos7-cascadelake",
    "x86_64/intel/sapphirerapids": "unknown-sapphirerapids",
    "x86_64/amd/zen2": "rhel7-zen",  # Zen 2 only added instructions that its tree is compiled without
    "x86_64/amd/zen3": "ubuntu20.04-zen3",
    "x86_64/amd/zen4": "rocky8.5-zen4",
    "x86_64/amd/zen5": "rocky9-zen5 rocky9-zen6",
    "aarch64/generic": "amazon-cortex_a72 centos7-thunderx2",
    "aarch64/neoverse_n1": "amazon-neoverse_n1 asahi-m1 asahi-m2 ubuntu22.04-ampere1 ubuntu22.04-ampere1a",
    "aarch64/neoverse_v1": "amazon-neoverse_v1 rhel8-neoverse_v1",
    "aarch64/a64fx": "rocky8-a64fx",
    "aarch64/nvidia/grace": "rhel9-neoverse_v2 ubuntu22.04-neoverse_v2 ubuntu26.04-olympus",
    "aarch64/aws/graviton4": "unknown-neoverse_v2 rhel9-neoverse_n2 ubuntu22.04-neoverse_n2 ubuntu24.04-neoverse_v3ae",
    "ppc64le/generic": "centos7-power8le",
    "ppc64le/power9le": "rhel8-power9 unknown-power10",
    "riscv64/generic": "sifive-u74mc",
    "riscv64/spacemit/x60": "debian13-x60 spacemit-x60",
}
EXPECTED = {f"linux-{name}": tree for tree, names in BEST_TREE.items() for name in names.split()}
WITH_FLAGS = [name for name, tree in EXPECTED.items() if tree.startswith(("x86", "aarch")) and "generic" not in tree]
LINUX_DESCRIPTIONS = sorted(path.name for path in CPU_DESCRIPTIONS.glob("linux-*"))


@pytest.fixture(scope="module")
def full_stack(tmp_path_factory):
    stack = InstalledStack(tmp_path_factory.mktemp("full"))
    hosts.install_trees(stack, *(cpu.path for cpu in CPUS))
    return stack


def chosen(stack, variables):
    return select(stack.layout, variables).variable("SOFTWARE_SUBDIR")


@pytest.mark.parametrize("name", LINUX_DESCRIPTIONS)
def test_every_description_of_archspec_gets_its_best_safe_tree(full_stack, tmp_path, name):
    tree = chosen(full_stack, hosts.cpu(tmp_path, name))
    assert tree == EXPECTED[name]
    if flags := hosts.flags_of(hosts.description(name)):
        assert set(required_flags(cpu_named(tree))) <= flags


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_random_flags_and_trees_never_give_an_unsafe_or_a_needlessly_poor_tree(tmp_path_factory, data):
    name = data.draw(st.sampled_from(WITH_FLAGS))
    family, all_flags = EXPECTED[name].partition("/")[0], hosts.flags_of(hosts.description(name))
    known = [cpu for cpu in CPUS if cpu.family == family]
    relevant = sorted(all_flags & {*HIDEABLE_FLAGS, *(flag for cpu in known for flag in required_flags(cpu))})
    hidden = data.draw(st.sets(st.sampled_from(relevant), max_size=4))
    installed = data.draw(st.sets(st.sampled_from(known))) | {known[-1]}
    folder = tmp_path_factory.mktemp("host")
    stack = InstalledStack(folder)
    hosts.install_trees(stack, *(cpu.path for cpu in installed))

    tree = cpu_named(chosen(stack, hosts.cpu(folder, name, without=hidden)))

    safe = [cpu for cpu in installed if set(required_flags(cpu)) <= all_flags - hidden]
    assert tree in safe
    rivals = [cpu for cpu in safe if cpu.vendors == tree.vendors or tree.is_generic]
    assert not any(set(required_flags(cpu)) > set(required_flags(tree)) for cpu in rivals)


@pytest.mark.parametrize(
    ("name", "hidden", "tree"),
    [
        ("linux-ubuntu20.04-zen3", ["pku"], "x86_64/amd/zen3"),
        ("linux-rocky9-zen5", hosts.ZEN5_GUEST_LACKS, "x86_64/amd/zen5"),
        ("linux-unknown-sapphirerapids", ["waitpkg", "cldemote", "serialize"], "x86_64/intel/sapphirerapids"),
        ("linux-amazon-neoverse_v1", ["paca", "pacg", "rng", "sm3", "sm4", "dgh"], "aarch64/neoverse_v1"),
    ],
)
def test_field_case_1_a_hidden_flag_that_does_not_matter_does_not_demote(full_stack, tmp_path, name, hidden, tree):
    assert chosen(full_stack, hosts.cpu(tmp_path, name, without=hidden)) == tree


def test_field_case_2_a_raspberry_pi_4_gets_generic(full_stack, tmp_path):
    text = "processor\t: 0\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\nCPU part\t: 0xd08\n"
    assert chosen(full_stack, hosts.cpu(tmp_path, "pi", text=text)) == "aarch64/generic"


def test_a_neoverse_v2_with_every_option_is_not_taken_for_grace(full_stack, tmp_path):
    grace = hosts.description("linux-ubuntu22.04-neoverse_v2")
    axion = hosts.with_flags(grace, hosts.flags_of(grace) | {"rng"})
    assert chosen(full_stack, hosts.cpu(tmp_path, "axion", text=axion)) == "aarch64/google/axion"


@pytest.mark.parametrize(
    ("installed", "tree"),
    [
        (["x86_64/amd/zen2", "x86_64/intel/icelake", "x86_64/generic"], "x86_64/amd/zen2"),
        (["x86_64/intel/haswell", "x86_64/intel/icelake", "x86_64/generic"], "x86_64/intel/icelake"),
        (["x86_64/amd/zen5", "x86_64/intel/sapphirerapids", "x86_64/generic"], "x86_64/generic"),
    ],
)
def test_the_same_vendor_comes_first_and_another_before_generic(stack, tmp_path, installed, tree):
    hosts.install_trees(stack, *installed)
    assert chosen(stack, hosts.zen4(tmp_path)) == tree


def test_a_tree_without_modules_is_not_installed(stack, tmp_path):
    hosts.install_trees(stack, "x86_64/amd/zen2")
    stack.tree("x86_64/amd/zen4").software.mkdir(parents=True)
    assert chosen(stack, hosts.zen4(tmp_path)) == "x86_64/amd/zen2"


def test_a_host_that_runs_no_installed_tree_is_told_so(stack, tmp_path):
    hosts.install_trees(stack, "x86_64/amd/zen4", "x86_64/common")
    report = json.loads(succeeded(stack.archstack("detect", "--json", env=hosts.zen2(tmp_path))).stdout)
    assert report["cpu"] is None
    assert "--target generic" in report["notes"][0]


def test_our_override_outranks_that_of_eessi(full_stack, tmp_path):
    variables = {**hosts.zen4(tmp_path), "EESSI_SOFTWARE_SUBDIR_OVERRIDE": "x86_64/amd/zen2"}
    assert chosen(full_stack, variables) == "x86_64/amd/zen2"
    variables["ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE"] = "x86_64/generic"
    assert chosen(full_stack, variables) == "x86_64/generic"


def test_an_override_that_the_host_cannot_run_is_obeyed_with_a_warning(full_stack, tmp_path):
    variables = {**hosts.zen2(tmp_path), "ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE": "x86_64/amd/zen4"}
    selection = select(full_stack.layout, variables)
    assert selection.variable("SOFTWARE_SUBDIR") == "x86_64/amd/zen4"
    assert "may not be able to run" in selection.value("notice")


def test_explain_names_the_flag_that_ruled_out_each_better_tree(full_stack, tmp_path):
    output = succeeded(full_stack.archstack("detect", "--explain", env=hosts.zen2(tmp_path))).stdout
    assert re.search(r"x86_64/amd/zen3 +ruled out: this CPU lacks vaes vpclmulqdq\n", output)
    assert re.search(r"x86_64/amd/zen4 +ruled out: .*avx512f", output)
    assert re.search(r"x86_64/amd/zen2 +chosen", output)


def test_detect_names_the_hosts_target_before_anything_is_built(stack, tmp_path):
    report = json.loads(succeeded(stack.archstack("detect", "--json", env=hosts.zen4(tmp_path))).stdout)
    assert (report["cpu"], report["detected_cpu"]) == (None, "x86_64/amd/zen4")
    assert not stack.root.exists()


@pytest.mark.parametrize(
    ("name", "value", "phrase"),
    [
        ("ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE", "x86_64/amd/zen9", "choose from: x86_64/intel/sapphirerapids"),
        ("ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE", "aarch64/generic", "not an installed x86_64 tree"),
        ("ARCHSTACK_PROC_CPUINFO", "/nonexistent", "correct or unset it"),
        ("ARCHSTACK_MACHINE_TYPE", "sparc", "no tree for sparc"),
    ],
)
def test_detect_refuses_bad_settings(full_stack, tmp_path, name, value, phrase):
    refused(full_stack.archstack("detect", env={**hosts.zen4(tmp_path), name: value}), phrase)
