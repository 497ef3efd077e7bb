"""A published stack keeps its closure and one live build of each module, and nothing is skipped without a word."""

import json
import os
import shutil

import pytest

from tests.publishing import COMMON, GENERIC, HASWELL, faults_of
from tests.publishing.test_refusals import assert_refused
from tests.support import archstack, refused, succeeded


def tool(place, module, subdir=GENERIC):
    return (place.tree(subdir).installation(module) / "bin/tool").read_text()


def apps_on(builder, text, *subdirs):
    """The tarballs of a common library, and of an application on it in each tree."""
    lib = builder.install("Lib", {"bin/tool": text}, COMMON)
    return [builder.tarball(lib), *(builder.tarball(builder.install("App", subdir=s, needs=[lib])) for s in subdirs)]


def test_a_library_is_not_replaced_under_another_targets_software(builder, place):
    succeeded(place.publish(builder.tarball(), *apps_on(builder, "v1", GENERIC, HASWELL)))
    *one_target, other_target = apps_on(builder, "v2", GENERIC, HASWELL)
    assert_refused(place, one_target, f"App/1.0 in {HASWELL} was built on another build of Lib/1.0")
    succeeded(place.publish(*one_target, other_target))
    assert (tool(place, "Lib/1.0", COMMON), place.faults()) == ("v2", [])
    succeeded(place.rollback())
    assert (tool(place, "Lib/1.0", COMMON), place.faults()) == ("v1", [])
    assert_refused(place, one_target, HASWELL)


def test_a_compatible_replacement_is_accepted_on_request_and_recorded(builder, place):
    succeeded(place.publish(builder.tarball(), *apps_on(builder, "v1", GENERIC)))
    (second,) = apps_on(builder, "v2")
    refused(place.publish(second, "--accept-replacement", "Lib"), "Did you mean 'Lib/1.0'")
    assert "declared compatible" in succeeded(place.publish(second, "--accept-replacement", "Lib/1.0")).stdout
    report = json.loads(succeeded(archstack("audit", "--stack", "--root", place.seen, "--json")).stdout)
    assert report["accepted"] == [f"Lib/1.0 in {COMMON} of 2026.12"]
    # It holds for that build alone.
    assert_refused(place, apps_on(builder, "v3"), "built on another build")


def test_software_on_an_earlier_build_can_be_accepted_too(builder, place):
    _, late_app = apps_on(builder, "v1", GENERIC)
    succeeded(place.publish(builder.tarball(), *apps_on(builder, "v2")))
    assert_refused(place, [late_app], "--accept-replacement Lib/1.0")
    assert "accept   Lib/1.0" in succeeded(place.publish(late_app, "--accept-replacement", "Lib/1.0")).stdout
    assert (tool(place, "Lib/1.0", COMMON), place.faults()) == ("v2", [])


def test_a_stack_without_an_index_of_dependants_gets_one(builder, directory):
    succeeded(directory.publish(builder.tarball(), *apps_on(builder, "v1", GENERIC)))
    for side in (directory.seen / ".archstack" / name / ".archstack" for name in "ab"):
        shutil.rmtree(side / "dependants")
        (side / "revision.json").write_text(json.dumps({"format": 1, "number": 1, "prefix": directory.to}))
    second = apps_on(builder, "v2")
    for name in ("First", "Second", "Third"):
        assert_refused(directory, second, "App/1.0")
        succeeded(directory.publish(builder.tarball(builder.install(name))))


def test_a_mended_rebuild_from_an_earlier_commit_is_published_and_its_predecessor_is_named(builder, place):
    def built(text, commit_time, built_at):
        record = builder.install("Tool", commit_time=commit_time)
        (builder.tree(GENERIC).installation("Tool/1.0") / "bin/tool").write_text(text)
        os.utime(builder.tree(GENERIC).record_file("Tool/1.0"), (built_at, built_at))
        return builder.tarball(record)

    succeeded(place.publish(builder.tarball(), first := built("broken", 1200, 1200)))
    succeeded(place.publish(built("mended", 1100, 1300)))
    assert "left out Tool/1.0" in succeeded(place.publish(first)).stderr
    assert tool(place, "Tool/1.0") == "mended"


def test_metadata_without_its_tarball_is_not_passed_over(builder, directory):
    (app := builder.tarball(builder.install("App"))).unlink()
    refused(directory.publish(builder.tarball(), f"{app}.json"), app.name)


def test_a_recipe_that_moves_to_common_replaces_its_builds_in_every_tree(builder, place):
    old = [builder.install("Tool", {"bin/tool": "old"}, subdir) for subdir in (GENERIC, HASWELL)]
    top = builder.install("Top", subdir=HASWELL, needs=[old[1]])
    succeeded(place.publish(builder.tarball(), *map(builder.tarball, [*old, top])))
    moved = builder.install("Tool", {"bin/tool": "new"}, COMMON)
    assert_refused(place, [builder.tarball(moved), "--accept-replacement", "Tool/1.0"], f"Top/1.0 in {HASWELL}")
    succeeded(place.publish(*map(builder.tarball, [moved, builder.install("Top", subdir=HASWELL, needs=[moved])])))
    holders = [each for each in (COMMON, GENERIC, HASWELL) if place.tree(each).module_file("Tool/1.0").exists()]
    assert (holders, place.faults()) == ([COMMON], [])
    assert_refused(place, [builder.tarball(old[0])], "is newer")


def test_a_recipe_that_leaves_common_stays_there_until_every_target_has_its_own(builder, directory):
    others = [builder.install("Other", subdir=subdir) for subdir in (GENERIC, HASWELL)]
    succeeded(
        directory.publish(builder.tarball(), *map(builder.tarball, [*others, builder.install("Tool", subdir=COMMON)]))
    )
    for subdir, stays in [(HASWELL, True), (GENERIC, False)]:
        succeeded(directory.publish(builder.tarball(builder.install("Tool", {"bin/tool": "tuned"}, subdir))))
        assert (directory.tree(COMMON).module_file("Tool/1.0").exists(), directory.faults()) == (stays, [])


@pytest.mark.parametrize("has_lists", [True, False], ids=["today's", "first release's"])
def test_the_audit_of_a_published_stack_names_what_was_changed_by_hand(builder, directory, has_lists):
    lib = builder.install("Lib", {"bin/tool": "1", "lib/a": "a"})
    succeeded(directory.publish(builder.tarball(), builder.tarball(lib, builder.install("App", needs=[lib]))))
    for path in [] if has_lists else list((directory.seen / ".archstack/current/.archstack").rglob("*.members.gz")):
        path.unlink()
    assert directory.faults() == []
    tree = directory.tree()
    (tree.installation("Lib/1.0") / "bin/tool").write_text("2")
    (tree.installation("Lib/1.0") / "lib/a").rename(tree.installation("Lib/1.0") / "lib/b")
    tree.module_file("App/2.0").write_text("")
    found = directory.faults()
    files = [("changed", "bin/tool"), ("missing", "lib/a"), ("stray", "lib/b")]
    expected = [
        *(files if has_lists else [("changed", "were published")]),
        ("cache", "App/2.0"),
        ("stray", "published"),
    ]
    assert len(found) == len(expected), found
    assert all(line.startswith(kind) and line.endswith(end) for line, (kind, end) in zip(found, expected, strict=True))


def test_the_audit_of_a_built_stack_finds_broken_closure_hidden_builds_and_stale_caches(builder):
    refused(builder.archstack("audit", "--stack"), "holds no stack")
    builder.install("App", needs=[builder.install("Lib"), builder.install("Gone")])
    builder.install("Tool")
    succeeded(builder.archstack("init"))
    assert faults_of(builder.root) == []
    builder.install("Lib", {"other": "build"})
    builder.tree(GENERIC).module_file("Gone/1.0").unlink()
    builder.install("Tool", subdir=COMMON)
    found = faults_of(builder.root)
    assert sorted(line.split()[0] for line in found) == ["cache", "cache", "closure", "closure", "hidden", "stray"]
    assert "needs Gone/1.0, which is missing" in "".join(found)
