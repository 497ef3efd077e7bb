"""Which of a stack's installations go into tarballs."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from archstack.build.look_up import usual_folders
from archstack.errors import InputError, did_you_mean
from archstack.model.audience import ANYONE, groups_of
from archstack.model.repository import SETTINGS_FILE, audience_decisions, site_repository
from archstack.model.targets import Target
from archstack.publishing.overlay_changes import refuse_outside_changes
from archstack.publishing.rules import Refusal, objection_to_results
from archstack.stack import damage
from archstack.stack.audiences import Audiences, audience_of, explained
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import Record


@dataclass
class PackingList:
    records: dict[tuple[Tree, str], list[Record]] = field(default_factory=dict)  # by tree and audience
    left_out: list[str] = field(default_factory=list)

    @property
    def site_only(self) -> dict[str, list[str]]:
        """Map each module that works only at the site that built it to what it needs there."""
        return {each.module: each.site_parts for listed in self.records.values() for each in listed if each.site_parts}


def named_modules(stack: Stack, target: Target, names: list[str], new_files: Path | None) -> list[tuple[Tree, str]]:
    """Return the installations of the target's trees; if names are given, only those of that software."""
    trees = stack.trees(target).visible
    if not (stack.has_software_for(target) or names or new_files):
        remedy = "Build it first, check --root, or name software of the common tree"
        raise InputError(f"Nothing is installed for {target.path} in {stack.root}. {remedy}.")
    installed = [(tree, module) for tree in reversed(trees) for module in tree.installed_modules()]
    known = {name for _, module in installed for name in (module, module.partition("/")[0])}
    if unknown := next((name for name in names if name not in known), None):
        raise InputError(f"{unknown} is not installed for {target.path}.{did_you_mean(unknown, known)}")
    return [
        (tree, module) for tree, module in installed if not names or {module, module.partition("/")[0]} & set(names)
    ]


def choose(
    stack: Stack,
    target: Target,
    names: list[str],
    new_files: Path | None,
    among: Collection[str] | None = None,
    for_site: bool = False,
) -> PackingList:
    """Return the installations of the target's trees that can be packed; if given, only the named and the new ones."""
    trees = stack.trees(target).visible
    selection, audiences = PackingList(), _audiences(stack, trees)
    if new_files:
        refuse_outside_changes(stack, new_files)
    for tree, module in named_modules(stack, target, names, new_files):
        if among is not None and module not in among:
            selection.left_out.append(f"{module}: it was installed after this command had begun")
            continue
        if new_files and not (new_files / tree.module_file(module).relative_to(stack.root)).is_file():
            selection.left_out += [f"{module}: it is published already"] if names else []
            continue
        if twin := _later_twin(tree, module, trees):
            selection.left_out.append(f"{module}: its build in {twin.subdir} supersedes the one in {tree.subdir}")
            continue
        if harm := damage.described(tree, module):
            raise Refusal(f"{module} in {tree.subdir} was {harm}. Build it again.")
        if (record := Record.load(tree, module)) is None:
            raise Refusal(f"{module} in {tree.subdir} has no record of its build. Build it again.")
        audience = audience_of(audiences.of(module))
        if audience != ANYONE and (not for_site or len(groups_of(audience)) > 1):
            selection.left_out.append(f"{module}: {explained(module, audiences.of(module))}")
            continue
        if unlocked := [source.name for source in record.sources if not source.is_locked]:
            raise Refusal(
                f"{module} was built from {unlocked[0]}, with no checksum. Run `archstack sources lock` first."
            )
        if objection := objection_to_results(results_of(tree, record)):
            raise Refusal(f"{module} in {tree.subdir} {objection}.")
        selection.records.setdefault((tree, audience), []).append(record)
    return selection


def _later_twin(tree: Tree, module: str, trees: list[Tree]) -> Tree | None:
    holders = [each for each in trees if each.module_file(module).exists() and each.record_file(module).exists()]
    latest = max(holders, key=lambda each: each.record_file(module).stat().st_mtime_ns, default=tree)
    return latest if latest != tree and tree in holders else None


def results_of(tree: Tree, record: Record) -> dict[str, object]:
    standing = record.standing(tree)
    results: dict[str, object] = {"audit": record.audit, "state": standing.state, "note": standing.record.evidence_note}
    origin = {"glibc_floor": record.glibc_floor, "glibc_needed": record.glibc_needed, "prebuilt_by": record.prebuilt_by}
    if record.site_parts:
        results["site_parts"] = record.site_parts
    return results | {name: value for name, value in origin.items() if value}


def _audiences(stack: Stack, trees: list[Tree]) -> Audiences:
    """Return the audiences by the given repository's word, or else by that of the stack's copy of one."""
    repository = site_repository()
    folder = repository.folder if repository else stack.repository_copy
    decisions = audience_decisions(folder) if (folder / SETTINGS_FILE).exists() else {}
    return Audiences(trees, usual_folders(stack), decisions)
