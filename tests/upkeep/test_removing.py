"""`remove`, `unpublish` and `clean`."""

import json
import os

import pytest

from archstack.stack import downloaded
from archstack.stack.access import make_build_folder
from tests.publishing import COMMON, GENERIC, HASWELL, Builder, contents, faults_of
from tests.support import archstack, refused, succeeded


@pytest.fixture
def chain(builder):
    """Top needs App, which needs Lib of the common tree. Other needs nothing."""
    lib = builder.install("Lib", subdir=COMMON)
    records = [lib]
    for tree in (GENERIC, HASWELL):
        app = builder.install("App", subdir=tree, needs=[lib])
        records += [app, builder.install("Top", subdir=tree, needs=[app]), builder.install("Other", subdir=tree)]
    return records


def modules_in(stack):
    return [stack.tree(tree).installed_modules() for tree in (COMMON, GENERIC, HASWELL)]


def still_needed(result):
    assert result.returncode == 1
    assert f"Top/1.0 in {HASWELL}" in result.stderr
    assert "--with-dependants" in result.stderr


def publish(builder, place, records):
    by_tree = ([each for each in records if each.tree == tree] for tree in (COMMON, GENERIC, HASWELL))
    succeeded(place.publish(builder.tarball(), *(builder.tarball(*each) for each in by_tree if each)))


def test_remove_refuses_what_is_needed_unless_it_takes_the_dependants_too(builder, chain):
    succeeded(builder.archstack("init"))
    before = modules_in(builder)
    still_needed(builder.archstack("remove", "Lib", "--yes"))
    refused(builder.archstack("remove", "Other", input=""), "--yes")
    assert builder.archstack("remove", "Other", input="no\n").returncode == 1
    assert "would be freed" in succeeded(builder.archstack("remove", "Lib", "--with-dependants", "--dry-run")).stdout
    assert modules_in(builder) == before

    succeeded(builder.archstack("remove", "Top", "--target=haswell", input="y\n"))
    assert modules_in(builder) == [*before[:2], ["App/1.0", "Other/1.0"]]
    succeeded(builder.archstack("remove", "Lib", "--with-dependants", "--yes"))
    assert modules_in(builder) == [[], ["Other/1.0"], ["Other/1.0"]]
    assert [path.name for path in builder.tree(GENERIC).software.iterdir()] == ["Other"]
    listed = builder.run("module -t avail 2>&1", modules=["Other"], target="generic").stdout
    assert ("Other/1.0" in listed, "App" in listed) == (True, False)
    assert faults_of(builder.root) == []


def test_an_unpublication_is_refused_likewise_and_is_one_revision(builder, chain, place):
    publish(builder, place, chain)
    before, unpublish = modules_in(place), ["unpublish", "--to", place.to, "--yes"]
    still_needed(archstack(*unpublish, "Lib"))
    refused(archstack(*unpublish, "Lob/1.0"), "Lib/1.0")
    succeeded(archstack(*unpublish, "App", "--with-dependants", "--dry-run"))
    assert modules_in(place) == before

    succeeded(archstack(*unpublish, "App", "--with-dependants"))
    assert modules_in(place) == [["Lib/1.0"], ["Other/1.0"], ["Other/1.0"]]
    assert not place.tree().installation("App/1.0").exists()
    assert place.faults() == []
    succeeded(place.rollback())
    assert modules_in(place) == before
    assert place.faults() == []


def test_remove_leaves_a_published_stack_to_unpublish(builder, chain, directory):
    publish(builder, directory, chain)
    refused(archstack("remove", "Other", "--yes", "--root", directory.to), "archstack unpublish")


def test_clean_frees_each_kind_and_nothing_that_is_wanted(repo):
    stack = repo.stack
    for name in ("Maker", "Lib", "Named"):
        repo.recipe(name)
    needs = "dependencies = [('Lib', '1.0')]\nbuilddependencies = [('Maker', '1.0'), ('Named', '1.0')]"
    repo.recipe("App", needs)
    repo.build("App", "Named", "--jobs=2")
    names = ("sources/a/App/a.tar", "build/x86_64/generic/X/o", "logs/easybuild-old.log", "logs/easybuild-new.log")
    archive, left, old_log, new_log = files = [stack.layout.work / name for name in names]
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(20_000))
    downloaded.mark(archive)
    make_build_folder(left.parent, is_for_team=False)
    os.utime(old_log, (0, 0))

    before, every_kind = contents(stack.root), ["downloads", "builds", "logs", "dependencies"]
    kinds = json.loads(succeeded(repo.archstack("clean", *every_kind, "--dry-run", "--json")).stdout)["kinds"]
    assert contents(stack.root) == before
    assert list(kinds["dependencies"]) == [f"Maker/1.0 in {COMMON}"]
    assert all(max(kinds[kind].values()) >= 20_000 for kind in ("downloads", "builds", "logs"))
    succeeded(repo.archstack("clean", "logs", "--yes"))
    assert [path for path in files if not path.exists()] == [old_log]
    succeeded(repo.archstack("clean", *every_kind, "--yes"))
    assert [path for path in files if path.exists()] == [new_log]
    assert stack.tree(COMMON).installed_modules() == ["App/1.0", "Lib/1.0", "Named/1.0"]
    assert faults_of(stack.root) == []

    # What was cleaned away comes back only when something is built with it.
    assert repo.planned("App") == {}
    repo.recipe("App", f"{needs}\nmoduleclass = 'tools'")
    assert repo.planned("App").keys() == {"Maker", "App"}


def test_clean_drops_the_revisions_that_rollback_need_not_reach(builder, directory):
    succeeded(directory.publish(builder.tarball()))
    for size in (100_000, 500_000, 900_000):
        succeeded(directory.publish(builder.tarball(builder.install("App", {"data": "x" * size}))))
    (sizes,) = json.loads(succeeded(archstack("clean", "--to", directory.to, "--yes", "--json")).stdout)[
        "kinds"
    ].values()
    assert 100_000 <= sum(sizes.values()) < 500_000
    assert directory.rollback("2").returncode != 0
    succeeded(directory.rollback())
    assert (directory.tree().installation("App/1.0") / "data").stat().st_size == 500_000
    assert directory.faults() == []


def test_it_uncovers_no_earlier_build_that_no_longer_fits(tmp_path, signer):
    stack = Builder(tmp_path, signer)
    stack.install("App", subdir=COMMON, needs=[stack.install("Lib", subdir=COMMON)])
    stack.install("App", needs=[stack.install("Lib", {"tuned": ""})])
    result = stack.archstack("remove", "App", "--target=generic", "--yes")
    assert (result.returncode, "from every tree" in result.stderr) == (1, True)
    succeeded(stack.archstack("remove", "App", "--yes"))
