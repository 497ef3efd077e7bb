"""Which base a stack stands on, and what is planned on each."""

import json
from dataclasses import replace

import pytest

from archstack.build.lookup import requests_for
from archstack.model import resources
from archstack.model.targets import BUILD_HOST_VARIABLE
from archstack.plumbing.files import write_atomically
from archstack.stack import base
from archstack.stack.base import GENERATIONS, choice_file
from tests.base import GCCCORE
from tests.support import refused, succeeded, write_recipe

COMPILER = ("GCCcore", "x86_64/common")
LIBRARY = "libogg/1.3.5-GCCcore-12.3.0"


def test_a_new_stack_is_prebuilt_and_another_choice_is_remembered(stack, tmp_path):
    assert stack.build_report(LIBRARY, "--dry-run")[COMPILER]["prebuilt_by"] == "conda-forge"
    stack.build(write_recipe(tmp_path, "App"), "--base=source")
    jobs = stack.build_report(LIBRARY, "--dry-run")
    assert jobs[COMPILER]["prebuilt_by"] is None
    assert ("Bison", "x86_64/common") in jobs
    # Until it has a compiler, it may change its mind.
    stack.build(tmp_path / "App-1.0.eb", "--base=prebuilt")
    assert stack.build_report(LIBRARY, "--dry-run")[COMPILER]["prebuilt_by"] == "conda-forge"


@pytest.mark.parametrize(("text", "phrase"), [('{"format": 2}', "Upgrade archstack"), ("{", "is damaged")])
def test_a_choice_that_cannot_be_read_is_named(stack, text, phrase):
    succeeded(stack.archstack("init"))
    choice_file(stack.layout).write_text(text)
    refused(stack.archstack("build", LIBRARY, "--dry-run"), "base.json", phrase)


def test_a_family_with_no_locked_base_bootstraps_and_says_so(stack):
    result = stack.build(LIBRARY, "--dry-run", "--target=aarch64/generic", env={BUILD_HOST_VARIABLE: "aarch64"})
    assert "no prebuilt base is locked for aarch64, so this host uses the source base" in result.stderr
    assert "Bison/3.8.2 in aarch64/common" in result.stdout


def test_a_generation_outside_the_base_bootstraps_and_says_so(stack):
    assert "Bootstrapping GCCcore/11.3.0 takes hours" in stack.build("zlib/1.2.12-GCCcore-11.3.0", "--dry-run").stderr


def test_each_base_is_installed_once_in_common_and_under_easybuilds_names(stack):
    names = [f"base-{generation}" for generation in GENERATIONS]
    jobs = json.loads(stack.build(*names, "--target=all", "--dry-run", "--json").stdout)["jobs"]
    assert {job["tree"] for job in jobs} == {"x86_64/common"}
    assert {job["module"] for job in jobs if not job["prebuilt_by"]} == {f"GCC/{gcc}" for gcc in GENERATIONS.values()}
    easybuilds = {path.name for folder in resources.easybuilds_recipe_folders() for path in folder.glob("?/*/*.eb")}
    assert {request.easyconfig for name in names for request in requests_for(name)} <= easybuilds


def test_the_base_supplies_verbs_openssl_and_perl_and_libraries_are_still_compiled(stack):
    jobs = stack.build_report("OpenMPI/4.1.5", "--dry-run", "--target=zen3")
    compiled = {software for (software, _), job in jobs.items() if not job["prebuilt_by"]}
    assert {"OpenMPI", "UCX", "libfabric", "hwloc", "libxml2"} <= compiled
    assert jobs["rdma-core", "x86_64/common"]["prebuilt_by"] == jobs["OpenSSL", "x86_64/common"]["prebuilt_by"]
    assert not {"Perl", "GCCcore", "OpenSSL", "binutils", "zlib"} & compiled


def test_a_sites_own_recipe_of_a_bases_name_wins(stack, tmp_path):
    (tmp_path / "easyconfigs").mkdir()
    (tmp_path / "archstack.toml").write_text("format = 1\n")
    own = write_recipe(tmp_path / "easyconfigs", "zlib", "", "Bundle", GCCCORE, "-GCCcore-12.3.0", "1.2.13")
    jobs = stack.build_report("libpng/1.6.39-GCCcore-12.3.0", "--dry-run", "--target=zen3", "--repo", tmp_path)
    (job,) = (job for (software, _), job in jobs.items() if software == "zlib")
    assert (job["easyconfig"], job["prebuilt_by"]) == (str(own), None)


def test_software_that_runs_on_perl_gets_the_version_that_it_names(stack):
    jobs = stack.build_report("Archive-Zip", "--dry-run", "--target=zen3")
    assert jobs["Perl", "x86_64/common"]["module"] == "Perl/5.36.1-GCCcore-12.3.0"


def test_the_bases_recipes_pass_easybuilds_style_check(stack):
    recipes = sorted(resources.BASE.glob("*/*/*.eb"))
    assert succeeded(stack.archstack("eb", "--check-style", *recipes)).stdout.count("[PASS]") == len(recipes)


def test_a_family_whose_base_lacks_the_default_generation_uses_it_only_on_request(stack, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "recipe_folder", lambda: tmp_path / "base")
    write_atomically(tmp_path / "base/GCCcore/GCCcore-15.2.0.eb", "")
    assert base.locked_generations(None) == {"2026.1": "15.2.0"}
    assert base.base_of(stack.layout) == base.Base.SOURCE
    assert base.base_of(replace(stack.layout, base="prebuilt")) == base.Base.PREBUILT
