"""What is rebuilt only on request, and what is kept on request."""

import json
import shutil

import pytest

from archstack.model import adaptations
from archstack.model.resources import RECIPE_FOLDERS
from archstack.model.targets import CPUS, cpu_named
from archstack.stack import keys
from archstack.stack.digests import Digests
from archstack.stack.records import Record
from tests.support import REPO, archstack, newer_easybuild, refused, succeeded, write_recipe

COMMON = "x86_64/common"


@pytest.fixture
def app(tmp_path):
    write_recipe(tmp_path, "Lib")
    return write_recipe(tmp_path, "App", "dependencies = [('Lib', '1.0')]")


def results(stack, *arguments, **options):
    return {software: job["result"] for (software, _), job in stack.build_report(*arguments, **options).items()}


def test_a_newer_easybuild_is_reported_and_rebuilds_only_on_request(stack, app, tmp_path):
    stack.build(app)
    newer = newer_easybuild(tmp_path / "newer")
    extra = write_recipe(tmp_path, "Extra", "dependencies = [('App', '1.0')]")
    assert results(stack, extra, env=newer) == {"Lib": "current", "App": "current", "Extra": "built"}
    assert set(results(stack, extra, env=newer).values()) == {"current"}
    table = succeeded(stack.archstack("status", extra, env=newer)).stdout
    assert "and this is 5.4.99" in table
    assert "--rebuild-outdated" in table

    assert set(results(stack, extra, "--rebuild-outdated", env=newer).values()) == {"built"}
    assert "outdated" not in succeeded(stack.archstack("status", extra, env=newer)).stdout


@pytest.mark.thorough
def test_a_changed_recipe_is_rebuilt_under_a_newer_easybuild_too(stack, app, tmp_path):
    stack.build(app)
    app.write_text(f"{app.read_text()}modloadmsg = 'Changed'\n")
    assert results(stack, app, env=newer_easybuild(tmp_path / "newer")) == {"Lib": "current", "App": "built"}


@pytest.mark.thorough
def test_changed_options_are_reported_without_their_values_and_rebuild_on_request(stack, app, tmp_path):
    def with_header(secret):
        options = {"http-header-fields-urlpat": f"example::Token:{secret}"}
        (tmp_path / "site.yml").write_text(json.dumps({"easyconfigs": [{app.name: {"options": options}}]}))
        return tmp_path / "site.yml"

    stack.build(with_header("first-secret"))
    assert "secret" not in stack.tree(COMMON).record_file("App/1.0").read_text()
    assert "outdated" not in succeeded(stack.archstack("status", with_header("first-secret"))).stdout
    easystack = with_header("second-secret")
    assert "1 outdated" in stack.build(easystack).stderr
    assert "changed options: --http-header-fields-urlpat\n" in succeeded(stack.archstack("status", easystack)).stdout
    assert results(stack, easystack, "--rebuild-outdated") == {"Lib": "current", "App": "built"}
    assert "outdated" not in succeeded(stack.archstack("status", easystack)).stdout


def test_keep_installed_adds_software_on_what_is_there_and_replaces_nothing(stack, app, tmp_path):
    stack.build(tmp_path / "Lib-1.0.eb")
    old_key = Record.load(stack.tree(COMMON), "Lib/1.0").key
    write_recipe(tmp_path, "New")
    write_recipe(tmp_path, "Lib", "dependencies = [('New', '1.0')]")

    assert results(stack, app, "--keep-installed") == {"Lib": "kept", "App": "built"}
    assert Record.load(stack.tree(COMMON), "App/1.0").inputs["dependency Lib/1.0"] == old_key
    assert "1 up to date, 1 kept although stale" in stack.build(app, "--keep-installed").stderr
    refused(stack.archstack("build", app, "--keep-installed", "--rebuild"), "Leave one of them out")
    assert set(results(stack, app).values()) == {"built"}


def test_an_adaptation_is_keyed_to_its_software_and_cpu(monkeypatch):
    def all_inputs():
        software = ("OpenBLAS", "BLIS", "zlib")
        return {
            (name, cpu.path): keys.inputs_of(name, cpu, Digests({}, {}, {}, {}), "", {})
            for name in software
            for cpu in CPUS
        }

    before = all_inputs()
    monkeypatch.setitem(adaptations.BLAS_KERNELS, "zen3", ("HASWELL", "zen3"))
    changed = [place for place, inputs in all_inputs().items() if inputs != before[place]]
    assert changed == [("OpenBLAS", cpu_named("zen3").path)]


def test_adding_a_target_changes_no_key(stack, tmp_path):
    for folder in ("archstack", "easystacks", *RECIPE_FOLDERS):
        shutil.copytree(REPO / folder, tmp_path / folder)
    additions = {
        "targets.py": 'CPUS += (Cpu("x86_64/intel/broadwell", "broadwell", INTEL),)',
        "adaptations.py": 'BLAS_KERNELS["broadwell"] = ("HASWELL", "haswell")',
    }
    for name, line in additions.items():
        with (tmp_path / "archstack/model" / name).open("a") as file:
            print(line, file=file)

    def all_keys(source):
        arguments = ["build", "OpenBLAS", "--target=all", "--dry-run", "--json", "--root", stack.root]
        jobs = json.loads(succeeded(archstack(*arguments, env={"PYTHONPATH": source})).stdout)["jobs"]
        return {(job["module"], job["tree"], job["key"]) for job in jobs}

    before, after = all_keys(REPO), all_keys(tmp_path)
    assert before < after
    assert {tree for _, tree, _ in after - before} == {"x86_64/intel/broadwell"}
