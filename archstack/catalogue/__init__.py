"""Static web pages of what a stack offers its users."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from archstack.model.repository import ModuleRules
from archstack.stack.graph import Installed
from archstack.stack.layout import Stack, version_order


@dataclass(frozen=True)
class Offer:
    """A module in one tree, as its record describes it."""

    module: str
    tree: str
    evidence: str
    size: int
    description: str | None = None
    homepage: str | None = None
    spdx_license: str | None = None
    findings: Sequence[str] = ()  # of its audit


@dataclass(frozen=True)
class Version:
    module: str
    is_default: bool
    deprecation: str | None
    licence: str | None
    evidence: dict[str, str]  # by tree
    size: int  # of its largest build, in bytes
    findings: list[str]


@dataclass(frozen=True)
class Software:
    name: str
    description: str
    homepage: str | None
    versions: list[Version]  # the latest first

    @property
    def trees(self) -> set[str]:
        return {tree for version in self.versions for tree in version.evidence}


def offers_of(stack: Stack) -> list[Offer]:
    offers = []
    for each in Installed(stack.installed_trees()):
        if record := each.record:
            about = record.description, record.homepage, record.spdx_license, record.findings(each.tree)
            offers.append(Offer(each.module, each.tree.subdir, record.standing(each.tree).state, each.size, *about))
        else:
            offers.append(Offer(each.module, each.tree.subdir, "unknown", each.size))
    return offers


def software_in(offers: Iterable[Offer], rules: ModuleRules) -> list[Software]:
    """Return the software by name, without the modules that are hidden from users."""
    grouped: dict[str, dict[str, list[Offer]]] = defaultdict(lambda: defaultdict(list))
    for offer in offers:
        if offer.module not in rules.hidden and "/." not in offer.module:
            grouped[offer.module.partition("/")[0]][offer.module].append(offer)
    return [_software(name, grouped[name], rules) for name in sorted(grouped, key=lambda name: (name.lower(), name))]


def _software(name: str, builds: dict[str, list[Offer]], rules: ModuleRules) -> Software:
    modules = sorted(builds, key=lambda module: (version_order(module.partition("/")[2]), module), reverse=True)
    versions = [
        Version(
            module,
            module in rules.default,
            rules.notice_for(module),
            builds[module][0].spdx_license,
            dict(sorted((each.tree, each.evidence) for each in builds[module])),
            max(each.size for each in builds[module]),
            sorted({str(line) for each in builds[module] for line in each.findings}),
        )
        for module in modules
    ]
    offers = [offer for module in modules for offer in builds[module]]
    described = next((offer for offer in offers if offer.description), offers[0])
    return Software(name, " ".join((described.description or "").split()), described.homepage, versions)
