"""Imports run one way."""

import ast
import sys

import pytest

from tests.support import REPO

LEVEL_OF_PACKAGE = {"cli": 3, "__main__": 3}
LEVEL_OF_PACKAGE |= dict.fromkeys(
    ["audit", "build", "compare", "publishing", "report", "schedulers", "site", "studies", "testing"], 1
)
FOLDERS = ["archstack", "bot", "hooks", "easyblocks", "toolchains"]
SOURCES = [path for name in FOLDERS for path in (REPO / name).rglob("*.py")]


def level(parts):
    if parts[0] == "bot":
        return 2
    return LEVEL_OF_PACKAGE.get(parts[1].removesuffix(".py"), 0) if parts[0] == "archstack" and parts[1:] else 0


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_module_imports_from_a_higher_level(folder):
    paths = [path for path in SOURCES if path.is_relative_to(REPO / folder)]
    upward = [
        f"{path.relative_to(REPO)} imports {module}"
        for path in paths
        for module in imported_modules(path)
        if level(module.split(".")) > level(path.relative_to(REPO).parts)
    ]
    assert paths
    assert upward == []


def test_compare_needs_only_the_standard_library():
    modules = {module for path in (REPO / "archstack/compare").glob("*.py") for module in imported_modules(path)}
    outside = {module for module in modules if module.partition(".")[0] not in sys.stdlib_module_names}
    assert {".".join(module.split(".")[:2]) for module in outside} == {"archstack.compare", "archstack.errors"}
