"""What publishing would change, and the reasons not to."""

from dataclasses import dataclass, replace

from archstack.model.targets import CPUS
from archstack.model.trees import (
    common_tree,
    without_accelerator,
)
from archstack.publishing.manifest import INIT, Build, Place
from archstack.publishing.revision import Revision
from archstack.publishing.rules import Refusal
from archstack.publishing.tarballs import Tarball


@dataclass(frozen=True)
class Change:
    place: Place
    before: Build | None
    after: Build | None

    @property
    def verb(self) -> str:
        return "add" if self.before is None else "replace" if self.after else "remove"


def plan(tarballs: list[Tarball], published: Revision, prefix: str) -> list[Change]:
    offered: dict[Place, Build] = {}
    for tarball in tarballs:
        if tarball.manifest.prefix != prefix:
            raise Refusal(
                f"{tarball.path.name} is refused: it was built for {tarball.manifest.prefix}, and this stack is "
                f"used at {prefix}. Build it for that prefix, with `archstack overlay`, or correct --prefix."
            )
        for build in (unit.build for unit in tarball.manifest.units):
            other = offered.get(build.place, build)
            if other.key != build.key:
                raise Refusal(f"The tarballs hold two different builds of {build.place}. Leave one of them out.")
            offered[build.place] = other if build.is_older_than(other) else build
    changes = []
    for place, build in offered.items():
        before = published.build_at(place)
        # Each target's builder brings a common tree of its own. With the same key, any of them serves.
        if before and (before.digest == build.digest or (before.key == build.key and build.is_older_than(before))):
            continue
        if before and build.is_older_than(before):
            raise Refusal(
                f"{place} is refused: the published build, of commit {before.commit or 'unknown'}, is newer. "
                "Build it again from the current commit, or use `archstack rollback`."
            )
        changes.append(Change(place, before, build))
    coming = {change.place: change.after for change in changes}
    for build in filter(None, coming.values()):
        _check_dependencies(build, coming, published)
    return changes


def _check_dependencies(build: Build, coming: dict[Place, Build | None], published: Revision) -> None:
    def find(place: Place) -> Build | None:
        return coming.get(place) or published.build_at(place)

    place = build.place
    if not find(Place(place.version, INIT, INIT)):
        raise Refusal(f"{place} is refused: the stack would have no init files. Publish their tarball with it.")
    # A cross-build's tools are in its build host's common tree.
    trees = [place.tree, without_accelerator(place.tree), *sorted({common_tree(cpu.family) for cpu in CPUS})]
    for module, key in build.dependencies.items():
        keys = [found.key for tree in trees if (found := find(replace(place, tree=tree, module=module)))]
        if not keys:
            raise Refusal(f"{place} is refused: it needs {module}, which would be missing. Publish that with it.")
        if key not in keys:
            raise Refusal(
                f"{place} is refused: it was built on another build of {module}. Build it on the published one."
            )
