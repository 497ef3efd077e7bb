"""Each stored file of a later format is refused, and a damaged one never ends in a traceback."""

import json

import pytest

from archstack.stack import damage
from archstack.stack.records import CheckResults, Record, Retest
from tests.publishing import COMMON
from tests.support import InstalledStack, refused, write_recipe

COMMANDS = {
    "versions/*/.layout-format": "list",
    "versions/*/init/lmod/rules.json": "list",
    "versions/*/init/base.json": "status App",
    "versions/*/software/linux/*/*/.lmod/index.json": "init",
    "versions/*/software/linux/*/*/.pending/App/1.0/damaged.json": "status App",
    "versions/*/software/linux/*/*/.pending/App/1.0/retest.json": "status App",
    "versions/*/software/linux/*/*/software/App/1.0/easybuild/archstack.json": "list",
    "versions/*/software/linux/*/*/software/App/1.0/easybuild/archstack-test.json": "show App",
    ".work/failures/*/*/*/Bad/1.0.json": "status App",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    stack = InstalledStack(folder / "root")
    stack.archstack("build", write_recipe(folder, "App"), write_recipe(folder, "Bad", "postinstallcmds = ['false']"))
    record = Record.load(tree := stack.tree(COMMON), "App/1.0")
    damage.mark(tree, "App/1.0", "Other/1.0", [])
    CheckResults(True).save(tree, record)
    Retest(record.key, record.checks, True, "tested", "").save(tree.retest_file("App/1.0"))
    return stack


@pytest.mark.parametrize("pattern", COMMANDS, ids=lambda pattern: pattern.rpartition("/")[2])
def test_a_later_format_is_refused(root, pattern):
    (path,) = root.root.glob(pattern)
    original = path.read_text()
    later = json.dumps({**json.loads(original), "format": 9}) if path.suffix == ".json" else "9\n"
    try:
        path.write_text(later)
        refused(root.archstack(COMMANDS[pattern]), "format 9, from a later archstack")
        assert path.read_text() == later
        path.write_text("[" * 100_000)
        assert root.archstack(COMMANDS[pattern]).returncode in (0, 2)
    finally:
        path.write_text(original)


def test_a_later_key_scheme_is_refused(root):
    path = root.tree(COMMON).record_file("App/1.0")
    original = path.read_text()
    path.write_text(json.dumps({**json.loads(original), "scheme": 9}))
    result = root.archstack("list")
    path.write_text(original)
    refused(result, "key scheme 9, from a later archstack")
