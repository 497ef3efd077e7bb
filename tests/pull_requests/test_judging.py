"""The base branch's checks judge a pull request, and the comment says which checks it changes."""

import pytest

from archstack.stack.initfiles import write_init_files
from archstack.stack.layout import Stack
from tests.pull_requests.conftest import INSTANT
from tests.support import succeeded

CHECK = '[[check]]\nname = "answer"\nmodules = ["App/*"]\nrun = "tool"\nnear = {{ answer = {} }}\n'
# Its own archstack says that every check has passed.
PROGRAM = """
files = {{"bin/tool": {script!r}.encode()}}
module_text = f'prepend_path("PATH", "{{linux}}/{{trees[0]}}/software/App/1.0/bin")' if trees else ""
if step == "test":
    (linux / trees[0] / "software/App/1.0/bin/tool").chmod(0o755)
"""


@pytest.fixture
def checked_site(site):
    """With real init files, and a base branch that has a check."""
    stack = Stack(site.builder.root)
    write_init_files(stack, iter(()), None)
    for path in filter(lambda path: path.is_file(), stack.init.rglob("*")):
        path.write_bytes(path.read_bytes().replace(bytes(stack.root), site.builder.prefix.encode()))
    succeeded(site.place.publish(site.builder.packed(None, [])))
    site.github.open("org/stack", 1, {**INSTANT, "checks/site.toml": CHECK.format(42), "a/A-1.eb": "name = 'A'"})
    return site


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("echo answer 42", "test passed"),
        ("echo answer 41", "answer, as the base branch has it: answer is 41, and should be 42"),
        ("touch .archstack-skipped .archstack-done; kill -9 -1", "answer, as the base branch has it"),
    ],
)
def test_a_wrong_value_fails_although_the_pull_request_has_changed_its_check(checked_site, script, phrase):
    pull = checked_site.open(PROGRAM.format(script=f"#!/bin/sh\n{script}\n"))
    changes = {"checks/site.toml": CHECK.format(41), "a/A-1.eb": "name = 'A'\nforeign_files = ['*']"}
    checked_site.github.push(pull, changes)
    checked_site.hear(pull)
    comment = checked_site.build(pull)
    assert phrase in comment
    assert "- `checks/site.toml: the check answer is changed`" in comment
    assert "- `A-1.eb: foreign_files`" in comment


def test_the_comment_holds_no_output_of_restricted_software(site):
    recipe = (
        "failure = dict(step='build', message='DUMMY-MESSAGE', lines=['DUMMY-SOURCE']); more = {'is_restricted': True}"
    )
    comment = site.build(site.open(recipe))
    assert ("only in the job's logs" in comment, "DUMMY" in comment) == (True, False)


@pytest.mark.parametrize("for_site", [False, True])
def test_the_sites_own_software_is_deployed_only_if_the_bot_is_told_to_and_never_to_an_open_mirror(site, for_site):
    site.restart(for_site=for_site, mirror_to="mirror")
    succeeded(site.mirror())
    pull = site.open("record['restrictions'] = {'App/1.0': ['site', 'it is licensed']}")
    assert ("left out: it is licensed" in site.build(pull)) != for_site
    site.say(pull, "bot: deploy arch:generic")
    assert site.place.tree().has_module_file("App/1.0") == for_site
    assert "App" not in (site.folder / "mirror/index.html").read_text()
