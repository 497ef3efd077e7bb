"""Static web pages of what a stack offers its users."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from archstack.model.repository import ModuleRules
from archstack.stack import module_index
from archstack.stack.graph import Installed, rank_as_default
from archstack.stack.layout import Stack, Tree, installed_trees_in
from archstack.stack.module_rules import combined, defaults_in, hidden_in, rules_of

# An empty line, or the line break before an item of a list.
_END_OF_PARAGRAPH = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*•]|\d+[.)])\s)")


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
    note: str | None = None  # on its evidence
    is_sites: bool = False  # it lies in host_injections
    aliases: Sequence[str] = ()  # other versions under which it loads


@dataclass(frozen=True)
class Listing:
    """One version of a stack."""

    version: str
    offers: list[Offer]
    rules: ModuleRules
    init: Path | None = None  # the folder of its init files; none if it must be pulled from a mirror


@dataclass(frozen=True)
class Version:
    module: str
    is_default: bool  # by a rule
    deprecation: str | None
    builds: list[Offer]

    @property
    def paragraphs(self) -> list[str]:
        """Return those of its description."""
        description = next((each.description for each in self.builds if each.description), "")
        return [" ".join(text.split()) for text in _END_OF_PARAGRAPH.split(description) if text.strip()]

    @property
    def licence(self) -> str | None:
        return self.builds[0].spdx_license

    @property
    def size(self) -> int:
        """Return that of its largest build, in bytes."""
        return max(each.size for each in self.builds)

    @property
    def findings(self) -> list[str]:
        return sorted({str(line) for each in self.builds for line in each.findings})

    @property
    def aliases(self) -> list[str]:
        return sorted({alias for each in self.builds for alias in each.aliases})


@dataclass(frozen=True)
class Software:
    name: str
    homepage: str | None
    versions: list[Version]  # of those that a node has, the first is its default

    @property
    def description(self) -> str:
        return next((" ".join(each.paragraphs) for each in self.versions if each.paragraphs), "")

    @property
    def has_one_description(self) -> bool:
        """Return whether its versions say the same. Those for two vendors' GPUs may not."""
        return all(each.paragraphs == self.versions[0].paragraphs for each in self.versions)


def listing_of(stack: Stack, seen_at: Path) -> Listing:
    """Return the stack's modules, with those that its site has added. Its users have its root at `seen_at`."""
    offers, by_hand = [], []
    for prefix in (stack.prefix, stack.host_injections / stack.version):
        for tree in installed_trees_in(prefix):
            index = module_index.load(tree) or {}
            index = module_index.updated(tree, index, module_index.changed_names(tree, index))
            offers += [replace(offer, is_sites=prefix != stack.prefix) for offer in _offers_in(tree, index)]
            by_hand += [line for entry in index.values() for line in entry.get("by_hand", ())]
    rules = combined([rules_of(stack), ModuleRules(tuple(defaults_in(by_hand)), tuple(hidden_in(by_hand)))])
    return Listing(stack.version, offers, rules, seen_at / stack.init_for_users.relative_to(stack.root))


def _offers_in(tree: Tree, index: module_index.Index) -> list[Offer]:
    offers = []
    for each in Installed([tree]):
        name, _, version = each.module.partition("/")
        original_of_alias = index.get(name, {}).get("aliases", {})
        if version in original_of_alias:
            continue
        aliases = [alias for alias, original in original_of_alias.items() if original == version]
        offer = Offer(each.module, tree.subdir, "unknown", each.size, aliases=aliases)
        if record := each.record:
            standing = record.standing(tree)
            offer = replace(offer, evidence=standing.state, note=standing.record.evidence_note)
            offer = replace(offer, description=record.description, homepage=record.homepage)
            offer = replace(offer, spdx_license=record.spdx_license, findings=record.findings(tree))
        offers.append(offer)
    return offers


def software_in(listing: Listing) -> list[Software]:
    """Return the software by name, without the modules that are hidden from users."""
    grouped: dict[str, dict[str, list[Offer]]] = defaultdict(lambda: defaultdict(list))
    for offer in sorted(listing.offers, key=lambda offer: offer.tree):
        if offer.module not in listing.rules.hidden and "/." not in offer.module:
            grouped[offer.module.partition("/")[0]][offer.module].append(offer)
    names = sorted(grouped, key=lambda name: (name.lower(), name))
    return [_software(name, grouped[name], listing.rules) for name in names]


def _software(name: str, builds: dict[str, list[Offer]], rules: ModuleRules) -> Software:
    modules = sorted(builds, key=lambda module: rank_as_default(module, rules), reverse=True)
    versions = [Version(each, each in rules.default, rules.notice_for(each), builds[each]) for each in modules]
    homepages = (offer.homepage for module in modules for offer in builds[module] if offer.homepage)
    return Software(name, next(homepages, None), versions)
