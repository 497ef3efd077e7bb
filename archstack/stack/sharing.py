"""Which software is built once for a CPU family, and which for each target.

Each version of a stack keeps the rule that it began with, so that a later archstack moves nothing that is installed.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from archstack.model.repository import SETTINGS_FILE, SHARED, TUNED, site_repository
from archstack.model.trees import is_common
from archstack.plumbing import stored
from archstack.stack.graph import Installed
from archstack.stack.layout import Stack

FORMAT = 1
# Gives the hooks the rule, as JSON.
RULE_VARIABLE = "ARCHSTACK_INSTALL_SHARING"


@dataclass(frozen=True)
class SharingRule:
    """With its defaults it shares nothing, as in the versions that the first two releases began."""

    toolchains: list[str] = field(default_factory=list)  # whose software is shared
    exceptions: dict[str, str] = field(default_factory=dict)  # patterns of modules that are tuned, with the reasons
    site: dict[str, str] = field(default_factory=dict)  # TUNED or SHARED, by software or module

    def decide(self, module: str, toolchain: str) -> tuple[bool, str]:
        """Return whether a module is shared, if its dependencies allow that, and why."""
        module = module.replace("/.", "/")
        if choice := self.site.get(module) or self.site.get(module.partition("/")[0]):
            return choice == SHARED, f"{SETTINGS_FILE} lists it as {choice}"
        if not self.toolchains:
            return False, "this version of the stack builds all that has a toolchain for each target"
        if toolchain not in self.toolchains:
            return False, f"it uses {toolchain}, which is a full toolchain"
        for pattern, reason in self.exceptions.items():
            if fnmatchcase(module, pattern):
                return False, reason
        return True, f"it uses {toolchain}, the toolchain for software that gains nothing from a CPU's instructions"

    def as_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, sort_keys=True)

    @classmethod
    def from_table(cls, table: dict[str, object]) -> "SharingRule":
        toolchains, exceptions, site = table["toolchains"], table["exceptions"], table["site"]
        if not (isinstance(toolchains, list) and isinstance(exceptions, dict) and isinstance(site, dict)):
            raise TypeError("this is no rule")
        return cls(toolchains, exceptions, site)


# docs/reference/figures.md has the measurements of speed.
RULE_OF_NEW_VERSIONS = SharingRule(
    toolchains=["GCCcore"],
    exceptions={
        "LLVM/*-sc22*": "the benchmarks run its OpenMP library",
        "Enzyme/*": "it belongs with the LLVM that it is built for",
        "buildenv/*": "it gives its users the target's compiler flags",
        "*-GCCcore-system*": "it uses the host's compiler, with which a site builds its own applications",
        "Zopfli/*": "it compresses 3 % more slowly when it is not tuned",
        "libfabric/*": "its provider PSM3 needs AVX, so a generic build lacks it",
    },
)


def rule_file(stack: Stack) -> Path:
    """Return the file that remembers the rule. It lies among the init files, so it is published with them."""
    return stack.init / "sharing.json"


def rule_of(stack: Stack) -> SharingRule:
    """Return the version's rule, with the repository's choices as far as they move nothing that is installed."""
    rule = stored.read(rule_file(stack), FORMAT, SharingRule.from_table, "Restore it from a backup.")
    if rule is None:
        rule = RULE_OF_NEW_VERSIONS
        if stack.installed_trees():
            rule = SharingRule()
    repository = site_repository()
    if not repository:
        return rule
    choices, wanted = dict(rule.site), dict(repository.sharing)
    for name in _differing(choices, wanted):
        if _would_move(stack, name, wanted.get(name)):
            continue
        if name in wanted:
            choices[name] = wanted[name]
        else:
            del choices[name]
    return replace(rule, site=choices)


def ignored_choices(stack: Stack) -> list[str]:
    """Return the software whose entry in the repository has changed too late for this version."""
    repository = site_repository()
    if not repository:
        return []
    return _differing(rule_of(stack).site, dict(repository.sharing))


def _differing(choices: dict[str, str], others: dict[str, str]) -> list[str]:
    return sorted({name for name, _ in choices.items() ^ others.items()})


def _would_move(stack: Stack, name: str, choice: str | None) -> bool:
    """Return whether a new choice for a software or module, or the end of one, could move an installation."""

    def is_meant(module: str) -> bool:
        return name in (module.replace("/.", "/"), module.partition("/")[0])

    trees = stack.installed_trees()
    holders = [tree for tree in trees if any(map(is_meant, [*tree.installed_modules(), *tree.hidden_modules()]))]
    if not holders:
        # A build tool may have been cleaned away. What was built with it would still follow it.
        holders = [each.tree for each in Installed(trees) if any(map(is_meant, each.dependencies))]
    if choice == TUNED:
        return any(is_common(tree.subdir) for tree in holders)
    if choice == SHARED:
        return not all(is_common(tree.subdir) for tree in holders)
    return bool(holders)
