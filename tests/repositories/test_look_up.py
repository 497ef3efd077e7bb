"""A site's recipes, easyblocks, easystacks, checks and known problems add to ours, and replace them in one order."""

import json

from archstack.stack.records import Record
from tests.repositories import COMMON, planned, states
from tests.support import git, refused, succeeded, write_recipe

MARKING = """from easybuild.easyblocks.generic.bundle import Bundle

class {name}(Bundle):
    def make_module_extra(self):
        return super().make_module_extra() + 'setenv("MARK", "{name}")\\n'
"""
ON_LIB = "dependencies = [('Lib', '1.0')]"


def test_a_repository_is_built_tested_and_recorded(repo):
    repo.write("easyblocks/generic/marking.py", MARKING.format(name="Marking"))
    repo.recipe("Lib")
    repo.recipe("App", ON_LIB, easyblock="Marking")
    repo.easystack("App-1.0.eb")
    repo.write(
        "easyconfigs/known_problems/app.toml", 'problem = "It is slow."\nsource = "a ticket"\n[software]\nApp = {}'
    )
    repo.write("checks/expected.txt", "Marking\n")
    check = '[[check]]\nmodules = ["App/*"]\nname = "mark"\nlines = ["Marking"]\n'
    repo.write("checks/own.toml", check + """run = 'grep -x "$MARK" "$repository/checks/expected.txt"'""")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        git(repo.folder, *command)

    assert "App/1.0 has a known problem. It is slow." in repo.build().stderr
    record = Record.load(repo.stack.tree(COMMON), "App/1.0")
    assert (record.repository, record.repository_commit) == ("site", git(repo.folder, "rev-parse", "HEAD"))
    checks = json.loads(succeeded(repo.archstack("test", "site", "--json")).stdout)["checks"]
    assert {(each["check"], each["result"]) for each in checks} == {("mark", "passed"), ("load", "passed")}
    succeeded(repo.archstack("evidence collect"))
    assert {path.name for path in (repo.folder / "evidence").iterdir()} == {"App-1.0.json", "Lib-1.0.json"}
    assert succeeded(repo.archstack("evidence show")).stdout.count("| tested |") == 2
    succeeded(repo.archstack("sources fetch", "App"))

    repo.write("checks/own.toml", check.replace("lines", "line") + 'run = "true"')
    refused(repo.archstack("test"), "own.toml, key check[1].line: unknown key 'line'. Did you mean 'lines'")
    repo.write("checks/own.toml", check.replace('"mark"', '""') + 'run = "true"')
    refused(repo.archstack("test"), "own.toml", "`name` and `run` may not be empty")


def test_a_sites_files_replace_ours_and_easybuilds(repo):
    own = repo.recipe("buildtools", version="2026.12", suffix="-prebuilt", body="versionsuffix = '-prebuilt'")
    compiler = repo.recipe("GCCcore", version="12.3.0")
    repo.write("easystacks/quick.yml", "easyconfigs:\n  - buildtools-2026.12-prebuilt.eb\n")
    assert repo.planned("quick") == {"buildtools": own}
    assert repo.planned("LZO-2.10-GCCcore-12.3.0.eb")["GCCcore"] == compiler
    assert planned(repo.stack, "buildtools")["buildtools"] != own

    repo.write("easyblocks/generic/modulerc.py", MARKING.format(name="ModuleRC"))
    repo.build(repo.recipe("Alias", easyblock="ModuleRC").name)
    assert repo.stack.run("echo $MARK", modules=["Alias"]).stdout == "ModuleRC\n"


def test_a_sites_check_replaces_ours_of_the_same_name(repo):
    repo.build(repo.recipe("Enzyme").name)
    repo.write(
        "checks/own.toml", '[[check]]\nmodules = ["Enzyme/*"]\nname = "derivative"\nrun = "echo 1"\nlines = ["1"]'
    )
    assert "1 passed on values" in succeeded(repo.archstack("test")).stderr


def test_an_easystack_finds_the_recipes_of_its_folder_and_its_options_add_to_ours(repo, stack, tmp_path):
    """Without --repo."""
    (extra := tmp_path / "extra").mkdir()
    (in_variable := tmp_path / "in-variable").mkdir()
    (extra / "marking.py").write_text(MARKING.format(name="Marking"))
    (extra / "own_hooks.py").write_text(
        'def module_write_hook(app, path, text):\n    return text + \'setenv("B", "b")\''
    )
    write_recipe(extra, "Extra")
    write_recipe(in_variable, "Other")
    repo.recipe("Lib")
    needs = "dependencies = [('Lib', '1.0'), ('Extra', '1.0'), ('Other', '1.0')]"
    repo.recipe("App", needs, easyblock="Marking")
    options = f"robot-paths: {extra}, include-easyblocks: {extra}/marking.py, hooks: {extra}/own_hooks.py"
    variables = {"EASYBUILD_ROBOT_PATHS": in_variable}
    stack.build(repo.easystack(f"App-1.0.eb: {{options: {{{options}}}}}"), env=variables)
    assert stack.run("echo $MARK $B", modules=["App"]).stdout == "Marking b\n"
    theirs = repo.easystack(f"LZO-2.10-GCCcore-12.3.0.eb: {{options: {{{options}}}}}")
    assert {"LZO", "GCCcore"} <= planned(stack, theirs).keys()


def test_the_order_of_the_arguments_does_not_change_which_file_is_taken(stack, tmp_path):
    own = write_recipe(tmp_path, "GCCcore", version="12.2.0")
    (easystack := tmp_path / "site.yml").write_text(f"easyconfigs:\n  - {own.name}\n")
    names = [easystack, "M4-1.4.19-GCCcore-12.2.0.eb"]
    first, second = (stack.build(*each, "--dry-run", "--verbose").stdout for each in (names, reversed(names)))
    assert sorted(first.splitlines()) == sorted(second.splitlines())
    assert f"recipe: {own}" in stack.build(*reversed(names), "--dry-run").stdout

    (tmp_path / "b").mkdir()
    other = write_recipe(tmp_path / "b", "GCCcore", "moduleclass = 'compiler'", version="12.2.0")
    refused(stack.archstack("build", own, other, "--dry-run"), "are both recipes of GCCcore/12.2.0")


def test_a_changed_recipe_is_stale_and_affects_its_dependants(repo, stack):
    for name, body in {"Lib": "", "App": ON_LIB, "Unlisted": ON_LIB, "Apart": "", "Gone": ""}.items():
        repo.recipe(name, body)
    easystack = repo.easystack("App-1.0.eb", "Apart-1.0.eb")
    repo.build("site", "Unlisted", "Gone")
    (repo.folder / "easyconfigs/g/Gone/Gone-1.0.eb").write_text("not a recipe")
    repo.recipe("Lib", "moduleclass = 'lib'")
    repo.recipe("Wanted")
    repo.easystack("App-1.0.eb", "Apart-1.0.eb", "Wanted-1.0.eb")

    stale = dict.fromkeys(["Lib", "App", "Unlisted"], "stale")
    assert repo.states() == {**stale, "Apart": "tested", "Wanted": "missing", "Gone": "unknown"}
    (repo.folder / "easyconfigs/g/Gone/Gone-1.0.eb").unlink()
    changed = {"input": "easyconfigs/l/Lib/Lib-1.0.eb\n"}
    assert repo.planned("--affected-by=-", **changed).keys() == stale.keys()
    refused(stack.archstack("build --dry-run --affected-by=-", easystack, **changed), "Unlisted/1.0", "give --repo")
    succeeded(stack.archstack("remove Unlisted/1.0 --yes"))
    assert planned(stack, easystack, "--affected-by=-", **changed).keys() == {"Lib", "App"}


def test_status_follows_a_recipe_that_was_named_by_its_path(stack, tmp_path):
    stack.build(write_recipe(tmp_path, "Loose"))
    assert states(stack) == {"Loose": "tested"}
    write_recipe(tmp_path, "Loose", "moduleclass = 'lib'")
    assert states(stack) == {"Loose": "stale"}


def test_the_repositorys_targets_and_base_are_the_defaults(repo):
    repo.configure('targets = ["haswell", "zen2"]', 'base = "source"')
    jobs = json.loads(repo.build("libev-4.33-GCC-12.3.0.eb", "--dry-run", "--json").stdout)["jobs"]
    assert {job["tree"] for job in jobs} == {COMMON, "x86_64/intel/haswell", "x86_64/amd/zen2"}
    assert not any(job["prebuilt_by"] for job in jobs)
