"""Each module of the base keeps the contract of EasyBuild's module of that name, as its recipe states it."""

import json
import re
import sys
from pathlib import Path

import pytest

from archstack.build.lookup import requests_for
from archstack.model import resources
from archstack.model.repository import find_recipe
from archstack.stack.base import DEFAULT_GENERATION, GENERATIONS
from archstack.stack.selection import inspect_host
from tests.support import run, succeeded

# What docs/packages/base.md lists as missing.
KNOWN_GAPS = {
    # conda-forge builds GCC without offloading.
    "GCCcore": "nvptx|amdgcn|offload",
    # conda-forge has no build of some releases, so the module holds the next one.
    "SQLite": "sqlite3 --version",
}


def breaches(stack, names, scratch):
    """Install that part of the base, and map each recipe to what its module breaks."""
    jobs = json.loads(stack.build(*names, "--jobs=2", "--json").stdout)["jobs"]
    recipes = [
        find_recipe(Path(job["easyconfig"]).name, resources.easybuilds_recipe_folders())
        for job in jobs
        if job["prebuilt_by"]
    ]
    tree = stack.tree("x86_64/common").software.parent.resolve()
    words = [sys.executable, Path(__file__).with_name("contract.py"), tree, scratch, *filter(None, recipes)]
    variables = {"EB_SCRIPT_PATH": Path(sys.executable).with_name("eb"), "MODULEPATH": tree / "modules/all"}
    succeeded(run(words, env={**variables, "LMOD_CMD": inspect_host(stack.layout).lmod}))
    return json.loads((scratch / "report.json").read_text())


def assert_contract_is_kept(stack, generation, scratch):
    report = breaches(stack, [f"base-{generation}"], scratch)
    # GCC is EasyBuild's own recipe.
    listed = {Path(request.easyconfig).stem for request in requests_for(f"base-{generation}")}
    assert listed - {f"GCC-{GENERATIONS[generation]}"} <= report.keys()
    for recipe, found in report.items():
        gap = KNOWN_GAPS.get(recipe.partition("-")[0])
        assert [each for each in found if not (gap and re.search(gap, each))] == [], recipe


def test_the_default_generation_keeps_easybuilds_contract(base_stack, tmp_path):
    assert_contract_is_kept(base_stack, DEFAULT_GENERATION, tmp_path)


@pytest.mark.thorough
@pytest.mark.parametrize("generation", [each for each in GENERATIONS if each != DEFAULT_GENERATION])
def test_every_other_generation_keeps_it(stack, tmp_path, generation):
    assert_contract_is_kept(stack, generation, tmp_path)


@pytest.mark.thorough
def test_rust_maturin_and_cuda_keep_it(stack, tmp_path):
    names = ["Rust-1.85.1-GCCcore-14.2.0.eb", "maturin-1.8.3-GCCcore-13.3.0.eb", "CUDA-12.8.0.eb"]
    report = breaches(stack, [*names, "--accept-eula-for=CUDA"], tmp_path)
    assert [report[Path(name).stem] for name in names] == [[], [], []]
