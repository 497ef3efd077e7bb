"""What is installed and what needs what: in a built root, a published revision or a mirror.

Each of those says which builds it holds, and `Graph` answers every question about their dependencies.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from graphlib import TopologicalSorter
from typing import Generic, Protocol, Self, TypeVar

from archstack.errors import InputError, did_you_mean
from archstack.model.naming import module_version_order
from archstack.model.repository import ModuleRules
from archstack.model.targets import CPUS
from archstack.model.trees import are_related, common_tree, is_common, lies_under, trees_seen_from
from archstack.plumbing.files import size_of
from archstack.stack.layout import INIT, Place, Stack, Tree
from archstack.stack.records import Record


class Node(Protocol):
    """A build, as far as the graph cares."""

    @property
    def place(self) -> Place: ...
    @property
    def key(self) -> str: ...
    @property
    def dependencies(self) -> Mapping[str, str]: ...  # each module, with the key that it was built against
    @property
    def build_only(self) -> Collection[str]: ...  # those of them that it runs without
    @property
    def stands_in_for(self) -> Collection[str]: ...  # the keys of the builds that it is declared compatible with
    def is_older_than(self, other: Self) -> bool: ...


N = TypeVar("N", bound=Node)


@dataclass(frozen=True)
class Breach:
    """A dependency that is missing, or is another build than the one that its dependant was built against."""

    dependant: Place
    module: str
    key: str  # that the dependant was built against
    found: Place | None  # of the build that it gets

    def __str__(self) -> str:
        if self.found is None:
            return f"{self.dependant} needs {self.module}, which would be missing"
        return f"{self.dependant} was built on another build of {self.module} than the one in {self.found.tree}"


class Graph(ABC, Generic[N]):
    @abstractmethod
    def build_at(self, place: Place) -> N | None: ...

    @abstractmethod
    def builds(self, version: str | None = None) -> Iterable[N]:
        """Return every build, or those of one version of the stack."""

    @abstractmethod
    def trees(self, version: str) -> list[str]: ...

    def built_on(self, version: str, modules: Collection[str]) -> set[Place]:
        """Return the places of the builds that name any of these modules as a dependency."""
        return {build.place for build in self.builds(version) if not build.dependencies.keys().isdisjoint(modules)}

    def resolved(self, seen_from: Place, module: str) -> N | None:
        """Return the build that software in that place gets when it asks for the module."""
        # A site's or a user's own software sees the stack's, after its own. The stack's sees only itself.
        for extension in dict.fromkeys([seen_from.extension, None]):
            for tree in _trees_searched_from(seen_from.tree):
                if build := self.build_at(Place(seen_from.version, tree, module, extension)):
                    return build
        return None

    def builds_of(self, version: str, module: str) -> list[N]:
        """Return the module's builds in all of the stack's own trees."""
        return list(filter(None, (self.build_at(Place(version, tree, module)) for tree in self.trees(version))))

    def twins_of(self, place: Place) -> list[N]:
        """Return the builds of the same module in the trees above and under the place's."""
        trees = (tree for tree in self.trees(place.version) if are_related(tree, place.tree))
        return list(filter(None, (self.build_at(place._replace(tree=tree)) for tree in trees)))

    def twins_that_hide(self, place: Place) -> list[N]:
        """Return the twins in more specific trees, which hosts find first."""
        return [twin for twin in self.twins_of(place) if lies_under(twin.place.tree, place.tree)]

    def needs_of(self, build: N, with_build_tools: bool = False) -> list[N]:
        """Return the builds that it cannot run without; on request also those that only its build needed."""
        modules = [module for module in build.dependencies if with_build_tools or module not in build.build_only]
        return list(filter(None, (self.resolved(build.place, module) for module in modules)))

    def with_needs(self, builds: Iterable[N], with_build_tools: bool = False) -> list[N]:
        """Return those builds, and all that they need, directly or not."""
        found = {build.place: build for build in builds}
        pending = list(found.values())
        while pending:
            for needed in self.needs_of(pending.pop(), with_build_tools):
                if needed.place not in found:
                    found[needed.place] = needed
                    pending.append(needed)
        return list(found.values())

    def direct_dependants_of(self, builds: Iterable[N]) -> list[N]:
        """Return the builds that need one of these in order to run."""
        places, found = {build.place for build in builds}, []
        for version in {place.version for place in places}:
            for place in sorted(self.built_on(version, {place.module for place in places}), key=str):
                if (user := self.build_at(place)) and any(each.place in places for each in self.needs_of(user)):
                    found.append(user)
        return found

    def dependants_of(self, builds: Iterable[N], rebuilt: Collection[str] = ()) -> list[N]:
        """Return all others that could not run without these, unless they are among the modules that are rebuilt."""
        new, found = list(builds), []
        seen = {build.place for build in new}
        while new:
            users = self.direct_dependants_of(new)
            new = [user for user in users if user.place not in seen and user.place.module not in rebuilt]
            seen.update(user.place for user in new)
            found += new
        return self.in_order(found)

    def in_order(self, builds: Iterable[N]) -> list[N]:
        """Return them, each after those of them that it needs."""
        by_place = {build.place: build for build in builds}
        needs = {place: [each.place for each in self.needs_of(build)] for place, build in by_place.items()}
        return [by_place[place] for place in TopologicalSorter(needs).static_order() if place in by_place]

    def breaches_of(self, build: N, only: Collection[str] | None = None) -> Iterator[Breach]:
        """Check the build's dependencies, or only those modules, from each tree in which it is the live one."""
        place = build.place
        for tree in (place.tree, *(each for each in self.trees(place.version) if lies_under(each, place.tree))):
            seen_from = place._replace(tree=tree)
            live = self.resolved(seen_from, place.module)
            if not live or live.place != place:
                continue
            for module, key in build.dependencies.items():
                if only is not None and module not in only:
                    continue
                found = self.resolved(seen_from, module)
                if not found and module not in build.build_only:
                    yield Breach(place, module, key, None)
                elif found and key not in (found.key, *found.stands_in_for):
                    yield Breach(place, module, key, found.place)

    def breaches(self, version: str | None = None) -> list[Breach]:
        """Return every breach of the rule that a build has its dependencies, with the keys that it was built on."""
        cached = AfterChanges(self, {})
        return _listed(breach for build in self.builds(version) for breach in cached.breaches_of(build))


class AfterChanges(Graph[N]):
    """What a graph would hold after some changes. It reads only what it is asked about, and that only once."""

    def __init__(self, before: Graph[N], coming: Mapping[Place, N | None]) -> None:
        self._before, self._coming = before, coming
        self._before_at = cache(before.build_at)
        self._trees: dict[str, list[str]] = {}

    def build_at(self, place: Place) -> N | None:
        if place in self._coming:
            return self._coming[place]
        return self._before_at(place)

    def builds(self, version: str | None = None) -> Iterator[N]:
        yield from (build for build in self._before.builds(version) if build.place not in self._coming)
        yield from (build for build in self._coming.values() if build and version in (None, build.place.version))

    def trees(self, version: str) -> list[str]:
        if version not in self._trees:
            added = {place.tree for place, build in self._coming.items() if build and place.version == version}
            self._trees[version] = sorted(added.union(self._before.trees(version)) - {INIT})
        return self._trees[version]

    def new_breaches(self) -> list[Breach]:
        """Return the breaches that the changes would bring."""
        found: list[Breach] = []
        replaced: dict[str, set[str]] = defaultdict(set)
        for place, build in self._coming.items():
            before = self._before_at(place)
            if not (before and build and (before.key, before.stands_in_for) == (build.key, build.stands_in_for)):
                replaced[place.version].add(place.module)
            # Where a build goes, a twin that it hid comes to light.
            if live := self.resolved(place, place.module):
                found += self.breaches_of(live)
        for version, modules in replaced.items():
            for place in self._before.built_on(version, modules):
                if place not in self._coming and (dependant := self.build_at(place)):
                    found += self.breaches_of(dependant, modules)
        return _listed(found)


@dataclass(frozen=True)
class Installation:
    """A module in a tree on disk."""

    tree: Tree
    module: str
    place: Place

    def __str__(self) -> str:
        return str(self.place)

    @cached_property
    def record(self) -> Record | None:
        return Record.load(self.tree, self.module)

    @property
    def key(self) -> str:
        if not self.record:
            return ""
        return self.record.key

    @cached_property
    def dependencies(self) -> dict[str, str]:
        if not self.record:
            return {}
        return self.record.dependency_keys

    @property
    def build_only(self) -> list[str]:
        if not self.record:
            return []
        return self.record.build_only or []

    @property
    def stands_in_for(self) -> list[str]:
        if not self.record:
            return []
        return self.record.stands_in_for

    @property
    def size(self) -> int:
        """Return the bytes of its files. Only a record of the first release does not say."""
        if self.record and self.record.size is not None:
            return self.record.size
        return size_of(self.tree.installation(self.module))

    def is_older_than(self, other: Installation) -> bool:
        """Return whether both have a record, and this one's was written first."""
        if not (self.record and other.record):
            return False
        own, others = (each.tree.record_file(each.module).stat().st_mtime_ns for each in (self, other))
        return own < others


class Installed(Graph[Installation]):
    """Some trees on disk. Given the stack, a tree that lies outside it is one of archstack-extend's."""

    def __init__(self, trees: Iterable[Tree], stack: Stack | None = None) -> None:
        self._places: dict[Tree, Place] = {}  # each without a module
        for tree in trees:
            extension = None
            if stack and tree.prefix != stack.prefix:
                extension = tree.prefix
            self._places[tree] = Place(tree.prefix.name, tree.subdir, "", extension)
        self._trees = {(place.tree, place.extension): tree for tree, place in self._places.items()}
        self._found: dict[Place, Installation] = {}

    def __iter__(self) -> Iterator[Installation]:
        return self.builds()

    def build_at(self, place: Place) -> Installation | None:
        if place not in self._found:
            tree = self._trees.get((place.tree, place.extension))
            if not (tree and tree.has_module_file(place.module)):
                return None
            self._found[place] = Installation(tree, place.module, place)
        return self._found[place]

    def builds(self, version: str | None = None) -> Iterator[Installation]:
        for tree, in_tree in self._places.items():
            for module in tree.installed_modules():
                place = in_tree._replace(module=module)
                yield self._found.setdefault(place, Installation(tree, module, place))

    def trees(self, version: str) -> list[str]:
        return list(dict.fromkeys(tree.subdir for tree in self._places))

    def in_each_tree(self, module: str) -> Iterator[tuple[Tree, Place]]:
        """Yield each tree, with the place that the module has or would have in it."""
        return ((tree, place._replace(module=module)) for tree, place in self._places.items())

    def loaded(self, module: str) -> Installation | None:
        """Return what a build gets for the module, if these are the trees that it sees and its own comes first."""
        own = next(iter(self._places.values()), None)
        if not own:
            return None
        return self.resolved(own, module)


def hidden_builds(trees: Iterable[Tree]) -> dict[Place, Installation]:
    """Return the published builds that an overlay has hidden in these trees, and has not yet built again."""
    found = {}
    for tree in trees:
        for module in tree.hidden_modules():
            if tree.under_overlay.has_module_file(module) and not tree.has_module_file(module):
                place = Place(tree.prefix.name, tree.subdir, module)
                found[place] = Installation(tree.under_overlay, module, place)
    return found


@cache
def _trees_searched_from(tree: str) -> list[str]:
    if is_common(tree):
        return [tree]
    # A cross-build's tools are in the common tree of its build host's family.
    return list(dict.fromkeys([*trees_seen_from(tree), *sorted(common_tree(cpu.family) for cpu in CPUS)]))


def _listed(breaches: Iterable[Breach]) -> list[Breach]:
    return sorted({(str(breach), breach.dependant): breach for breach in breaches}.values(), key=str)


def modules_meant(name: str, modules: Iterable[str]) -> list[str]:
    """Return the modules that a name may mean: one by its full name or its recipe's, or all of a software."""
    known, wanted = sorted(set(modules)), name.strip().rstrip("/")
    if wanted in known:
        return [wanted]
    found = []
    for module in known:
        visible = module.replace("/.", "/").lower()
        if wanted.lower() in (module.lower(), visible, visible.partition("/")[0], f"{visible.replace('/', '-')}.eb"):
            found.append(module)
    return found


def module_named(name: str, modules: Iterable[str], where: str, advice: str = "`archstack list` shows all.") -> str:
    """Return the one module that a user means, or refuse."""
    known, wanted = sorted(set(modules)), name.strip().rstrip("/")
    matching = modules_meant(name, known)
    if len(matching) == 1:
        return matching[0]
    if matching:
        raise InputError(f"{wanted} is several modules {where}. Name one of them: {', '.join(matching[:30])}.")
    raise InputError(f"There is no {wanted[:200]!r} {where}.{suggestion_for(wanted, known)} {advice}")


def suggestion_for(name: str, modules: Iterable[str]) -> str:
    """Return a sentence, after a space, that offers the modules or the software that the name is close to."""
    if "/" in name:
        return did_you_mean(name, modules)
    return did_you_mean(name, {module.partition("/")[0] for module in modules})


def default_among(modules: Iterable[str], rules: ModuleRules) -> str:
    """Return the one of a software's modules that `module load` gives for its bare name."""
    return max(modules, key=lambda module: rank_as_default(module, rules))


def rank_as_default(module: str, rules: ModuleRules) -> tuple[object, ...]:
    """Return a key by which the default is the greatest of a software's modules."""
    version = module.partition("/")[2]
    is_hidden = module in rules.hidden or version.startswith(".")
    is_current = rules.notice_for(module) is None
    return (
        module in rules.default,
        not is_hidden,
        is_current,
        version[:1].isdigit(),
        module_version_order(version),
        module,
    )
