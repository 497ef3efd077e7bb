"""What publishing would change, and the reasons not to."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from archstack.errors import InputError, StillNeeded, did_you_mean, first_of
from archstack.model.audience import in_words
from archstack.model.trees import lies_under
from archstack.publishing.manifest import MODULE, Build
from archstack.publishing.rules import Conflict, Refusal
from archstack.publishing.tarballs import Tarball
from archstack.stack.graph import AfterChanges, Breach, Graph, module_named
from archstack.stack.layout import INIT, Place
from archstack.stack.superseded import superseded_by

MAX_LISTED = 30
KEPT_ANCESTORS = 20
Coming = dict[Place, Build | None]


@dataclass(frozen=True)
class Change:
    place: Place
    before: Build | None
    after: Build | None

    @property
    def keeps_files(self) -> bool:
        return bool(self.before and self.after and self.before.digest == self.after.digest)

    @property
    def verb(self) -> str:
        if self.before is None:
            return "add"
        if self.after is None:
            return "remove"
        if self.keeps_files:
            return "accept"
        return "replace"


def plan(
    tarballs: list[Tarball],
    published: Graph[Build],
    prefix: str,
    accepted: Collection[str] = (),
    say: Callable[[str], object] = lambda _: None,
    removed: Collection[Place] = (),
    is_copy: bool = False,
) -> list[Change]:
    """Return the changes that publish the tarballs and remove those builds, or refuse. `say` hears what is left out.

    A copy of a mirror takes whatever that has, be it older or newer.
    """
    offered = _offered(tarballs, prefix)
    coming: Coming = {}
    unchanged = 0
    for place, build in offered.items():
        before = published.build_at(place)
        if before is None:
            coming[place] = build
        elif before.digest == build.digest and before.audience != build.audience:
            raise Refusal(
                f"{place} is published for {in_words(before.audience)}, and is now for {in_words(build.audience)}. "
                "Rebuild it, so that its new files get that audience."
            )
        elif before.digest == build.digest:
            unchanged += 1
        elif before.key != build.key:
            if not is_copy:
                _refuse_if_older(build, before)
            coming[place] = _in_place_of(before, build)
        # With the same key, the commits say nothing of the builds, and the later one may be a mended rebuild.
        elif is_copy or not build.came_before(before):
            coming[place] = _in_place_of(before, build)
        else:
            say(f"note: left out {place}. The published build has the same key, and was built later.")
    if unchanged:
        say(f"note: {unchanged} of the {len(offered)} builds in the tarballs are published already.")
    if not is_copy:
        _retire_twins(offered, coming, published, say)
    coming |= dict.fromkeys(removed)
    for version in {place.version for place in coming}:
        if not AfterChanges(published, coming).build_at(Place(version, INIT, INIT)):
            raise Refusal(f"This is refused: {version} would have no init files. Publish their tarball with it.")
    known = {module for build in offered.values() for module in (build.place.module, *build.dependencies)}
    if unknown := set(accepted) - known:
        module = min(unknown)
        raise InputError(
            f"The tarballs neither hold nor need {module}. Write it as NAME/VERSION.{did_you_mean(module, known)}"
        )
    return closed_changes(published, coming, accepted)


def closed_changes(published: Graph[Build], coming: Coming, accepted: Collection[str]) -> list[Change]:
    """Return the changes that lead to those builds, or refuse if software would lose its dependencies.

    Each build of an `accepted` module notes the keys that it stands in for.
    """
    result, refused = dict(coming), []
    # A dependant's RPATH leads to one tree, so a build in another cannot stand in.
    replaceable = set(accepted) - {place.module for place, build in coming.items() if build is None}
    for breach in AfterChanges(published, coming).new_breaches():
        build = breach.found and (result.get(breach.found) or published.build_at(breach.found))
        if build and breach.module in replaceable:
            result[build.place] = _standing_in_for(build, [breach.key])
        else:
            refused.append(breach)
    if refused:
        raise _conflict_over(refused)
    changes = (Change(place, published.build_at(place), build) for place, build in result.items())
    return [change for change in changes if change.before != change.after]


def _conflict_over(breaches: list[Breach]) -> Conflict:
    lines = [f"  {line}" for line in first_of(list(map(str, breaches)), MAX_LISTED)]
    advice = "Rebuild these on the dependencies that they will have, and publish all of them together."
    if replaced := [breach.module for breach in breaches if breach.found]:
        advice += f" If the two builds are compatible, add --accept-replacement {replaced[0]}."
    return Conflict("\n".join(["This is refused, because it would break software:", *lines]), advice)


def to_unpublish(
    published: Graph[Build], version: str, names: Iterable[str], trees: Collection[str], with_dependants: bool
) -> list[Place]:
    """Return the places of the named modules, and on request of all that needs them. Otherwise refuse if any does."""
    named: dict[Place, Build] = {}
    for name in names:
        # A full name is looked up by itself, so that the usual case does not read the whole stack.
        builds = []
        if MODULE.fullmatch(name):
            builds = published.builds_of(version, name)
        builds = [each for each in builds or published.builds(version) if each.place.tree != INIT]
        builds = [each for each in builds if not trees or each.place.tree in trees]
        module = module_named(name, (each.place.module for each in builds), f"in the published {version}")
        named |= {each.place: each for each in builds if each.place.module == module}
    dependants = [each.place for each in AfterChanges(published, {}).dependants_of(named.values())]
    if dependants and not with_dependants:
        raise StillNeeded({place.module for place in named}, map(str, dependants), "unpublish")
    return [*named, *dependants]


def _offered(tarballs: list[Tarball], prefix: str) -> dict[Place, Build]:
    offered: dict[Place, Build] = {}
    for tarball in tarballs:
        if tarball.manifest.prefix != prefix:
            raise Refusal(
                f"{tarball.path.name} is refused: it was built for {tarball.manifest.prefix}, and this stack is "
                f"used at {prefix}. Build it for that prefix, with `archstack overlay`, or correct --prefix."
            )
        for build in (replace(unit.build, supersedes=()) for unit in tarball.manifest.units):
            other = offered.get(build.place, build)
            if other.key != build.key:
                raise Refusal(f"The tarballs hold two different builds of {build.place}. Leave one of them out.")
            # Each target's builder brings a common tree of its own. With the same key, any of them serves.
            latest = other if build.built < other.built else build
            offered[build.place] = _standing_in_for(latest, [*build.stands_in_for, *other.stands_in_for])
    return offered


def _in_place_of(before: Build, build: Build) -> Build:
    """Return the build as the successor of another. If it can stand in for that, it can for whatever that could."""
    if before.key in (build.key, *build.stands_in_for):
        build = _standing_in_for(build, before.stands_in_for)
    return replace(build, supersedes=(*before.supersedes, before.name)[-KEPT_ANCESTORS:])


def _standing_in_for(build: Build, keys: Iterable[str]) -> Build:
    return replace(build, stands_in_for=tuple(sorted({*build.stands_in_for, *keys})))


def _refuse_if_older(build: Build, published: Build) -> None:
    if build.is_older_than(published):
        where = ""
        if published.place != build.place:
            where = f" in {published.place.tree}"
        commit = published.commit or "unknown"
        raise Conflict(
            f"{build.place} is refused: the published build{where}, of commit {commit}, is newer.",
            "Build it again from the current commit, or use `archstack rollback`.",
        )


def _retire_twins(
    offered: dict[Place, Build], coming: Coming, published: Graph[Build], say: Callable[[str], object]
) -> None:
    """Add the removal of each build that a later one in another tree supersedes."""
    after = AfterChanges(published, dict(coming))
    for place, build in offered.items():
        if place.tree == INIT:
            continue
        twins = [offered.get(twin.place, twin) for twin in after.twins_of(place)]
        for twin in (twin for twin in twins if build.is_older_than(twin) and place in coming):
            if lies_under(place.tree, twin.place.tree) and twin.place not in offered:
                _refuse_if_older(build, twin)
            elif lies_under(twin.place.tree, place.tree):
                say(f"note: a later build in {twin.place.tree} hides {place} there.")
        older = {twin.place.tree for twin in twins if twin.is_older_than(build)}
        # Where nothing says which is later, what is being published is.
        if place in coming:
            older |= {twin.place.tree for twin in twins if twin.place not in offered and not build.is_older_than(twin)}
        holders = []
        if older:
            holders = [each.place.tree for each in after.builds_of(place.version, place.module)]
        for tree in older.intersection(superseded_by(place.tree, holders, after.trees(place.version))):
            if (retired := place._replace(tree=tree)) in offered:
                say(f"note: left out {retired}, which the later build in {place.tree} supersedes.")
            coming[retired] = None
