"""The rule that every installation has its dependencies, with the keys that it was built against.

One that only its build needed may be missing.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol

from archstack.model.targets import CPUS
from archstack.model.trees import common_tree, is_common, lies_under, trees_seen_from
from archstack.publishing.manifest import INIT, Build, Place
from archstack.publishing.rules import Conflict

MAX_LISTED = 30
_COMMON_TREES = sorted({common_tree(cpu.family) for cpu in CPUS})


class Published(Protocol):
    """What the rules ask of a published revision, or of a mirror."""

    def build_at(self, place: Place) -> Build | None: ...

    def trees(self, version: str) -> list[str]: ...

    def dependants(self, version: str, modules: Collection[str]) -> set[Place]: ...


@dataclass(frozen=True)
class Breach:
    dependant: Place
    module: str
    key: str  # that the dependant was built against
    found: Build | None  # what it gets

    def __str__(self) -> str:
        if self.found is None:
            return f"{self.dependant} needs {self.module}, which would be missing"
        return f"{self.dependant} was built on another build of {self.module} than the one in {self.found.place.tree}"


class BrokenClosure(Conflict):
    def __init__(self, breaches: list[Breach]) -> None:
        lines = [f"  {breach}" for breach in breaches[:MAX_LISTED]]
        if breaches[MAX_LISTED:]:
            lines.append(f"  and {len(breaches) - MAX_LISTED} more")
        advice = "Rebuild these on the dependencies that they will have, and publish all of them together."
        if replaced := [breach.module for breach in breaches if breach.found]:
            advice += f" If the two builds are compatible, add --accept-replacement {replaced[0]}."
        super().__init__("\n".join(["This is refused, because it would break software:", *lines]), advice)


class Holdings:
    """What a stack would hold after some changes. Of the published revision, it reads only what it is asked about."""

    def __init__(self, published: Published | None, coming: Mapping[Place, Build | None]) -> None:
        self._published, self._coming = published, coming
        self._published_at = cache(published.build_at) if published else lambda _: None
        self.trees = cache(self._trees)
        self._seeing = cache(self._trees_that_see)

    def build_at(self, place: Place) -> Build | None:
        return self._coming[place] if place in self._coming else self._published_at(place)

    def _trees(self, version: str) -> list[str]:
        found = {place.tree for place, build in self._coming.items() if build and place.version == version}
        return sorted(found.union(self._published.trees(version) if self._published else ()) - {INIT})

    def _trees_that_see(self, version: str, tree: str) -> list[str]:
        return [tree, *(each for each in self.trees(version) if lies_under(each, tree))]

    def resolved(self, version: str, tree: str, module: str) -> Build | None:
        """Return the build that software of the tree gets when it asks for the module."""
        # A cross-build's tools are in the common tree of its build host's family.
        trees = [tree] if is_common(tree) else dict.fromkeys([*trees_seen_from(tree), *_COMMON_TREES])
        return next(filter(None, (self.build_at(Place(version, each, module)) for each in trees)), None)

    def breaches_of(self, build: Build, only: Collection[str] | None = None) -> Iterator[Breach]:
        """Check the build's dependencies, or only those modules, from each tree in which it is the live one."""
        place = build.place
        for tree in self._seeing(place.version, place.tree) if build.dependencies else ():
            live = self.resolved(place.version, tree, place.module)
            for module, key in build.dependencies.items() if live and live.place == place else ():
                if only is None or module in only:
                    found = self.resolved(place.version, tree, module)
                    is_sound = key in (found.key, *found.stands_in_for) if found else module in build.build_only
                    if not is_sound:
                        yield Breach(place, module, key, found)

    def breaches(self) -> list[Breach]:
        """Return the breaches that the changes would bring."""
        found = [breach for build in filter(None, self._coming.values()) for breach in self.breaches_of(build)]
        replaced: dict[str, set[str]] = defaultdict(set)
        for place, build in self._coming.items():
            before = self._published_at(place)
            if not (before and build and (before.key, before.stands_in_for) == (build.key, build.stands_in_for)):
                replaced[place.version].add(place.module)
            # A twin that it hid comes to light.
            if build is None and (twin := self.resolved(place.version, place.tree, place.module)):
                found += self.breaches_of(twin)
        if self._published:
            for version, modules in replaced.items():
                for place in self._published.dependants(version, modules):
                    if place not in self._coming and (dependant := self.build_at(place)):
                        found += self.breaches_of(dependant, modules)
        return sorted({(str(breach), breach.dependant): breach for breach in found}.values(), key=str)


def all_breaches(builds: Iterable[Build]) -> list[Breach]:
    return Holdings(None, {build.place: build for build in builds}).breaches()


def closed(
    published: Published, coming: Mapping[Place, Build | None], accepted: Collection[str]
) -> dict[Place, Build | None]:
    """Return the changes, or refuse them. Each build of an `accepted` module notes the keys that it stands in for."""
    result, refused = dict(coming), []
    # A dependant's RPATH leads to one tree, so a build in another cannot stand in.
    moved = {place.module for place, build in coming.items() if build is None}
    for breach in Holdings(published, coming).breaches():
        if breach.found and breach.module in accepted and breach.module not in moved:
            build = result.get(breach.found.place) or breach.found
            result[build.place] = replace(build, stands_in_for=tuple(sorted({*build.stands_in_for, breach.key})))
        else:
            refused.append(breach)
    if refused:
        raise BrokenClosure(refused)
    return result
