"""What every recipe must have, checked without building it."""

import json
import re

import pytest

from archstack.build.dry_run import extended_dry_run
from archstack.build.lookup import default_easystacks, requests_for
from archstack.build.resolution import resolve
from archstack.model.repository import own_easyconfigs
from archstack.model.targets import BUILD_HOST_VARIABLE, parse_target
from archstack.stack.selection import inspect_host
from tests.support import REPO, InstalledStack, archstack, missing, refused, require, run, succeeded

FAMILIES = ["x86_64", "aarch64"]


@pytest.fixture(scope="module")
def empty_stack(tmp_path_factory):
    return InstalledStack(tmp_path_factory.mktemp("recipes") / "root")


@pytest.fixture(scope="module")
def dry_runs(empty_stack, tmp_path_factory):
    """Map each module to the targets for which its extended dry run has just passed."""
    folder = tmp_path_factory.mktemp("evidence")
    succeeded(empty_stack.archstack("evidence dry-run", "--in", folder))
    shown = json.loads(succeeded(empty_stack.archstack("evidence show", "--in", folder, "--json")).stdout)
    return {module: {each["target"] for each in runs} for module, runs in shown["recipes"].items()}


def test_every_recipe_passes_an_extended_dry_run(dry_runs):
    assert len(dry_runs) >= len(own_easyconfigs())
    assert all(dry_runs.values())


def test_the_artifact_passes_for_both_families(dry_runs):
    artifact = [module for module in dry_runs if re.search("sc22|clfork|MPIwrapper|MPItrampoline|Julia", module)]
    assert len(artifact) >= 14
    for module in [*artifact, "Enzyme/0.0.280-GCCcore-12.3.0", "OpenMPI/4.1.5-GCC-12.3.0"]:
        assert dry_runs[module] == set(FAMILIES), module


def test_each_gpu_variant_passes_for_its_vendors_targets(dry_runs):
    modules = [module for module in dry_runs if re.match("(Apollo|RAJA|QUDA|tmLQCD|lemon)/", module)]
    assert len(modules) == 16
    for module in modules:
        if "CUDA" in module:
            assert {"x86_64/cc80", "x86_64/cc90", "aarch64/cc90"} <= dry_runs[module], module
        else:
            assert dry_runs[module] == ({"x86_64/gfx90a"} if re.search("rocm|rompi", module) else set(FAMILIES)), module


def configure_lines(stack, target, *names):
    """Map each software to the words of its `cmake` command in an extended dry run."""
    resolution = resolve(stack.layout, list(names), ())
    recipes = [resolution.recipes[module] for module in resolution.requested]
    output = extended_dry_run(recipes, "x86_64", parse_target(target), inspect_host(stack.layout).lmod)
    lines = re.findall(r'running shell command " *cmake (.*)"', output)
    return {re.search(r"INSTALL_PREFIX=\S*/software/([^/]+)/[^/]+ ", line)[1]: set(line.split()) for line in lines}


@pytest.mark.parametrize("number", [80, 90])
def test_an_nvidia_target_reaches_each_configure_line(empty_stack, number):
    names = [path.name for path in own_easyconfigs() if path.name.endswith("-CUDA-12.1.1.eb")]
    lines = configure_lines(empty_stack, f"zen3/cc{number}", *names)
    assert {"-DENABLE_CUDA=ON", "-DENABLE_HIP=OFF"} <= lines["Apollo"] & lines["RAJA"]
    assert f"-DCUDA_ARCH=sm_{number}" in lines["RAJA"]
    assert {"-DQUDA_TARGET_TYPE=CUDA", f"-DQUDA_GPU_ARCH=sm_{number}"} <= lines["QUDA"]
    assert {"-DTM_USE_CUDA=ON", f"-DCMAKE_CUDA_ARCHITECTURES={number}"} <= lines["tmLQCD"]


def test_an_amd_target_reaches_each_configure_line(empty_stack):
    names = [path.name for path in own_easyconfigs() if re.search("rocm|rompi", path.name)]
    lines = configure_lines(empty_stack, "zen3/gfx90a", *names)
    assert {"-DENABLE_CUDA=OFF", "-DENABLE_HIP=ON"} <= lines["Apollo"] & lines["RAJA"]
    assert "-DHIP_HIPCC_FLAGS=--offload-arch=gfx90a" in lines["RAJA"]
    assert {"-DQUDA_TARGET_TYPE=HIP", "-DQUDA_GPU_ARCH=gfx90a", "-DGPU_TARGETS=gfx90a"} <= lines["QUDA"]
    assert {"-DTM_USE_HIP=ON", "-DCMAKE_HIP_ARCHITECTURES=gfx90a"} <= lines["tmLQCD"]
    # By its full path in ROCm, the compiler that links libquda.so would give it no RPATH.
    (linker,) = (word for word in lines["QUDA"] if word.startswith("-DCMAKE_HIP_COMPILER="))
    assert linker.endswith("clang++")
    assert "/software/" not in linker


@pytest.mark.parametrize(("variant", "option"), [("foss-2023a-OpenCV", "OPENCV"), ("GCC-12.3.0-JIT", "JIT_DTREE")])
def test_apollos_options_are_spelt_as_upstream_reads_them(empty_stack, variant, option):
    line = configure_lines(empty_stack, "zen3", f"Apollo-2.0.0-{variant}.eb")["Apollo"]
    assert {word for word in line if re.fullmatch("-DENABLE_.*=ON", word)} == {f"-DENABLE_{option}=ON"}


@pytest.mark.parametrize(
    ("name", "target", "reason"),
    [
        ("QUDA", "zen3", "it is for nvidia GPUs, so it needs a target such as cc80"),
        ("QUDA", "zen3/cc120", "CUDA 12.1 knows no GPU after cc90"),
        ("RAJA-0.14.0-GCC-12.3.0-Apollo-CUDA-12.1.1.eb", "zen3/cc100", "CUDA 12.1 knows no GPU after cc90"),
        ("tmLQCD-6.1.0-rompi-2025a-QUDA.eb", "zen3/cc80", "it is for amd GPUs"),
    ],
)
def test_an_unsupported_pair_is_refused_with_the_reason(empty_stack, name, target, reason):
    refused(empty_stack.archstack("build", name, "--target", target), reason)


def test_easybuilds_cuda_is_not_fetched_until_its_licence_is_accepted(empty_stack):
    result = empty_stack.archstack("build", "QUDA", "--target", "zen3/cc80", env={"ARCHSTACK_OFFLINE": "1"})
    refused(result, "add --accept-eula-for CUDA")


def test_an_aarch64_host_is_given_its_own_flags_back_end_and_julia(empty_stack):
    names = [f"{name}-sc22.eb" for name in ("LLVM-15.0.0-GCCcore-12.3.0", "miniBUDE-Enzyme-1.0-clfork-2023a")]
    resolution = resolve(empty_stack.layout, [*names, "Julia-1.7.3-prebuilt.eb"], ())
    recipes = [resolution.recipes[module] for module in resolution.requested]
    lmod = inspect_host(empty_stack.layout).lmod
    output = extended_dry_run(recipes, "aarch64", parse_target("aarch64/neoverse_v1"), lmod)
    assert "-DLLVM_TARGETS_TO_BUILD=AArch64 " in output
    assert re.search(r"ARCHFLAG=march\s+ARCH=armv8.4-a\+sve\S*\s+WGSIZE=64", output)
    assert "julia-1.7.3-linux-aarch64.tar.gz" in output


@pytest.mark.parametrize("family", FAMILIES)
def test_sc22_is_planned_to_its_last_dependency_without_a_network(empty_stack, family):
    command = ["build", "sc22", "--dry-run", "--json", "--target", f"{family}/generic", "--root", empty_stack.root]
    if run([*(no_network := [require("unshare"), "-rn"]), "true"]).returncode:
        missing("the right to make a user namespace")
    result = archstack(*command, env={BUILD_HOST_VARIABLE: family}, wrapper=no_network)
    plan = json.loads(succeeded(result).stdout)
    planned = {job["module"].replace("/", "-") for job in plan["jobs"]}
    wanted = {request.easyconfig.removesuffix(".eb") for request in requests_for("sc22")}
    assert {"GCCcore-12.3.0", "UCX-1.14.1-GCCcore-12.3.0"} <= planned
    left_out = {"Enzyme-0.0.280", "LULESH-Enzyme-1.0-clmpit-15.0.7-port"} if family == "aarch64" else set()
    assert wanted - planned == left_out


@pytest.mark.parametrize(
    ("name", "target", "total", "prebuilt"),
    re.findall(r"(?m)^\| `(\w+)` \| `(\S+)` \| (\d+) \| (\d+) \|", (REPO / "docs/guides/upstream.md").read_text()),
)
def test_an_easystack_bootstraps_no_gcc_and_is_as_large_as_the_manual_says(empty_stack, name, target, total, prebuilt):
    jobs = json.loads(succeeded(empty_stack.archstack("build", name, "--target", target, "--dry-run", "--json")).stdout)
    makers = {job["module"]: job["prebuilt_by"] for job in jobs["jobs"]}
    assert {maker for module, maker in makers.items() if module.startswith("GCCcore/")} == {"conda-forge"}
    assert (len(makers), sum(map(bool, makers.values()))) == (int(total), int(prebuilt))


@pytest.mark.parametrize("target", [*FAMILIES, "x86_64/cc80", "x86_64/gfx90a"])
@pytest.mark.thorough
def test_plain_easybuild_resolves_every_recipe_under_robot(empty_stack, dry_runs, target):
    family, _, accelerator = target.partition("/")
    modules = [module for module, targets in dry_runs.items() if target in targets and "clcross-" not in module]
    names = [f"{re.sub('/[.]?', '-', module)}.eb" for module in modules]
    arguments = ["--target", f"{family}/generic/{accelerator}".rstrip("/"), "--robot", "--dry-run", *names]
    result = empty_stack.archstack("eb", *arguments, env={BUILD_HOST_VARIABLE: family, "COLUMNS": "1000"})
    assert set(names) < set(re.findall(r"[^/\s]+\.eb", succeeded(result).stdout))


def test_every_recipe_passes_easybuilds_style_check(empty_stack):
    result = succeeded(empty_stack.archstack("eb", "--check-style", *own_easyconfigs()))
    assert result.stdout.count("[PASS]") == len(own_easyconfigs())


@pytest.mark.parametrize("path", own_easyconfigs(), ids=lambda path: path.name)
def test_a_recipe_has_a_licence_and_pins_whatever_has_no_checksum(path):
    text = path.read_text()
    assert re.search(r"^spdx_license = .", text, re.MULTILINE)
    if re.search(r"': None\}", text):
        assert re.search(r"^source_commit = '[0-9a-f]{7,40}'|'commit': '[0-9a-f]{40}'", text, re.MULTILINE)


def test_the_workflow_builds_every_easystack_that_needs_upstreams_archives():
    workflow = (REPO / ".github/workflows/upstream.yml").read_text()
    for name in default_easystacks():
        assert name.startswith("quick") or f"easystack: {name}" in workflow
