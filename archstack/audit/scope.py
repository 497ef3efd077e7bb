"""What an audit of a stack covers, and with which of the recipes' exceptions."""

from pathlib import Path

from archstack.audit import Audit, Report
from archstack.errors import InputError
from archstack.model.targets import Target
from archstack.model.trees import common_tree
from archstack.stack.base import glibc_floor
from archstack.stack.graph import Installation, Installed
from archstack.stack.layout import Stack, Tree
from archstack.stack.locks import reading
from archstack.stack.records import Exceptions


def audit_target(stack: Stack, target: Target) -> Report:
    """Every installation that a build for the target sees, each against its own tree."""
    trees = stack.trees(target).visible
    if not stack.has_software_for(target):
        raise InputError(f"Nothing is installed for {target.path} in {stack.root}. Build it, or choose another target.")
    report = Report()
    with reading(trees, {each.module for each in Installed(trees)}):
        for each in Installed(trees):
            audit, exceptions = _audit_of(stack, each, each.tree.subdir, report)
            audit.check(each.tree.installation(each.module), exceptions)
    return report


def audit_path(stack: Stack, target: Target, path: Path) -> Report:
    """Any file or folder, against the target. Installations keep their exceptions, and `common` its rules."""
    report, place = Report(), path.resolve()
    common = Tree(stack.prefix, common_tree(target.cpu.family))
    overlaps_stack = False
    for each in Installed(stack.installed_trees()):
        folder = each.tree.installation(each.module).resolve()
        if place.is_relative_to(folder) or folder.is_relative_to(place):
            overlaps_stack = True
            with reading(stack.trees_seen_from([each.tree.subdir]), [each.module]):
                against = target.path
                if each.tree == common:
                    against = common.subdir
                audit, exceptions = _audit_of(stack, each, against, report)
                audit.check(max(place, folder, key=lambda path: len(path.parts)), exceptions, folder)
    if overlaps_stack:
        return report
    return Audit(target.path, stack.software_folders, glibc_floor=glibc_floor(stack)).check(path, Exceptions())


def _audit_of(stack: Stack, built: Installation, against: str, report: Report) -> tuple[Audit, Exceptions]:
    """An installation is held to the floor that it was built under, which those of the first release had none of."""
    record = built.record
    floor, exceptions = (record.glibc_floor, record.exceptions) if record else (glibc_floor(stack), Exceptions())
    return Audit(against, stack.software_folders, report, floor), exceptions
