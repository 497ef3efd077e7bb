"""The JSON that a release's commands print keeps its fields."""

import json

import pytest

from tests.released import Release
from tests.support import REPO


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
