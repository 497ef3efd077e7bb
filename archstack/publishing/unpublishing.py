"""Decide which published builds go when modules are unpublished."""

from collections.abc import Collection, Iterable

from archstack.errors import StillNeeded
from archstack.publishing.closure import Holdings
from archstack.publishing.manifest import Build, Place
from archstack.publishing.revision import Revision
from archstack.stack.installed import module_named
from archstack.stack.layout import Stack


def places_of(published: Revision, version: str, modules: Iterable[str], trees: Collection[str] = ()) -> list[Place]:
    """Return where those modules are published: in any tree, or only in those."""
    places = (Place(version, tree, module) for module in modules for tree in trees or published.trees(version))
    return [place for place in places if published.build_at(place)]


def chosen(
    published: Revision, version: str, names: Iterable[str], trees: Collection[str], with_dependants: bool
) -> list[Place]:
    """Return the places of the named modules, and on request of all that needs them. Otherwise refuse if any does."""
    modules = {_module_named(published, version, name, trees) for name in names}
    named = places_of(published, version, sorted(modules), trees)
    dependants = dependants_of(published, named)
    if dependants and not with_dependants:
        raise StillNeeded(modules, map(str, dependants), "unpublish")
    return [*named, *dependants]


def dependants_of(published: Revision, places: Collection[Place], rebuilt: Collection[str] = ()) -> list[Place]:
    """Return the other builds that would lack something without these, directly or not, unless they are rebuilt."""
    going: dict[Place, Build | None] = dict.fromkeys(places)
    while True:
        broken = {breach.dependant for breach in Holdings(published, going).breaches()}
        if not (new := {place for place in broken - going.keys() if place.module not in rebuilt}):
            break
        going |= dict.fromkeys(new)
    return sorted(going.keys() - set(places), key=str)


def _module_named(published: Revision, version: str, name: str, trees: Collection[str]) -> str:
    """Look first only under that name, so that the usual case does not list the whole stack."""
    all_trees = [tree for tree in Stack(published.root, version).installed_trees() if not trees or tree.subdir in trees]
    software = name.partition("/")[0]
    folders = [tree.modules / software for tree in all_trees if software not in ("", ".", "..")]
    alike = [f"{software}/{path.stem}" for folder in folders for path in folder.glob("*.lua")]
    if name not in alike:
        alike = [module for tree in all_trees for module in tree.installed_modules()]
    return module_named(name, alike, f"in the published {version}")
