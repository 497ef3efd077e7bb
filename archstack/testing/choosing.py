"""Turn the names and targets on a command line into cases."""

import os
from contextlib import suppress
from pathlib import Path

from archstack.build.lookup import easystacks, requests_for
from archstack.errors import InputError
from archstack.model.repository import file_name_of
from archstack.model.targets import parse_target
from archstack.model.trees import common_tree, is_all_common
from archstack.stack.graph import Installed, modules_meant, suggestion_for
from archstack.stack.layout import Stack, Tree
from archstack.stack.selection import Selection
from archstack.testing.cases import ORDER_VARIABLE, Case, TreeChecks, cases_of, target_of
from archstack.testing.catalogue import Check


def stack_under_test() -> Stack:
    """Return the stack that ARCHSTACK_ROOT names, else the one whose init was sourced, else the user's own."""
    if not os.environ.get("ARCHSTACK_ROOT") and (root := os.environ.get("ARCHSTACK_CVMFS_REPO")):
        return Stack(Path(root), os.environ["ARCHSTACK_VERSION"])
    return Stack.locate()


def checks_by_name(stack: Stack) -> dict[str, tuple[str, Check]]:
    """Return each check of each module that is in any tree, or with an order from `archstack test`, only its own."""
    if folder := os.environ.get(ORDER_VARIABLE):
        cases = TreeChecks.read(Path(folder)).cases
    else:
        cases = cases_in(stack, testable_trees(stack), [])
    return {case.name: (case.module, case.check) for case in cases}


def testable_trees(stack: Stack) -> list[Tree]:
    trees = []
    for tree in stack.installed_trees():
        # Init never offers a tree that is no known target's.
        with suppress(InputError):
            target_of(tree.subdir)
            trees.append(tree)
    if not any(tree.installed_modules() for tree in trees):
        raise InputError(f"Nothing is installed in {stack.root}. Name a stack with --root, or run `archstack build`.")
    if not (stack.init / "bash").is_file():
        raise InputError(f"{stack.init / 'bash'} is missing. Run `archstack init`.")
    return trees


def trees_of_targets(installed: list[Tree], texts: list[str], host: Selection) -> list[Tree]:
    """A target stands for the trees that a build for it fills: its own, its CPU's, and the common one."""
    subdirs = [tree.subdir for tree in installed]
    wanted: set[str] = set()
    for text in (part.strip().lower() for listed in texts for part in listed.split(",")):
        if text == "all":
            wanted.update(subdirs)
            continue
        target = parse_target(text, host.runnable[0])
        if target.path not in subdirs and not is_all_common(subdirs, target.cpu.family):
            choices = ", ".join(subdir for subdir in subdirs if target_of(subdir))
            remedy = "leave --target out"
            if choices:
                remedy = f"choose from {choices}"
            raise InputError(f"Nothing is installed for {target.path}. Build it, or {remedy}.")
        wanted.update([target.path, target.cpu.path, common_tree(target.cpu.family)])
    return [tree for tree in installed if tree.subdir in wanted]


def cases_in(stack: Stack, trees: list[Tree], names: list[str]) -> list[Case]:
    installed = Installed(trees)
    if not any(installed):
        raise InputError("No module is installed in these trees. Name others with --target.")
    wanted = {module for name in names for module in _modules_named(name, installed)}
    chosen = [each for each in installed if each.module in wanted or not names]
    return [case for each in chosen for case in cases_of(stack, each.tree, each.module)]


def _modules_named(name: str, installed: Installed) -> list[str]:
    """Return the modules to test for a name. As for `build`, an easystack comes before a software of that name."""
    modules = {each.module for each in installed}
    found = modules_meant(Path(name).name if name.endswith(".eb") else name, modules)
    if name.lower().endswith((".yml", ".yaml")) or name in easystacks():
        files = {Path(request.easyconfig).name for request in requests_for(name)}
        listed = [each for each in installed if file_name_of(each.module) in files]
        found = [each.module for each in installed.with_needs(listed, with_build_tools=True)]
    if not found:
        trees = ", ".join(dict.fromkeys(each.tree.subdir for each in installed))
        raise InputError(
            f"Nothing of {name!r} is installed in {trees}.{suggestion_for(name, modules)} "
            "`archstack test --list --target all` shows what there is."
        )
    return found
