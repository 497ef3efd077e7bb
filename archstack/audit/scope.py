"""What an audit of a stack covers, and with which of the recipes' exceptions."""

from pathlib import Path

from archstack.audit import Audit, Report
from archstack.errors import InputError
from archstack.layout import Stack, Tree
from archstack.records import Exceptions, Record
from archstack.targets import Target


def audit_target(stack: Stack, target: Target) -> Report:
    """Every installation that a build for the target sees, each against its own tree."""
    trees = stack.trees(target).visible
    if not trees[0].is_installed:
        raise InputError(f"Nothing is installed for {target.path} in {stack.root}. Build it, or choose another target.")
    report = Report()
    for tree in trees:
        audit = Audit(tree.subdir, stack.software_folders, report)
        for module in tree.installed_modules():
            audit.check(tree.installation(module), _exceptions(tree, module))
    return report


def audit_path(stack: Stack, target: Target, path: Path) -> Report:
    """Any file or folder, against the target. Installations keep their exceptions, and `common` its rules."""
    report, place = Report(), path.resolve()
    common = Tree(stack.prefix, f"{target.cpu.family}/common")
    overlaps_stack = False
    for tree in stack.installed_trees():
        audit = Audit(tree.subdir if tree == common else target.path, stack.software_folders, report)
        for module in tree.installed_modules():
            installation = tree.installation(module).resolve()
            if place.is_relative_to(installation) or installation.is_relative_to(place):
                overlaps_stack = True
                inner = place if place.is_relative_to(installation) else installation
                audit.check(inner, _exceptions(tree, module), installation)
    return report if overlaps_stack else Audit(target.path, stack.software_folders).check(path, Exceptions())


def _exceptions(tree: Tree, module: str) -> Exceptions:
    record = Record.load(tree, module)
    return record.exceptions if record else Exceptions()
