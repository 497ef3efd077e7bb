"""What one version of a built or a published stack holds, and which of it is built on which."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path

from archstack.errors import InputError, did_you_mean
from archstack.model.repository import ModuleRules
from archstack.model.trees import is_common, trees_seen_from
from archstack.plumbing.files import size_of
from archstack.stack import damage, twins
from archstack.stack.layout import Stack, Tree, installed_trees_in
from archstack.stack.records import Record


@dataclass(frozen=True)
class Installation:
    tree: Tree
    module: str

    def __str__(self) -> str:
        return f"{self.module} in {self.tree.subdir}"

    @cached_property
    def record(self) -> Record | None:
        return Record.load(self.tree, self.module)

    @property
    def size(self) -> int:
        """Return the bytes of its files. Only a record of the first release does not say."""
        if self.record and self.record.size is not None:
            return self.record.size
        return size_of(self.tree.installation(self.module))


class Installed:
    """The installations of some trees, as they were when this was made. The stack's own trees come first."""

    def __init__(self, trees: Iterable[Tree]) -> None:
        self.by_module: dict[str, list[Installation]] = defaultdict(list)
        self._prefix: Path | None = None
        for tree in trees:
            self._prefix = self._prefix or tree.prefix
            for module in tree.installed_modules():
                self.by_module[module].append(Installation(tree, module))

    def __iter__(self) -> Iterator[Installation]:
        return (each for listed in self.by_module.values() for each in listed)

    def resolved(self, module: str, seen_from: Tree) -> Installation | None:
        """Return the installation that software of that tree gets when it asks for the module."""
        candidates = self.by_module.get(module, ())
        # A site's own software sees the stack's, after its own. The stack's never sees a site's.
        own = [each for each in candidates if each.tree.prefix == seen_from.prefix]
        stacks = [each for each in candidates if each.tree.prefix == self._prefix]
        for group in (own, stacks):
            by_tree = {each.tree.subdir: each for each in group}
            # A cross-build's tools are in the common tree of its build host's family.
            for subdir in (*trees_seen_from(seen_from.subdir), *filter(is_common, by_tree)):
                if subdir in by_tree:
                    return by_tree[subdir]
        return None

    def needs_of(self, installation: Installation) -> list[Installation]:
        """Return what it cannot run without."""
        modules = installation.record.runtime_dependencies if installation.record else []
        return list(filter(None, (self.resolved(module, installation.tree) for module in modules)))

    def dependants_of(self, installations: Iterable[Installation]) -> list[Installation]:
        """Return all others that could not run without these, directly or not. Each comes after what it needs."""
        found = list(installations)
        given, seen = len(found), set(found)
        for installation in found:
            new = [each for each in self._direct_dependants[installation] if each not in seen]
            seen.update(new)
            found += new
        return self.in_order(found[given:])

    def in_order(self, installations: list[Installation]) -> list[Installation]:
        """Return them, each after those of them that it needs."""
        among = set(installations)
        graph = {each: among.intersection(self.needs_of(each)) for each in installations}
        return list(TopologicalSorter(graph).static_order())

    def direct_dependants_of(self, installation: Installation) -> list[Installation]:
        return self._direct_dependants[installation]

    @cached_property
    def _direct_dependants(self) -> dict[Installation, list[Installation]]:
        found = defaultdict(list)
        for installation in self:
            for needed in self.needs_of(installation):
                found[needed].append(installation)
        return found


def is_current(tree: Tree, module: str, inputs: Mapping[str, str]) -> bool:
    """Return whether an installed module is what a build with these inputs would give, and users get it."""
    if damage.described(tree, module) or twins.hiding_twins(tree, module, installed_trees_in(tree.prefix)):
        return False
    record = Record.load(tree, module)
    return record is not None and record.staleness(inputs) is None


def module_named(name: str, modules: Iterable[str], where: str, advice: str = "`archstack list` shows all.") -> str:
    """Return the module that a user means: by its full name, or by that of a software which has only one."""
    known, wanted = sorted(set(modules)), name.strip().rstrip("/")
    if wanted in known:
        return wanted
    matching = [each for each in known if wanted.lower() in spellings_of(each)]
    if len(matching) == 1:
        return matching[0]
    if matching:
        raise InputError(f"{wanted} is several modules {where}. Name one of them: {', '.join(matching[:30])}.")
    names = known if "/" in wanted else {each.partition("/")[0] for each in known}
    raise InputError(f"There is no {wanted[:200]!r} {where}.{did_you_mean(wanted, names)} {advice}")


def spellings_of(module: str) -> tuple[str, ...]:
    """Return the module's name, that of its software, and that of its recipe, in lower case."""
    visible = module.replace("/.", "/").lower()
    return module.lower(), visible, visible.partition("/")[0], f"{visible.replace('/', '-')}.eb"


def rules_of(stack: Stack) -> ModuleRules:
    """Return the defaults, hidden modules and notices that the stack's init files give users."""
    path = stack.init / "lmod" / "rules.json"
    try:
        return ModuleRules.from_table(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return ModuleRules()
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}). `archstack init` writes it again.") from error
