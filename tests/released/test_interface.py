"""Programs that were written against the release keep working."""

import json
import re
from pathlib import Path

import pytest

from tests.released import Release
from tests.support import REPO

DESCRIBE = Path(__file__).with_name("interface.py")
SOURCES = ("archstack", "bot", "easyblocks", "hooks", "init")


def takes_the_same_calls(old, new):
    positional = [[name for name, kind, _ in side if kind.startswith("POSITIONAL")] for side in (old, new)]
    required = [{name for name, kind, is_required in side if is_required and "VAR" not in kind} for side in (old, new)]
    keeps_names = {name for name, _, _ in old} <= {name for name, _, _ in new}
    return keeps_names and positional[1][: len(positional[0])] == positional[0] and required[1] <= required[0]


def test_every_name_and_option_is_there_and_takes_the_same_calls(release):
    modules, old = json.loads(release.python(DESCRIBE).stdout).values()
    new = json.loads(Release(REPO).python(DESCRIBE, *modules).stdout)["offered"]
    assert {"archstack.build.plan.plan", "hooks.entry.parse_hook", "archstack build --rebuild"} <= old.keys()
    assert sorted(old.keys() - new.keys()) == []
    assert [name for name in old if not takes_the_same_calls(old[name], new[name])] == []


@pytest.mark.parametrize(
    "pattern", [r"\bARCHSTACK_[A-Z_]+\b", r"""@\w+\.(?:get|post|route)\(["'][^"']+"""], ids=["variables", "routes"]
)
def test_every_variable_and_route_is_still_known(release, pattern):
    def found_in(top):
        files = (path for name in SOURCES for path in (top / name).rglob("*") if path.suffix in (".py", ".sh", ".lua"))
        return {match for path in files for match in re.findall(pattern, path.read_text())}

    assert (old := found_in(release.folder))
    assert old - found_in(REPO) == set()


@pytest.mark.parametrize(("command", "rows"), [(["build", "--dry-run"], "jobs"), (["status"], "cells")])
def test_json_keeps_its_fields(release, stack, command, rows):
    arguments = [*command, "quick", "--json", "--root", stack.root]
    old, new = (json.loads(each.archstack(*arguments).stdout) for each in (release, Release(REPO)))
    assert old["format"] == new["format"]
    assert {name: type(value) for name, value in old[rows][0].items()}.items() <= {
        name: type(value) for name, value in new[rows][0].items()
    }.items()
    # The recipe has changed, and its key with it.
    assert all(new[rows][0][name] == value for name, value in old[rows][0].items() if name not in ("key", "easyconfig"))
