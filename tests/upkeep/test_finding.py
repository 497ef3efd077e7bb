"""`list`, `search`, `show` and `log`."""

import json

import pytest

from archstack.stack.transaction import Transaction
from tests.publishing import COMMON, GENERIC, HASWELL, contents
from tests.repositories import SiteRepository
from tests.support import ARCHSTACK, InstalledStack, refused, require, run, succeeded


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """App needs Lib, and is built with Maker. Broken has failed."""
    folder = tmp_path_factory.mktemp("finding")
    repo = SiteRepository(folder / "site", InstalledStack(folder / "root"))
    repo.configure()
    repo.recipe("Lib", "postinstallcmds = ['echo the words of a success']")
    repo.recipe("Maker")
    repo.recipe("App", "dependencies = [('Lib', '1.0')]\nbuilddependencies = [('Maker', '1.0')]")
    repo.recipe("Broken", "postinstallcmds = ['echo the words of a failure; false']")
    assert repo.archstack("build", "App", "Broken", "--jobs=2").returncode == 1
    return repo


def shown(repo, module):
    return json.loads(succeeded(repo.archstack("show", module, "--json")).stdout)


def test_list_says_what_is_where_and_how_large(builder):
    for tree in (GENERIC, HASWELL):
        builder.install("App", {"data": "x" * 50_000}, subdir=tree)
    builder.install("Lib", subdir=COMMON)
    lines = [line.split() for line in succeeded(builder.archstack("list")).stdout.splitlines()]
    assert [(line[0], line[2:]) for line in lines] == [
        ("App/1.0", ["kB", "x86_64/generic", "haswell"]),
        ("Lib/1.0", [lines[1][2], "x86_64/common"]),
    ]
    files = (path for tree in (GENERIC, HASWELL) for path in builder.tree(tree).software.rglob("*") if path.is_file())
    assert float(lines[0][1]) == pytest.approx(sum(path.stat().st_size for path in files) / 1000, abs=1)
    (app,) = json.loads(succeeded(builder.archstack("list", "ap", "--target=haswell", "--json")).stdout)["modules"]
    assert list(app["sizes"]) == [HASWELL]


def test_search_covers_every_source_of_recipes_and_suggests_a_spelling(built):
    def origins(*words):
        found = json.loads(succeeded(built.archstack("search", *words, "--json")).stdout)["recipes"]
        return {each["recipe"]: (each["origin"], each["installed_in"]) for each in found}

    assert origins("maker/1.0")["Maker-1.0.eb"] == ("site", [COMMON])
    assert origins("lulesh", "clompi") == {"LULESH-Enzyme-1.0-clompi-15.0.7-port.eb": ("archstack", [])}
    assert origins("GROMACS-2023.3*")["GROMACS-2023.3-foss-2023a.eb"] == ("easybuild", [])
    assert "GROMACS" in succeeded(built.archstack("search", "GROMAXS")).stderr


def test_show_gives_both_directions_and_exactly_why_it_would_be_rebuilt(built):
    (app,), (lib,) = shown(built, "app")["builds"], shown(built, "Lib/1.0")["builds"]
    assert (app["dependencies"], app["build_dependencies"], app["rebuild"]) == (["Lib/1.0"], ["Maker/1.0"], [])
    assert lib["dependants"] == ["App/1.0"]
    recipe = built.folder / "easyconfigs/l/Lib/Lib-1.0.eb"
    assert shown(built, "Lib")["recipe"] == str(recipe)
    before = recipe.read_text()
    try:
        recipe.write_text(f"{before}moduleclass = 'lib'\n")
        text = succeeded(built.archstack("show", "App")).stdout
    finally:
        recipe.write_text(before)
    reasons = [line.strip() for line in text.partition("to be built:")[2].splitlines()]
    assert reasons == [
        "yes",
        "Lib/1.0 would be built first, because:",
        "its recipe has changed:",
        "+moduleclass = 'lib'",
    ]
    (broken,) = shown(built, "Broken")["builds"]
    assert broken["state"] == "missing"
    assert "its last build failed" in broken["last_failure"]
    refused(built.archstack("show", "Appp"), "App")


def test_log_prints_successes_and_failures(built):
    assert "the words of a success" in succeeded(built.archstack("log", "Lib")).stdout
    assert "the words of a failure" in succeeded(built.archstack("log", "Broken")).stdout
    refused(built.archstack("log", "Broken", "--installed"), "only the log of a failure")
    refused(built.archstack("log", "../../etc"), "There is no")


def test_log_says_when_a_rebuild_has_set_the_log_aside(built):
    rebuild = Transaction(built.stack.tree(COMMON), "Lib/1.0")
    rebuild.begin(on_wait=pytest.fail)
    try:
        rebuild.set_previous_aside()
        assert "Lib/1.0 is being rebuilt" in built.archstack("log", "Lib").stderr
    finally:
        rebuild.end()
    assert "the words of a success" in succeeded(built.archstack("log", "Lib")).stdout


@pytest.mark.parametrize("command", ["list", "search App", "show App", "log App"])
def test_they_work_on_a_read_only_stack_without_its_repository(built, command):
    sandbox = [require("bwrap"), "--dev-bind", "/", "/", "--ro-bind", built.stack.root, built.stack.root]
    assert "App" in succeeded(built.stack.archstack(command, wrapper=sandbox)).stdout


def test_they_work_on_a_published_stack(builder, directory):
    lib = builder.install("Lib")
    succeeded(directory.publish(builder.tarball(), builder.tarball(lib, builder.install("App", needs=[lib]))))
    published, before = InstalledStack(directory.seen), contents(directory.seen)
    assert "Lib/1.0" in succeeded(published.archstack("list")).stdout
    assert "needed by:   App/1.0" in succeeded(published.archstack("show", "Lib")).stdout
    assert "Logs are not published" in published.archstack("log", "Lib").stderr
    assert contents(directory.seen) == before


def test_the_shell_completes_installed_modules(built):
    variables = {"_ARCHSTACK_COMPLETE": "complete_bash", "COMP_WORDS": "archstack show Ma", "COMP_CWORD": "2"}
    result = run(ARCHSTACK, env={**variables, "ARCHSTACK_ROOT": built.stack.root})
    assert "Maker/1.0" in result.stdout.split()
