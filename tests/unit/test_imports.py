"""What import-linter does not check: outside packages, and the one place that patches EasyBuild."""

import ast
import re
import sys

from tests.support import REPO

SOURCES = [path for name in ("archstack", "bot", "easyblocks", "hooks") for path in (REPO / name).rglob("*.py")]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_compare_needs_only_the_standard_library():
    modules = {module for path in (REPO / "archstack/compare").glob("*.py") for module in imported_modules(path)}
    outside = {module for module in modules if module.partition(".")[0] not in sys.stdlib_module_names}
    assert {".".join(module.split(".")[:2]) for module in outside} == {"archstack.compare", "archstack.errors"}


def test_one_module_patches_easybuild():
    patch = re.compile(r"^\s*easybuild\.[\w.]+ = |patch\.object\(easybuild|DEFAULT_CONFIG\[", re.MULTILINE)
    assert [path.name for path in SOURCES if patch.search(path.read_text())] == ["patches.py"]


def test_no_test_imports_a_measurement():
    importing = [path for path in REPO.glob("tests/**/*.py") if "measurements" in str(list(imported_modules(path)))]
    assert importing == []


def test_one_module_refuses_later_formats():
    assert [path.name for path in SOURCES if "from a later archstack" in path.read_text()] == ["stored.py"]
