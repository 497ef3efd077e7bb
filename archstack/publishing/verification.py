"""Verify a built or a published stack against its records and its lists of files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from archstack.errors import ArchstackError, InputError
from archstack.model.trees import lies_under
from archstack.publishing.directory import live_root
from archstack.publishing.manifest import MemberTally
from archstack.publishing.revision import Revision
from archstack.stack import damage, inventory, lmodcache
from archstack.stack.graph import AfterChanges, Graph, Installation, Installed, N
from archstack.stack.inventory import Difference, Member
from archstack.stack.keys import changed_outside
from archstack.stack.layout import INIT, Place, Stack, Tree
from archstack.stack.locks import InstallationLocks

MAX_FILES_PER_INSTALLATION = 50
_RULES_BY_HAND = (".modulerc.lua", ".modulerc", ".version", "default")


@dataclass(frozen=True)
class Fault:
    kind: str  # closure, hidden, missing, changed, stray, record, damaged, external or cache
    where: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind:8} {self.where}: {self.detail}"


@dataclass
class Verification:
    revision: int | None = None  # of a published stack
    installations: int = 0
    without_list: int = 0  # built by the first release, so that their files cannot be compared
    accepted: list[str] = field(default_factory=list)  # the replacements that a publisher has declared compatible
    faults: list[Fault] = field(default_factory=list)


def verify(root: Path, version: str | None) -> Verification:
    """Verify that version of the stack at the root, or else all of its versions."""
    published = Revision(live_root(root))
    stacks = [each for each in published.stacks() if version in (None, each.version)]
    if not stacks:
        raise InputError(f"{root} holds no stack{f' of version {version}' if version else ''}. Check --root.")
    head = published.head
    result = Verification(head["number"] or None)
    for stack in stacks:
        graph: Graph[Any] = published
        if result.revision:
            _check_published(published, stack, result)
        else:
            graph = _check_built(stack, result)
        result.installations += sum(build.place.tree != INIT for build in graph.builds(stack.version))
        for breach in graph.breaches(stack.version):
            detail = str(breach).removeprefix(f"{breach.dependant} ").replace("would be", "is")
            result.faults.append(Fault("closure", _named(breach.dependant), detail))
        result.faults += _hidden(graph, stack.version)
    if Revision(live_root(root)).head != head:
        raise ArchstackError("A revision was published while the stack was verified. Run this again.")
    return result


def _check_built(stack: Stack, result: Verification) -> Installed:
    """Check each installation and tree, and return the graph with the records as they were while that was done."""
    graph, locks = Installed(stack.installed_trees()), InstallationLocks()
    for installation in graph:
        try:
            locks.read(installation.tree, installation.module)
            _check_installation(installation, result)
        finally:
            locks.release()
    for tree in stack.installed_trees():
        modules = tree.installed_modules()
        known = {path for module in modules for path in (tree.installation(module), tree.module_file(module))}
        known |= {tree.installation(module) for module in tree.retired_modules()}
        for path in _strays(tree, known):
            module = "/".join(path.parts[-2:])
            # A build of it is under way, or one that was killed will be cleared away by the next.
            if not any(tree.change_marker(each).exists() for each in (module, module.replace("/", "/."))):
                result.faults.append(Fault("stray", str(path), "it belongs to no module, as after a failed build"))
        if not (lmodcache.is_current(tree) or tree.set_aside_modules()):
            detail = "it was not written for these module files. `archstack init` writes it again"
            result.faults.append(Fault("cache", f"{stack.version} {tree.subdir}", detail))
    return graph


def _check_installation(installation: Installation, result: Verification) -> None:
    tree, module, place = installation.tree, installation.module, installation.place
    if tree.is_set_aside(module):
        result.faults.append(Fault("damaged", _named(place), "its rebuild was cut off. Build it again"))
        return
    if not installation.record:
        result.faults.append(Fault("record", _named(place), f"{tree.record_file(module)} is missing or unreadable"))
        return
    for change in changed_outside(installation.record, tree):
        result.faults.append(Fault("external", _named(place), f"{change}. Rebuild it, or restore that"))
    if harm := damage.described(tree, module):
        result.faults.append(Fault("damaged", _named(place), f"it was {harm}"))
    if tree.inventory_file(module).exists():
        result.faults += _file_faults(place, tree.installation(module), inventory.changes_since_build(tree, module))
    else:
        result.without_list += 1


def _check_published(published: Revision, stack: Stack, result: Verification) -> None:
    builds = list(published.builds(stack.version))
    for build in builds:
        place = build.place
        if published.members_file(place).exists():
            for top in place.paths:
                listed = inventory.read_list(published.members_file(place))
                expected = (
                    each
                    for each in listed
                    if f"{each.path}/".startswith(f"{top}/") and not inventory.is_added_by_use(each.path)
                )
                found = inventory.members_on_disk(published.root, top, inventory.is_added_by_use)
                result.faults += _file_faults(place, published.root, inventory.differences(expected, found))
        elif _digest_on_disk(published.root, place) != build.digest:
            result.faults.append(Fault("changed", _named(place), "its files are not the ones that were published"))
        if build.stands_in_for:
            result.accepted.append(_named(place))
    known = {f"./{path}" for build in builds for path in build.place.paths}
    known |= {f"./{stack.layout_marker.relative_to(stack.root)}"}
    for tree in stack.installed_trees():
        known |= {f"./{path.relative_to(stack.root)}" for path in (tree.lmod, tree.modules / ".modulerc.lua")}
        if (cached := lmodcache.cached_modules(tree)) != (modules := set(tree.installed_modules())):
            wrong = ", ".join(sorted(modules ^ (cached or set()))[:10])
            detail = "it is missing"
            if cached is not None:
                detail = f"it does not agree with the module files on {wrong}"
            result.faults.append(Fault("cache", f"{stack.version} {tree.subdir}", detail))
    top = f"./{stack.prefix.relative_to(stack.root)}"
    for path, _ in inventory.walk(stack.root, top, lambda path: path in known or inventory.is_by_product(path)):
        if (stack.root / path).is_symlink() or not (stack.root / path).is_dir():
            result.faults.append(Fault("stray", str(stack.root / path), "it belongs to nothing that was published"))


def _digest_on_disk(root: Path, place: Place) -> str:
    tally = MemberTally()
    members: Iterable[Member] = chain.from_iterable(
        inventory.members_on_disk(root, top, lambda path: path.endswith(f"/{inventory.CATALOG_MARKER}"))
        for top in place.paths
    )
    for member in members:
        tally.add(member)
    return tally.digest


def _file_faults(place: Place, top: Path, differences: Iterator[Difference]) -> Iterator[Fault]:
    for number, (kind, path) in enumerate(differences):
        if number == MAX_FILES_PER_INSTALLATION:
            yield Fault("changed", _named(place), f"and {1 + sum(1 for _ in differences):,} more files")
            return
        yield Fault(kind, _named(place), str(top / path))


def _strays(tree: Tree, known: set[Path]) -> Iterator[Path]:
    for top in (tree.software, tree.modules):
        for entry in sorted(top.glob("*")):
            for path in sorted(entry.iterdir()) if entry.is_dir() else [entry]:
                if path not in known and path.name not in _RULES_BY_HAND and path.suffix != ".partial":
                    yield path


def _hidden(graph: Graph[N], version: str) -> Iterator[Fault]:
    """Yield a fault for each build that an older one in a more specific tree hides."""
    cached = AfterChanges(graph, {})
    for build in graph.builds(version):
        for twin in cached.twins_of(build.place):
            if lies_under(twin.place.tree, build.place.tree) and twin.is_older_than(build):
                yield Fault("hidden", _named(build.place), f"an older build in {twin.place.tree} hides it. Rebuild it")


def _named(place: Place) -> str:
    if place.tree == INIT:
        return str(place)
    return f"{place} of {place.version}"
