"""What a change rebuilds, with real EasyBuild."""

import json
import shutil
import sys
from hashlib import sha256

import pytest

from archstack.model.resources import RECIPE_FOLDERS
from archstack.plumbing.files import write_atomically
from archstack.plumbing.sandbox import CONTAINMENT_VARIABLE
from archstack.stack.records import Record
from tests.publishing import contents
from tests.support import REPO, refused, require, run, succeeded, write_recipe

COMMON = "x86_64/common"
CHANGE = "modloadmsg = 'Changed'\n"


@pytest.fixture
def recipes(tmp_path):
    """Top needs Middle, which needs Base; Apart needs nothing."""
    require("patch")
    (tmp_path / "base.txt").write_text("one\n")
    (tmp_path / "base.patch").write_text("--- a/base.txt\n+++ b/base.txt\n@@ -1 +1,2 @@\n one\n+two\n")
    body = "sources = [{'filename': 'base.txt', 'extract_cmd': 'cp %s .'}]\nextract_sources = True\n"
    body += "patches = [('base.patch', 1)]\nsanity_check_paths = {'files': ['base.txt'], 'dirs': []}"
    write_recipe(tmp_path, "Base", body, "Binary")
    write_recipe(tmp_path, "Middle", "dependencies = [('Base', '1.0')]")
    write_recipe(tmp_path, "Top", "builddependencies = [('Middle', '1.0')]")
    write_recipe(tmp_path, "Apart")
    (tmp_path / "all.yml").write_text("easyconfigs: [Top-1.0.eb, Apart-1.0.eb]")
    return tmp_path / "all.yml"


def append(path, text):
    path.write_text(path.read_text() + text)


def results(stack, *arguments):
    return {software: job["result"] for (software, _), job in stack.build_report(*arguments).items()}


def reasons(stack, *arguments):
    report = stack.build_report("--dry-run", *arguments)
    return {software: job["reason"] for (software, _), job in report.items() if job["reason"]}


def test_a_change_rebuilds_the_recipe_and_its_dependants_and_nothing_else(stack, recipes, tmp_path):
    assert set(results(stack, recipes).values()) == {"built"}
    append(tmp_path / "Base-1.0.eb", "\n# A comment.\n")
    assert set(results(stack, recipes).values()) == {"current"}

    dependants = {"Middle": "changed: dependency Base/1.0", "Top": "changed: dependency Middle/1.0"}
    for name, part in {"base.txt": "sources", "base.patch": "patches", "Base-1.0.eb": "recipe"}.items():
        original = (tmp_path / name).read_text()
        append(tmp_path / name, CHANGE)
        assert reasons(stack, recipes) == {"Base": f"changed: {part}", **dependants}
        (tmp_path / name).write_text(original)
    assert reasons(stack, recipes) == {}

    append(tmp_path / "Middle-1.0.eb", "modextravars = {'ANSWER': '42'}\n")
    assert results(stack, recipes) == {"Base": "current", "Middle": "built", "Top": "built", "Apart": "current"}
    assert stack.run("echo $ANSWER", modules=["Middle"]).stdout == "42\n"
    assert reasons(stack, recipes, "--rebuild") == {"Top": "asked for", "Apart": "asked for"}


@pytest.mark.thorough
def test_the_key_follows_the_content_of_easyblocks_and_benchmarks_but_not_their_place_or_the_hooks(stack, tmp_path):
    copy = tmp_path / "copy"
    for folder in ("archstack", "easystacks", *RECIPE_FOLDERS):
        shutil.copytree(REPO / folder, copy / folder)
    succeeded(stack.archstack("init"))

    def keys(source):
        command = [sys.executable, "-m", "archstack", "build", "quick", "--dry-run", "--json", "--root", stack.root]
        result = succeeded(run([*command, "--target=zen2,zen3"], env={"PYTHONPATH": source}, cwd="/"))
        return {(job["module"].partition("/")[0], job["tree"]): job["key"] for job in json.loads(result.stdout)["jobs"]}

    def changed_by(file, addition):
        before = keys(copy)
        append(copy / file, addition)
        return {software for (software, tree), key in keys(copy).items() if key != before[software, tree]}

    original = keys(REPO)
    assert keys(copy) == original
    assert original["LULESH-Enzyme", "x86_64/amd/zen2"] != original["LULESH-Enzyme", "x86_64/amd/zen3"]
    assert changed_by("benchmarks/lulesh-port/Makefile", "\n") == {"LULESH-Enzyme"}
    assert changed_by("toolchains/clompi.py", CHANGE) == {"LULESH-Enzyme", "buildenv"}
    assert changed_by("easyblocks/prebuiltenzyme.py", "# A comment.\n") == set()
    assert changed_by("easyblocks/prebuiltenzyme.py", CHANGE) == {"Enzyme", "LULESH-Enzyme"}
    assert changed_by("hooks/checks.py", CHANGE) == set()
    assert changed_by("archstack/eb/configuration.py", "\n") == set()
    assert changed_by("archstack/stack/keys.py", "EPOCH += 1\n") == {software for software, _ in original}
    assert changed_by("archstack/stack/keys.py", "SOFTWARE_EPOCHS['Enzyme'] = 2\n") == {"Enzyme", "LULESH-Enzyme"}
    assert changed_by("archstack/site/doctor.py", "\n") == set()


@pytest.mark.thorough
def test_the_key_holds_still_where_a_toolchain_has_two_files_of_one_name(stack, tmp_path):
    recipe = write_recipe(tmp_path, "App", toolchain="{'name': 'GCC', 'version': '12.3.0'}", suffix="-GCC-12.3.0")
    plans = (stack.build_report(recipe, "--dry-run", env={"PYTHONHASHSEED": seed}) for seed in range(6))
    assert len({tuple(job["key"] for job in plan.values()) for plan in plans}) == 1


EASYBLOCK = """from easybuild.easyblocks.generic.binary import Binary


class EB_App(Binary):
    def make_module_extra(self):
        return super().make_module_extra() + self.module_generator.set_environment("WORD", "one")

    def sanity_check_step(self):
        super().sanity_check_step(custom_paths={"files": ["data"], "dirs": []}, custom_commands=["true"])
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A repository whose App has each kind of input."""
    require("patch")
    files = {
        "archstack.toml": "format = 1\n",
        "easyblocks/app.py": EASYBLOCK,
        "easyblocks/app.d/script": "one",
        "easyconfigs/data": "one\n",
        "easyconfigs/data.patch": "--- a/data\n+++ b/data\n@@ -1 +1,2 @@\n one\n+two\n",
    }
    for name, text in files.items():
        write_atomically(tmp_path / "site" / name, text)
    body = "sources = [{'filename': 'data', 'extract_cmd': 'cp %s .'}]\nextract_sources = True\n"
    body += "patches = [('data.patch', 1)]\ndependencies = [('Lib', '1.0')]\nlocal_word = 'two'\n"
    body += "enhance_sanity_check = True\nsanity_check_commands = [f'grep {local_word} %(installdir)s/data']"
    write_recipe(tmp_path / "site/easyconfigs", "App", body, "EB_App")
    write_recipe(tmp_path / "site/easyconfigs", "Lib")
    write_recipe(tmp_path / "site/easyconfigs", "Top", "dependencies = [('App', '1.0')]")
    monkeypatch.setenv("ARCHSTACK_REPO", str(tmp_path / "site"))
    return tmp_path / "site"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_each_kind_of_input_causes_a_rebuild_and_no_comment_does(stack, site):
    stack.build("Top")
    for name in ("easyblocks/app.py", "easyconfigs/App-1.0.eb", "easyconfigs/Lib-1.0.eb"):
        (site / name).write_text(f'"""About it."""\n# A comment.\n\n{(site / name).read_text()}')
    assert set(results(stack, "Top").values()) == {"current"}
    changes = [
        ("easyconfigs/App-1.0.eb", "A test", "Another", "recipe"),
        ("easyconfigs/data", "one\n", "one\nmore\n", "sources"),
        ("easyconfigs/data.patch", "+two", "+two more", "patches"),
        ("easyblocks/app.py", '"one"', '"two"', "easyblock"),
        ("easyblocks/app.d/script", "one", "two", "easyblock"),
        ("easyconfigs/Lib-1.0.eb", "A test", "Another", "dependency Lib/1.0"),
    ]
    for name, old, new, part in changes:
        edit(site / name, old, new)
        found = reasons(stack, "Top")
        assert (found["App"], found["Top"]) == (f"changed: {part}", "changed: dependency App/1.0")
        edit(site / name, new, old)
    problem = 'problem = "It is slow."\nsource = "the manual"\n[software.App]\n'
    write_atomically(site / "easyconfigs/known_problems/slow.toml", problem)
    assert reasons(stack, "Top")["App"] == "changed: known problems"
    edit(site / "easyblocks/app.py", '"one"', '"two"')
    assert results(stack, "Top") == {"Lib": "current", "App": "built", "Top": "built"}
    assert stack.run("echo $WORD", modules=["Top"]).stdout == "two\n"


@pytest.mark.parametrize("containment", ["sandbox", "detect"])
def test_changed_checks_are_run_on_the_installation_and_rebuild_nothing(stack, site, signer, monkeypatch, containment):
    def state():
        cells = json.loads(succeeded(stack.archstack("status App --json")).stdout)["cells"]
        return next((cell["state"], cell["note"]) for cell in cells if cell["module"] == "App/1.0")

    if containment == "detect":
        monkeypatch.setenv(CONTAINMENT_VARIABLE, containment)
    checksums = [sha256((site / "easyconfigs" / name).read_bytes()).hexdigest() for name in ("data", "data.patch")]
    append(site / "easyconfigs/App-1.0.eb", f"\nchecksums = {checksums}\n")
    stack.build("Top")
    before = contents(stack.tree(COMMON).software)
    edit(site / "easyconfigs/App-1.0.eb", "'two'", "'three'")
    assert state() == ("compiled", "its checks have changed since they ran, and `archstack build` runs them")
    failure = stack.build_report("App")["App", COMMON]["failure"]
    assert (failure["step"], state()[0]) == ("sanitycheck", "failed")
    assert "sanity check failed" in stack.archstack("pack App", "--key", signer.key, "--out", site / "out").stderr

    edit(site / "easyconfigs/App-1.0.eb", "'three'", "'one'")
    edit(site / "easyblocks/app.py", '["true"]', '["test $WORD = one"]')
    assert results(stack, "Top") == {"Lib": "current", "App": "checked", "Top": "current"}
    assert state() == ("tested", "")
    assert set(results(stack, "Top").values()) == {"current"}
    assert contents(stack.tree(COMMON).software) == before


def test_a_failed_rebuild_leaves_the_old_installation_and_stops_only_its_dependants(stack, recipes, tmp_path):
    stack.build(recipes)
    old_key = Record.load(stack.tree(COMMON), "Base/1.0").key
    append(tmp_path / "Base-1.0.eb", "postinstallcmds = ['echo spoilt > %(installdir)s/base.txt; false']\n")
    append(tmp_path / "Apart-1.0.eb", CHANGE)

    result = stack.archstack("build", recipes)

    assert result.returncode == 1
    assert "The previous installation is still in place" in result.stderr
    assert "skipped Top/1.0 in x86_64/common, because Base/1.0 in x86_64/common failed" in result.stderr
    assert "built Apart/1.0" in result.stderr
    assert (
        stack.run("cat $EBROOTBASE/base.txt", modules=["Middle"], env={"LMOD_CACHED_LOADS": "yes"}).stdout
        == "one\ntwo\n"
    )
    assert Record.load(stack.tree(COMMON), "Base/1.0").key == old_key


@pytest.mark.thorough
def test_a_source_that_is_added_after_a_failed_build_enters_the_key(stack, recipes, tmp_path):
    (tmp_path / "base.txt").rename(tmp_path / "away")
    assert results(stack, recipes)["Base"] == "failed"
    (tmp_path / "away").rename(tmp_path / "base.txt")
    assert results(stack, tmp_path / "all.yml")["Base"] == "built"
    assert reasons(stack, recipes) == {}


def test_the_key_covers_a_bundles_components_and_then_holds_still(stack, tmp_path):
    (tmp_path / "part-1.txt").write_text("one")
    source = {"filename": "%(name)s-%(version)s.txt", "extract_cmd": "cp %s ."}
    body = f"default_easyblock = 'Binary'\ncomponents = [('part', '1', {{'sources': [{source}]}})]\n"
    recipe = write_recipe(tmp_path, "App", body + "sanity_check_paths = {'files': ['part-1.txt'], 'dirs': []}")
    stack.build(recipe)
    assert reasons(stack, recipe) == {}
    append(tmp_path / "part-1.txt", "two")
    assert reasons(stack, recipe) == {"App": "changed: sources"}


def test_the_key_covers_an_extensions_patch(stack, tmp_path):
    recipe = write_recipe(tmp_path, "App", "exts_list = [('extra', '1', {'patches': ['extra.patch']})]")
    keys = set()
    for text in ("one", "two"):
        (tmp_path / "extra.patch").write_text(text)
        keys.add(stack.build_report(recipe, "--dry-run")["App", COMMON]["key"])
    assert len(keys) == 2


def test_a_rebuild_leaves_no_file_of_the_old_installation(stack, tmp_path):
    for name in ("old", "new"):
        stack.build(write_recipe(tmp_path, "App", f"postinstallcmds = ['touch %(installdir)s/{name}']"))
    assert sorted(path.name for path in stack.tree(COMMON).installation("App/1.0").iterdir()) == ["easybuild", "new"]


def test_jobs_run_side_by_side_when_asked(stack, tmp_path, signals):
    for own, other in ("AB", "BA"):
        meet = f"touch {tmp_path}/{own}; timeout 60 sh -c 'until [ -e {tmp_path}/{other} ]; do sleep 0.05; done'"
        write_recipe(tmp_path, own, f"postinstallcmds = [{meet!r}]")
    assert results(stack, *tmp_path.glob("*.eb"), "--jobs=2") == {"A": "built", "B": "built"}


def test_a_damaged_record_is_rebuilt_and_one_from_a_later_release_is_left_alone(stack, tmp_path):
    recipe, record = write_recipe(tmp_path, "App"), stack.tree(COMMON).record_file("App/1.0")
    stack.build(recipe)
    record.write_text("{")
    assert reasons(stack, recipe) == {"App": "it has no record"}
    record.write_text('{"format": 2}')
    refused(stack.archstack("build", recipe), "Upgrade archstack")


def test_status_shows_holes_stale_entries_and_why_a_pair_is_unsupported(stack, recipes, tmp_path):
    stack.build(tmp_path / "Middle-1.0.eb")
    append(tmp_path / "Middle-1.0.eb", CHANGE)
    arguments = [recipes, "quick-gpu", "--target=zen3/gfx90a,zen3/gfx942"]

    cells = json.loads(succeeded(stack.archstack("status", *arguments, "--json")).stdout)["cells"]

    states = {(cell["module"], cell["tree"].rpartition("/")[2]): (cell["state"], cell["note"]) for cell in cells}
    assert states["Base/1.0", "common"] == ("tested", "")
    assert states["Middle/1.0", "common"] == ("stale", "changed: recipe")
    assert states["Top/1.0", "common"] == states["PairEnergy/1.0-clompi-15.0.7-HIP", "gfx90a"] == ("missing", "")
    assert states["PairEnergy/1.0-clompi-15.0.7-HIP", "gfx942"][0] == "unsupported"
    table = succeeded(stack.archstack("status", *arguments)).stdout
    assert ["PairEnergy/1.0-clompi-15.0.7-HIP", "missing", "unsupported[2]"] in [
        line.split()[:3] for line in table.splitlines()
    ]
    assert "[2] LLVM 15 does not know gfx942" in table
    assert "Middle/1.0" in succeeded(stack.archstack("status")).stdout
