"""What every recipe must have, checked without building it."""

import json
import platform
import re

import pytest

from archstack.build.dry_run import extended_dry_run
from archstack.build.names import easystacks, own_easyconfigs, requests_for
from archstack.build.resolution import resolve
from archstack.selection import inspect_host
from archstack.targets import BUILD_HOST_VARIABLE, parse_target
from tests.support import REPO, InstalledStack, archstack, require, succeeded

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


def test_an_aarch64_host_is_given_its_own_flags_back_end_and_julia(empty_stack):
    names = [f"{name}-sc22.eb" for name in ("LLVM-15.0.0-GCCcore-12.3.0", "miniBUDE-Enzyme-1.0-clfork-2023a")]
    resolution = resolve(empty_stack.layout, [*names, "Julia-1.7.3-prebuilt.eb"], ())
    recipes = [resolution.recipes[module] for module in resolution.requested]
    lmod = inspect_host(empty_stack.layout).lmod
    output = extended_dry_run(recipes, "aarch64", parse_target("aarch64/neoverse_v1"), lmod)
    assert "-DLLVM_TARGETS_TO_BUILD='AArch64;NVPTX;AMDGPU'" in output
    assert re.search(r"ARCHFLAG=march\s+ARCH=armv8.4-a\+sve\S*\s+WGSIZE=64", output)
    assert "julia-1.7.3-linux-aarch64.tar.gz" in output


@pytest.mark.parametrize("family", FAMILIES)
def test_sc22_is_planned_to_its_last_dependency_without_a_network(empty_stack, family):
    command = ["build", "sc22", "--dry-run", "--json", "--target", f"{family}/generic", "--root", empty_stack.root]
    result = archstack(*command, env={BUILD_HOST_VARIABLE: family}, wrapper=[require("unshare"), "-rn"])
    plan = json.loads(succeeded(result).stdout)
    planned = {job["module"].replace("/", "-") for job in plan["jobs"]}
    wanted = {request.easyconfig.removesuffix(".eb") for request in requests_for("sc22")}
    assert {"GCCcore-12.3.0", "UCX-1.14.1-GCCcore-12.3.0"} <= planned
    left_out = {"Enzyme-0.0.280", "LULESH-Enzyme-1.0-clmpit-15.0.7-port"} if family == "aarch64" else set()
    assert wanted - planned == left_out


@pytest.mark.parametrize("family", FAMILIES)
def test_plain_easybuild_resolves_every_recipe_under_robot(empty_stack, dry_runs, family):
    names = [f"{re.sub('/[.]?', '-', module)}.eb" for module, targets in dry_runs.items() if family in targets]
    names = [name for name in names if "clcross" not in name]
    arguments = ["--target", f"{family}/generic", "--robot", "--dry-run", *names]
    result = empty_stack.archstack("eb", *arguments, env={BUILD_HOST_VARIABLE: family, "COLUMNS": "1000"})
    assert set(names) <= set(re.findall(r"[^/\s]+\.eb", succeeded(result).stdout))


def test_every_recipe_passes_easybuilds_style_check(empty_stack):
    result = succeeded(empty_stack.archstack("eb", "--check-style", *own_easyconfigs()))
    assert result.stdout.count("[PASS]") == len(own_easyconfigs())


@pytest.mark.parametrize("path", own_easyconfigs(), ids=lambda path: path.name)
def test_a_recipe_has_a_licence_and_pins_whatever_has_no_checksum(path):
    text = path.read_text()
    assert re.search(r"^spdx_license = .", text, re.MULTILINE)
    if re.search(r"': None\}", text):
        assert re.search(r"^source_commit = '[0-9a-f]{7,40}'|'commit': '[0-9a-f]{40}'|^# Pinned by", text, re.MULTILINE)


def test_the_workflow_builds_every_easystack_that_needs_upstreams_archives():
    workflow = (REPO / ".github/workflows/upstream.yml").read_text()
    for name in easystacks():
        assert name.startswith("quick") or f"easystack: {name}" in workflow
