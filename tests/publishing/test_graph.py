"""A built root, its publication and its mirror give the same answers to every question about dependencies."""

import random

import pytest

from archstack.binaries.mirror import Mirror
from archstack.model.trees import trees_seen_from
from archstack.publishing.directory import Directory
from archstack.publishing.tarballs import Tarball
from archstack.stack.graph import AfterChanges, Installed
from archstack.stack.layout import INIT, STACK_VERSION, Place
from tests.publishing import COMMON, GENERIC, HASWELL, Builder

ARM, ARM_COMMON = "aarch64/generic", "aarch64/common"
TREES = [COMMON, ARM_COMMON, GENERIC, HASWELL, ARM, f"{HASWELL}/accel/nvidia/cc80"]
MODULES = [f"{name}/{version}" for name in "ABCDEF" for version in ("1.0", "2.0")]


def random_stack(builder, dice):
    """Install each module in unrelated trees, on some of what it sees there. Return what each build needs to run."""
    records, needs = {}, {}
    for module in MODULES:
        for tree in dice.sample(TREES, dice.randint(1, 3)):
            related = [each for each in TREES if tree in trees_seen_from(each) or each in trees_seen_from(tree)]
            if any((each, module) in records for each in related):
                continue
            # A cross-build also sees the common tree of its build host.
            searched = [*trees_seen_from(tree), *([COMMON] if tree == ARM else [])]
            seen = {name: (each, name) for each in reversed(searched) for name in MODULES if (each, name) in records}
            seen.pop(module, None)
            chosen = dice.sample(sorted(seen), min(len(seen), dice.randint(0, 3)))
            tools = [name for name in chosen if dice.random() < 0.3]
            used = [records[seen[name]] for name in chosen]
            records[tree, module] = builder.install(module, subdir=tree, needs=used, build_only=tools)
            needs[tree, module] = {seen[name] for name in chosen if name not in tools}
    return list(records.values()), needs


def names(builds):
    return {(each.place.tree, each.place.module) for each in builds if each and each.place.tree != INIT}


def answers_of(graph):
    answers = {"trees": sorted(graph.trees(STACK_VERSION)), "all": names(graph.builds()), "breaches": graph.breaches()}
    for place in (Place(STACK_VERSION, tree, module) for tree in TREES for module in MODULES):
        answers["resolved", place] = names([graph.resolved(place, place.module)])
        answers["twins", place] = names(graph.twins_of(place))
        if build := graph.build_at(place):
            answers["needs", place] = names(graph.needs_of(build))
            answers["closure", place] = names(graph.with_needs([build]))
            answers["with tools", place] = names(graph.with_needs([build], with_build_tools=True))
            answers["dependants", place] = names(graph.dependants_of([build]))
            answers["without it", place] = AfterChanges(graph, {place: None}).new_breaches()
    return answers


@pytest.mark.parametrize("seed", range(6))
def test_a_root_its_publication_and_its_mirror_agree(seed, tmp_path, signer):
    builder = Builder(tmp_path, signer)
    records, needs = random_stack(builder, random.Random(seed))
    by_tree = [[each for each in records if each.tree == tree] for tree in TREES]
    paths = [builder.tarball(), *(builder.tarball(*each) for each in by_tree if each)]
    tarballs = [Tarball.verified(path, signer.allowed, 1) for path in paths]
    directory = Directory(builder.prefix, None, 0, print, tmp_path / "published")
    directory.publish(tarballs)
    mirror = Mirror(tmp_path / "mirror", signer.key, signer.allowed, print)
    mirror.update(tarballs)

    answers = answers_of(Installed(builder.layout.installed_trees()))
    assert answers_of(directory.published) == answers
    assert answers_of(mirror.read()[1]) == answers
    assert answers["all"] == needs.keys()
    for name, needed in needs.items():
        place = Place(STACK_VERSION, *name)
        assert answers["needs", place] == needed
        users = {other for other in needs if name in answers["closure", Place(STACK_VERSION, *other)]}
        assert answers["dependants", place] == users - {name}


def test_a_common_tree_never_sees_that_of_another_family(tmp_path, signer):
    builder = Builder(tmp_path, signer)
    builder.install("Lib", subdir=COMMON)
    graph = Installed(builder.layout.installed_trees())
    assert graph.resolved(Place(STACK_VERSION, ARM, ""), "Lib/1.0").place.tree == COMMON
    assert graph.resolved(Place(STACK_VERSION, ARM_COMMON, ""), "Lib/1.0") is None
