import json
import random
from collections import Counter
from pathlib import Path

import pytest

from archstack.model import resources
from archstack.model.adaptations import setting_for
from archstack.model.targets import CPUS, parse_target
from tests.support import refused, succeeded, write_recipe


def test_all_plans_each_tool_once_and_each_program_for_every_target_that_it_supports(stack):
    plan = json.loads(stack.build("quick", "quick-gpu", "--target", "all", "--dry-run", "--json").stdout)
    assert not stack.root.exists()
    trees = {}
    for job in plan["jobs"]:
        trees.setdefault(job["module"].partition("/")[0], []).append(job["tree"])
    assert trees.pop("LULESH-Enzyme") == [cpu.path for cpu in CPUS if cpu.family in ("x86_64", "aarch64")]
    assert trees.pop("buildenv") == [cpu.path for cpu in CPUS if cpu.family == "x86_64"]
    gpus = [f"nvidia/cc{number}" for number in (70, 80, 86, 89, 90, 100, 120)]
    gpus += [f"amd/gfx{number}" for number in ("908", "90a", "1030", "1100", "1101")]
    assert trees.pop("PairEnergy") == [f"x86_64/generic/accel/{gpu}" for gpu in gpus]
    assert Counter(tree for listed in trees.values() for tree in listed) == {"x86_64/common": len(trees)}
    unsupported = {item["target"] for item in plan["unsupported"]}
    assert {"x86_64/generic/accel/amd/gfx942", "riscv64/generic"} <= unsupported


def test_intels_recipes_are_planned(stack):
    jobs = stack.build_report("intel-2024a.eb", "HPL-2.3-intel-2024a.eb", "--target=icelake", "--dry-run")
    assert jobs["imkl", "x86_64/common"]["reason"] == "not installed"
    assert "-march=icelake" in jobs["HPL", "x86_64/intel/icelake"]["flags"]


def test_cpu_software_never_goes_under_accel(stack):
    jobs = stack.build_report("quick", "--target", "zen3/cc80", "--target", "zen3/cc90", "--dry-run")
    assert [tree for software, tree in jobs if software == "LULESH-Enzyme"] == ["x86_64/amd/zen3"]


def test_gpu_software_needs_a_target_that_it_supports(stack):
    refused(stack.archstack("build", "quick-gpu", "--target", "zen3"), "needs a target such as cc80")
    refused(stack.archstack("build", "quick-gpu", "--target", "zen3/gfx942"), "LLVM 15 does not know gfx942")
    result = stack.archstack("eb", "--target=zen3", "-x", "PairEnergy-1.0-clompi-15.0.7-HIP.eb")
    assert result.returncode != 0
    assert "cannot be built for x86_64/amd/zen3" in " ".join(result.stderr.split())


def test_cuda_is_not_touched_until_its_licence_is_accepted(stack):
    refused(stack.archstack("build", "quick-gpu", "--target", "cc80"), "--accept-eula-for CUDA", "docs.nvidia.com")
    assert stack.layout.installed_trees() == []
    result = stack.archstack("eb", "CUDA-12.9.86-prebuilt.eb")
    assert result.returncode != 0
    assert "--accept-eula-for" in result.stderr


def test_the_target_sets_easybuilds_gpu_capabilities(stack):
    for target, recipe, argument in (("cc120", "CUDA-12.9.86", "SM=120"), ("gfx908", "HIP", "GFX=gfx908")):
        options = ["--accept-eula-for=CUDA", "--output-style=no_color"]
        result = stack.archstack(
            "eb", f"--target={target}", "-x", *options, f"PairEnergy-1.0-clompi-15.0.7-{recipe}.eb"
        )
        assert f"pair-energy {argument}" in succeeded(result).stdout
    assert stack.layout.installed_trees() == []


def test_a_recipe_that_cannot_be_planned_is_named_and_stops_no_other(stack, tmp_path):
    good = write_recipe(tmp_path, "Good")
    lacking = write_recipe(tmp_path, "Lacking", "dependencies = [('Nowhere', '1.0')]")
    raising = write_recipe(tmp_path, "Raising", "local_number = 1 / 0")
    result = stack.archstack("build", lacking, good, raising, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == 2
    assert [(job["module"], job["result"]) for job in report["jobs"]] == [("Good/1.0", "built")]
    assert report["left_out"].keys() == {str(lacking), str(raising)}
    assert "Lacking-1.0.eb needs Nowhere/1.0" in result.stderr
    assert "Lacking-1.0.eb, Raising-1.0.eb could not be planned" in result.stderr


def test_a_seeded_sample_of_easybuilds_recipes_is_planned(stack):
    folder = resources.easybuilds_recipe_folders()[0]
    names = sorted(path.name for path in folder.glob("?/*/*-GCC*-1[2-5].[23].0.eb"))
    sample = random.Random(1).sample(names, 12)
    sample += ["HPL-2.3-intel-2024a.eb", "FFTW-3.3.10-NVHPC-25.3-CUDA-12.8.0.eb", "Ninja-1.13.2-GCCcore-15.2.0.eb"]
    sample += ["NCCL-2.26.6-GCCcore-14.2.0-CUDA-12.8.0.eb", "maturin-1.8.3-GCCcore-14.2.0.eb"]
    sample += ["hipBLAS-3.2.0-llvm-compilers-20.1.8-CUDA-12.9.1.eb"]
    report = json.loads(stack.build(*sample, "--target=zen5/cc90", "--dry-run", "--json").stdout)
    jobs = {Path(job["easyconfig"]).name: job for job in report["jobs"]}
    assert set(sample) <= jobs.keys()
    assert jobs["FFTW-3.3.10-NVHPC-25.3-CUDA-12.8.0.eb"]["flags"] == "-tp zen4"
    for name in ("CUDA-12.8.0.eb", "GCCcore-15.2.0.eb", "maturin-1.8.3-GCCcore-14.2.0.eb"):
        assert jobs[name]["prebuilt_by"] == "conda-forge"


@pytest.mark.parametrize(
    ("cpu", "level"), [("generic", "SSE2"), ("haswell", "AVX2_256"), ("zen3", "AVX2_256"), ("zen5", "AVX_512")]
)
def test_gromacs_is_told_the_targets_instructions(cpu, level):
    assert setting_for("GROMACS", parse_target(cpu).cpu) == f"-DGMX_SIMD={level}"
