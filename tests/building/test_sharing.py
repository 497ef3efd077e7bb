"""What gains nothing from a CPU's instructions is built once for the family, and nothing that is installed moves."""

import json

import pytest

from archstack.stack.records import Record
from archstack.stack.sharing import rule_file
from tests.publishing import COMMON, GENERIC, HASWELL, faults_of
from tests.support import refused, succeeded, write_recipe

ZEN3 = "x86_64/amd/zen3"


@pytest.fixture
def repo(tmp_path):
    """Its compilers are empty modules. App, which has a full toolchain, needs Lib, and Plugin needs App."""
    (recipes := tmp_path / "repo/easyconfigs").mkdir(parents=True)
    write_recipe(recipes, "GCCcore", version="12.3.0")
    write_recipe(recipes, "binutils", version="2.40")
    write_recipe(recipes, "GCC", "dependencies = [('GCCcore', '12.3.0'), ('binutils', '2.40')]", version="12.3.0")
    add(recipes.parent, "Lib")
    add(recipes.parent, "App", "dependencies = [('Lib', '1.0')]", toolchain="GCC")
    add(recipes.parent, "Plugin", "builddependencies = [('App', '1.0', '', ('GCC', '12.3.0'))]")
    return settle(recipes.parent)


def add(repo, name, body="", toolchain="GCCcore"):
    chosen = repr({"name": toolchain, "version": "12.3.0"})
    return write_recipe(repo / "easyconfigs", name, body, "Bundle", chosen, f"-{toolchain}-12.3.0")


def settle(repo, settings=""):
    (repo / "archstack.toml").write_text(f'format = 1\nbase = "source"\n{settings}\n')
    return repo


def trees_of(stack, repo, *names):
    trees = {}
    for software, tree in stack.build_report(*names, "--repo", repo, "--target=zen3,haswell", "--dry-run"):
        trees.setdefault(software, []).append(tree)
    return trees


def reason_for(stack, repo, name):
    story = json.loads(succeeded(stack.archstack("show", name, "--repo", repo, "--target=zen3", "--json")).stdout)
    return story["builds"][0]["placement"]


def test_the_toolchain_decides_unless_a_dependency_or_the_recipe_does(stack, repo):
    add(repo, "Picky", "unsupported_targets = {'generic': 'it needs AVX2'}")
    add(repo, "libfabric")
    trees = trees_of(stack, repo, "Plugin", "Picky", "libfabric")
    assert trees["Lib"] == [COMMON]
    assert all(trees[name] == [ZEN3, HASWELL] for name in ("App", "Plugin", "Picky", "libfabric"))
    assert "once for all CPUs of the family, because it uses GCCcore" in reason_for(stack, repo, "Lib")
    assert "for each CPU, because it needs App/1.0-GCC-12.3.0" in reason_for(stack, repo, "Plugin")
    assert "PSM3" in reason_for(stack, repo, "libfabric")


def test_shared_software_is_no_answer_to_another_family(stack, repo):
    refused(stack.archstack("build", "Lib", "--repo", repo, "--target=neoverse_n1"), "compiles for x86_64 only")
    report = succeeded(stack.archstack("status", "Lib", "--repo", repo, "--target=zen3,neoverse_n1", "--json"))
    states = {cell["tree"]: cell["state"] for cell in json.loads(report.stdout)["cells"] if "Lib" in cell["module"]}
    assert states == {COMMON: "missing", "aarch64/neoverse_n1": "unsupported"}


def test_a_site_overrides_the_rule(stack, repo):
    assert trees_of(stack, settle(repo, 'shared = "App"'), "Plugin")["Plugin"] == [COMMON]
    settle(repo, 'tuned = ["Lib/1.0-GCCcore-12.3.0"]\nshared = ["App"]')
    assert trees_of(stack, repo, "App")["App"] == [ZEN3, HASWELL]
    assert "archstack.toml lists it as tuned" in reason_for(stack, repo, "Lib")
    misspelt = stack.build("Lib", "--dry-run", "--repo", settle(repo, 'tuned = "ZSTD"'))
    assert "`tuned` lists ZSTD, which has no recipe. Did you mean 'zstd'" in misspelt.stderr
    refused(stack.archstack("build", "Lib", "--repo", settle(repo, 'tuned = "Lib"\nshared = "Lib"')), "both as tuned")


def test_one_eb_compiles_shared_software_for_generic_and_the_rest_for_its_target(stack, repo, signer, tmp_path):
    succeeded(stack.archstack("eb", "--repo", repo, "--target=haswell", "--robot", "Lib-1.0-GCCcore-12.3.0.eb"))
    assert "-march=x86-64 " in Record.load(stack.tree(COMMON), "Lib/1.0-GCCcore-12.3.0").inputs["flags"]
    # No CPU has a tree yet, and each is served.
    succeeded(stack.run("true", modules=["Lib"], target="generic"))
    assert "Lib/1.0" in succeeded(stack.archstack("test", "--list", "--target=haswell")).stdout
    succeeded(stack.archstack("pack", "--target=haswell", "--key", signer.key, "--out", tmp_path / "out"))

    jobs = stack.build_report("App", "--repo", repo, "--target=haswell,generic")
    assert [place for place, job in jobs.items() if job["reason"] and place[1] != COMMON] == [
        ("App", HASWELL),
        ("App", GENERIC),
    ]
    assert jobs["Lib", COMMON]["result"] == "current"
    assert "-march=haswell " in jobs["App", HASWELL]["flags"]
    assert faults_of(stack.root) == []

    add(repo, "New")
    result = stack.build("App", "New", "--repo", settle(repo, 'tuned = ["Lib", "New"]'), "--target=haswell")
    assert "Lib stays where it is installed" in result.stderr
    assert "1 built" in result.stderr
    assert trees_of(stack, settle(repo), "New")["New"] == [ZEN3, HASWELL]


def test_a_version_that_an_earlier_release_began_shares_nothing(stack, repo):
    stack.tree(COMMON).modules.mkdir(parents=True)
    succeeded(stack.archstack("init"))
    assert trees_of(stack, repo, "Lib")["Lib"] == [ZEN3, HASWELL]
    assert trees_of(stack, repo, "Lib", "--stack-version=2028.06")["Lib"] == [COMMON]
    rule_file(stack.layout).write_text('{"format": 1}')
    refused(stack.archstack("build", "Lib", "--repo", repo, "--dry-run"), "sharing.json")


def test_a_second_cpu_for_gromacs_takes_at_most_20_installations(stack):
    jobs = stack.build_report("GROMACS-2025.2-foss-2025a.eb", "--target=zen3", "--dry-run")
    tuned = {software for software, tree in jobs if tree == ZEN3}
    assert {"GROMACS", "OpenMPI", "OpenBLAS", "FFTW", "SciPy-bundle"} <= tuned
    assert len(tuned) <= 20
