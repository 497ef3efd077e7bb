"""A site's and a user's hooks run beside ours."""

import json
import os
import sys
from pathlib import Path

import pytest

from archstack.stack.records import Record
from tests.repositories import COMMON, POLICY
from tests.support import succeeded, write_recipe


@pytest.fixture
def with_policy(repo):
    repo.write("hooks/policy.py", POLICY.format(name="SITE"))
    repo.configure('hooks = ["hooks/policy.py"]')
    return repo


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(POLICY.format(name="MINE"))
    return tmp_path / "mine.py"


def test_they_run_under_build_and_a_change_makes_installations_outdated(with_policy, stack):
    with_policy.build(with_policy.recipe("App").name)
    assert stack.run("echo $SITE", modules=["App"]).stdout == "on\n"
    with_policy.write("hooks/policy.py", POLICY.format(name="OTHER"))
    assert with_policy.planned("App") == {}
    (cell,) = json.loads(with_policy.archstack("status", "--json").stdout)["cells"]
    assert "other hooks" in cell["outdated"]
    with_policy.build("App", "--rebuild-outdated")
    assert stack.run("echo $SITE/$OTHER", modules=["App"]).stdout == "/on\n"


def test_they_run_under_archstack_eb_with_a_users_own(with_policy, stack, mine):
    succeeded(with_policy.archstack("eb", "--hooks", mine, with_policy.recipe("One").name))
    succeeded(with_policy.archstack("eb", with_policy.recipe("Two").name, env={"EASYBUILD_HOOKS": mine}))
    for name in ("One", "Two"):
        assert Record.load(stack.tree(COMMON), f"{name}/1.0").audit == "passed"
        assert stack.run("echo $SITE $MINE", modules=[name]).stdout == "on on\n"


def test_they_run_under_archstack_extend_from_the_stacks_copy(with_policy, stack, mine, tmp_path):
    with_policy.recipe("FromSite")
    with_policy.build(with_policy.recipe("App").name)
    with_policy.folder.rename(tmp_path / "moved")
    # A command without the repository must not take the copy away.
    succeeded(stack.archstack("init"))
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "ARCHSTACK_USER_INSTALL": tmp_path / "own",
    }
    variables["EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES"] = "1"

    def installed_with(name, recipe, more):
        script = f"eb {recipe} >&2 && module load {name} && echo $SITE $MINE"
        return succeeded(stack.run(script, modules=["archstack-extend"], env=variables | more)).stdout

    assert installed_with("FromSite", "FromSite-1.0.eb", {"EASYBUILD_HOOKS": mine}) == "on on\n"
    assert installed_with("Own", f"--hooks={mine} {write_recipe(tmp_path, 'Own')}", {}) == "on on\n"
    script = "module unload archstack-extend && echo $EASYBUILD_HOOKS ${ARCHSTACK_INSTALL_USERS_HOOKS-unset}"
    restored = stack.run(script, modules=["archstack-extend"], env=variables | {"EASYBUILD_HOOKS": mine})
    assert restored.stdout == f"{mine} unset\n"


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("def pre_confgure_hook(app): pass", "Did you mean 'pre_configure_hook'"),
        ("def parse_hook(:", "policy.py cannot be loaded"),
        ("def post_module_hook(app): raise RuntimeError('against our policy')", "against our policy"),
    ],
)
def test_a_hook_that_fails_installs_nothing_and_is_named(with_policy, stack, text, phrase):
    with_policy.write("hooks/policy.py", text)
    result = with_policy.archstack("build", with_policy.recipe("App").name)
    assert result.returncode
    assert phrase in result.stderr
    assert not stack.tree(COMMON).module_file("App/1.0").exists()
