"""Evidence levels come from records, and lapse when the recipe changes."""

import json
from dataclasses import replace

import pytest

from archstack.build.evidence import Ledger, Run
from archstack.build.resolution import resolve
from archstack.errors import InputError
from archstack.stack.records import Record
from scripts.registries.table import ENTRIES
from tests.support import REPO, refused, succeeded, write_recipe


@pytest.fixture
def recipe(stack, tmp_path):
    return resolve(stack.layout, [str(write_recipe(tmp_path, "App"))], ()).recipes["App/1.0"]


def test_the_table_in_the_docs_is_what_the_records_give_and_every_recipe_has_a_level(stack):
    table = succeeded(stack.archstack("evidence show")).stdout
    assert "| none |" not in table, "A recipe or an easyblock has changed. Run scripts/evidence."
    assert (REPO / "docs/packages/evidence.md").read_text().endswith(table), "Run scripts/evidence."


@pytest.mark.parametrize("recipe", ENTRIES)
def test_a_recipe_whose_source_a_registry_has_is_proved_on_that_source_and_not_only_on_a_stand_in(recipe):
    runs = json.loads((REPO / f"evidence/{recipe}.json").read_text())["runs"]
    assert any(ENTRIES[recipe].source in run["note"] for run in runs), (
        f"Build {recipe} with scripts/from-registries, and collect its evidence. See docs/packages/evidence.md."
    )


def test_status_shows_the_shipped_level_of_what_is_not_installed(stack):
    cells = json.loads(succeeded(stack.archstack("status", "sc22", "--json")).stdout)["cells"]
    levels = {cell["module"]: (cell["state"], cell["evidence"]) for cell in cells}
    shipped = json.loads((REPO / "evidence/LULESH-RAJA-2.0-clfork-2023a-sc22.json").read_text())["runs"][0]["level"]
    assert levels["LULESH-RAJA/2.0-clfork-2023a-sc22"] == ("missing", shipped)
    assert shipped in succeeded(stack.archstack("status", "LULESH-RAJA")).stdout


def test_collect_takes_a_level_from_a_real_build(stack_with_own_lmod, stack, tmp_path):
    succeeded(stack_with_own_lmod.archstack("evidence collect", "--in", tmp_path / "new"))
    (file,) = (tmp_path / "new").iterdir()
    assert file.name.startswith("Lmod-")
    assert [(run["level"], run["target"]) for run in json.loads(file.read_text())["runs"]] == [("tested", "x86_64")]
    refused(stack.archstack("evidence collect"), "Nothing is installed")


@pytest.mark.parametrize("part", ["recipe", "patches", "sources", "easyblock", "checks"])
def test_the_strongest_run_counts_until_an_input_changes(recipe, tmp_path, part):
    ledger, run = Ledger(tmp_path / "evidence"), Run.of_dry_run(recipe, "x86_64")
    for level in ("rehearsed", "tested", "resolved"):
        ledger.add(recipe, replace(run, level=level))
    assert ledger.level(recipe) == "tested"
    kind = "of_checks" if part == "checks" else "of_build"
    digests = replace(recipe.digests, **{kind: {**getattr(recipe.digests, kind), part: "other"}})
    assert ledger.level(replace(recipe, digests=digests)) is None
    assert ledger.level(replace(recipe, digests=replace(recipe.digests, of_bytes={}))) == "tested"


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ('{"format": 3, "runs": []}', "Upgrade archstack"),
        ('{"format": 1, "runs": [{"level": "perfect"}]}', "Restore this evidence record"),
        ("[" * 100_000, "Restore this evidence record"),
    ],
    ids=["later", "incomplete", "nested"],
)
def test_a_record_that_cannot_be_read_is_named(recipe, tmp_path, text, phrase):
    (tmp_path / "App-1.0.json").write_text(text)
    with pytest.raises(InputError, match=phrase):
        Ledger(tmp_path).level(recipe)


def test_an_installation_record_without_sources_or_licence_still_opens(stack, tmp_path):
    stack.build(write_recipe(tmp_path, "App"))
    tree = stack.tree("x86_64/common")
    (path,) = (tree.software / "App/1.0").rglob("*archstack*.json")
    content = json.loads(path.read_text())
    del content["sources"], content["spdx_license"]
    path.chmod(0o644)
    path.write_text(json.dumps(content))
    record = Record.load(tree, "App/1.0")
    assert (record.evidence, record.sources) == ("tested", [])
