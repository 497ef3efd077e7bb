"""What publishing would change, and the reasons not to."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from archstack.errors import InputError, did_you_mean
from archstack.model.audience import in_words
from archstack.model.trees import are_related, lies_under
from archstack.publishing.closure import Holdings, Published, closed
from archstack.publishing.manifest import INIT, Build, Place
from archstack.publishing.rules import Conflict, Refusal
from archstack.publishing.tarballs import Tarball
from archstack.stack.twins import superseded_by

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
        return "accept" if self.keeps_files else "replace"


def plan(
    tarballs: list[Tarball],
    published: Published,
    prefix: str,
    accepted: Collection[str] = (),
    say: Callable[[str], object] = lambda _: None,
    removed: Collection[Place] = (),
) -> list[Change]:
    """Return the changes that publish the tarballs and remove those builds, or refuse. `say` hears what is left out."""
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
            _refuse_if_older(build, before)
            coming[place] = build
        # With the same key, the commits say nothing of the builds, and the later one may be a mended rebuild.
        elif before.built <= build.built:
            coming[place] = replace(build, stands_in_for=before.stands_in_for)
        else:
            say(f"note: left out {place}. The published build has the same key, and was built later.")
    if unchanged:
        say(f"note: {unchanged} of the {len(offered)} builds in the tarballs are published already.")
    _retire_twins(offered, coming, published, say)
    coming |= dict.fromkeys(removed)
    for version in {place.version for place in coming}:
        if not Holdings(published, coming).build_at(Place(version, INIT, INIT)):
            raise Refusal(f"This is refused: {version} would have no init files. Publish their tarball with it.")
    known = {module for build in offered.values() for module in (build.place.module, *build.dependencies)}
    if unknown := set(accepted) - known:
        module = min(unknown)
        raise InputError(
            f"The tarballs neither hold nor need {module}. Write it as NAME/VERSION.{did_you_mean(module, known)}"
        )
    return closed_changes(published, coming, accepted)


def closed_changes(published: Published, coming: Coming, accepted: Collection[str]) -> list[Change]:
    """Return the changes that lead to those builds, or refuse if software would lose its dependencies."""
    changes = (
        Change(place, published.build_at(place), to) for place, to in closed(published, coming, accepted).items()
    )
    return [change for change in changes if change.before != change.after]


def _offered(tarballs: list[Tarball], prefix: str) -> dict[Place, Build]:
    offered: dict[Place, Build] = {}
    for tarball in tarballs:
        if tarball.manifest.prefix != prefix:
            raise Refusal(
                f"{tarball.path.name} is refused: it was built for {tarball.manifest.prefix}, and this stack is "
                f"used at {prefix}. Build it for that prefix, with `archstack overlay`, or correct --prefix."
            )
        # Only the publisher may accept a replacement.
        for build in (replace(unit.build, stands_in_for=()) for unit in tarball.manifest.units):
            other = offered.get(build.place, build)
            if other.key != build.key:
                raise Refusal(f"The tarballs hold two different builds of {build.place}. Leave one of them out.")
            # Each target's builder brings a common tree of its own. With the same key, any of them serves.
            offered[build.place] = other if build.built < other.built else build
    return offered


def _refuse_if_older(build: Build, published: Build) -> None:
    if build.is_older_than(published):
        where = "" if published.place == build.place else f" in {published.place.tree}"
        commit = published.commit or "unknown"
        raise Conflict(
            f"{build.place} is refused: the published build{where}, of commit {commit}, is newer.",
            "Build it again from the current commit, or use `archstack rollback`.",
        )


def _retire_twins(
    offered: dict[Place, Build], coming: Coming, published: Published, say: Callable[[str], object]
) -> None:
    """Add the removal of each build that a later one in another tree supersedes."""
    holdings = Holdings(published, dict(coming))
    for place, build in offered.items():
        trees = holdings.trees(place.version)
        if place.tree == INIT:
            continue
        places = (replace(place, tree=tree) for tree in trees if are_related(tree, place.tree))
        twins = [offered.get(each) or found for each in places if (found := holdings.build_at(each))]
        for twin in (twin for twin in twins if build.is_older_than(twin) and place in coming):
            if lies_under(place.tree, twin.place.tree) and twin.place not in offered:
                _refuse_if_older(build, twin)
            elif lies_under(twin.place.tree, place.tree):
                say(f"note: a later build in {twin.place.tree} hides {place} there.")
        older = {twin.place.tree for twin in twins if twin.is_older_than(build)}
        holders = [tree for tree in trees if holdings.build_at(replace(place, tree=tree))] if older else []
        for tree in older.intersection(superseded_by(place.tree, holders, trees)):
            if (retired := replace(place, tree=tree)) in offered:
                say(f"note: left out {retired}, which the later build in {place.tree} supersedes.")
            coming[retired] = None
