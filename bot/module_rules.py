"""Deploy a pull request's changes to defaults, hidden modules and notices.

The init files stay the published ones, whose code no pull request can change. Only their rules are written anew.
"""

import shutil
import time
from dataclasses import replace
from pathlib import Path

from archstack.model.repository import SETTINGS_FILE, ModuleRules, bundled_module_rules
from archstack.model.repository_file import read_settings
from archstack.plumbing.files import write_atomically
from archstack.publishing import DEFAULT_MAX_GIB
from archstack.publishing.manifest import Manifest, metadata_of
from archstack.publishing.pack import write_tarball
from archstack.publishing.revision import Revision
from archstack.publishing.tarballs import Tarball
from archstack.stack import module_rules
from archstack.stack.layout import INIT, Place, Stack
from bot.order import JobFolder
from bot.results import RuleChange


def changes_in(job: JobFolder) -> list[RuleChange]:
    """Return how the table [modules] of the pull request differs from that of its base branch."""
    before, after = _entries_in(job.base), _entries_in(job.checkout)
    changes = [RuleChange(*entry, is_added=False) for entry in before if entry not in after]
    return changes + [RuleChange(*entry, is_added=True) for entry in after if entry not in before]


def _entries_in(folder: Path) -> list[tuple[str, str, str]]:
    path = folder / SETTINGS_FILE
    # This runs outside the sandbox, where a link could lead to the bot's own files.
    if path.is_symlink() or not path.is_file():
        return []
    rules = read_settings(path).modules
    entries = [("default", module, "") for module in rules.default] + [("hidden", each, "") for each in rules.hidden]
    return entries + [("deprecated", module, notice) for module, notice in rules.deprecated.items()]


def _changed(rules: ModuleRules, changes: list[RuleChange]) -> ModuleRules:
    def named(kind: str, is_added: bool) -> dict[str, str]:
        return {each.module: each.notice for each in changes if (each.kind, each.is_added) == (kind, is_added)}

    added = ModuleRules.from_table({kind: named(kind, True) for kind in ("default", "hidden", "deprecated")})
    kept = ModuleRules(
        tuple(module for module in rules.default if module not in named("default", False)),
        tuple(module for module in rules.hidden if module not in named("hidden", False)),
        tuple(pair for pair in rules.deprecated if pair[0] not in named("deprecated", False)),
    )
    return module_rules.combined([added, kept])


def init_tarball(
    published: Revision, prefix: str, version: str, changes: list[RuleChange], is_sites: bool, folder: Path
) -> Tarball:
    """Return the published init files with those changes to a site's rules, or else to archstack's own."""
    old, stack = Stack(published.root, version), Stack(folder, version)
    shutil.copytree(old.init, stack.init, ignore=shutil.ignore_patterns(".cvmfscatalog"))
    site, rules = module_rules.site_rules_of(old), _changed(module_rules.rules_of(old), changes)
    if is_sites:
        site = _changed(site, changes)
        # Where the site's default goes, archstack's holds again.
        rules = module_rules.combined([site, rules, bundled_module_rules()])
    by_hand = module_rules.other_lines_of(old)
    for name, text in module_rules.files_for(Stack(Path(prefix), version), site, rules, by_hand):
        write_atomically(stack.init / name, text)
    path = write_tarball(stack, None, [], folder, None, DEFAULT_MAX_GIB)
    manifest = Manifest.decode(metadata_of(path).read_bytes(), path)
    (unit,) = manifest.units
    # It has the code of the published files, and follows them.
    if before := published.build_at(Place(version, INIT, INIT)):
        built = max(time.time_ns(), before.built + 1)
        unit = replace(
            unit, build=replace(unit.build, commit=before.commit, commit_time=before.commit_time, built=built)
        )
    return Tarball(path, replace(manifest, prefix=prefix, units=[unit]), "the bot")
