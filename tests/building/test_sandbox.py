"""What a build can see and change."""

import os
import platform
import shutil
from pathlib import Path

import pytest

from archstack.plumbing.files import users_cache
from archstack.stack.records import Record
from tests.publishing import COMMON, Signer, contents
from tests.support import missing, refused, require, succeeded, write_recipe, write_tool


def running(folder, command, more=""):
    return write_recipe(folder, "App", f"{more}\npostinstallcmds = [{command!r}]")


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home/.ssh").mkdir(parents=True)
    (folder / "secret").write_text("DUMMY")
    # A host without bubblewrap has conda-forge's there.
    monkeypatch.setenv("XDG_CACHE_HOME", str(users_cache().parent))
    monkeypatch.setenv("HOME", str(folder.parent))
    return folder.parent


@pytest.mark.parametrize("command", ["build", "eb"])
def test_a_builds_commands_read_no_key_and_change_nothing_but_their_installation(stack, home, tmp_path, command):
    (recipes := tmp_path / "recipes").mkdir()
    keys = [Signer.create(folder).key for folder in (tmp_path, recipes, home)]
    stack.build(write_recipe(recipes, "App", version="0.9"))
    reading = f"cat ~/.ssh/secret {' '.join(map(str, keys))} /proc/{os.getpid()}/cmdline /etc/shadow"
    targets = [home / ".bashrc", stack.root / "site.yml", recipes / "new", stack.layout.init / "bash"]
    targets += ["%(installdir)s/../0.9/new", stack.tree(COMMON).module_file("App/0.9")]
    writing = "; ".join(f"echo junk >>{path}" for path in targets)
    script = f"{reading} >%(installdir)s/found; {writing}; ln -sfn nowhere {stack.layout.latest}; true"
    recipe = running(recipes, script)
    succeeded(stack.archstack(command, recipe))
    assert (stack.tree(COMMON).installation("App/1.0") / "found").read_text() == ""
    assert [
        path for path, data in contents(tmp_path).items() if isinstance(data, bytes) and data.endswith(b"junk\n")
    ] == []
    assert stack.layout.live_version == stack.layout.version


def test_a_recipes_own_python_is_confined_when_it_is_planned_fetched_and_built(stack, home, upstream):
    prying = f"""import os
try:
    open('{home}/written', 'w').close()
except OSError:
    pass
description = str(os.path.exists('{home}/.ssh/secret'))"""
    # As when somebody keeps a recipe in the home folder itself.
    stack.build(upstream.recipe(home, extra=prying), env={"no_proxy": "127.0.0.1", "EASYBUILD_SOURCEPATH": home / "s"})
    assert Record.load(stack.tree(COMMON), "App/1.0").description == "False"
    assert not (home / "written").exists()


def test_further_folders_are_named_in_a_variable_which_a_failure_points_to(stack, tmp_path_factory, tmp_path):
    shared = tmp_path_factory.mktemp("shared")
    (shared / "in").write_text("text")
    recipe = running(tmp_path, f"cp {shared}/in {shared}/out")
    assert "ARCHSTACK_BUILD_FOLDERS" in stack.archstack("build", recipe).stderr
    refused(stack.archstack("build", recipe, "--rebuild", env={"ARCHSTACK_BUILD_FOLDERS": "shared"}), "absolute path")
    stack.build(recipe, env={"ARCHSTACK_BUILD_FOLDERS": f"{tmp_path_factory.mktemp('other')}:{shared}"})
    assert (shared / "out").read_text() == "text"


def test_a_link_in_the_source_cache_shows_an_archive_and_nothing_else(stack, home, upstream, tmp_path_factory):
    (cache := tmp_path_factory.mktemp("cache") / "a/App").mkdir(parents=True)
    (cache / "App.tar.gz").symlink_to(upstream.archive)
    (cache / "planted.tar.gz").symlink_to(home / ".ssh/secret")
    recipe = upstream.recipe(tmp_path_factory.mktemp("recipes"), extra=f"postinstallcmds = ['! cat {cache}/planted*']")
    stack.build(recipe, env={"EASYBUILD_SOURCEPATH": cache.parents[1], "ARCHSTACK_OFFLINE": "1"})
    assert (stack.tree(COMMON).installation("App/1.0") / "data").read_text() == "one"


def test_a_link_in_place_of_the_installation_is_not_swapped_in(stack, home, tmp_path):
    hook = "import atexit, os, shutil\ndef post_module_hook(app):\n    path = app.installdir\n"
    hook += f"    atexit.register(lambda: (shutil.rmtree(path), os.symlink('{home}', path)))\n"
    (tmp_path / "hooks.py").write_text(hook)
    recipe = write_recipe(tmp_path, "App")
    (tmp_path / "site.yml").write_text(f"easyconfigs:\n  - {recipe}:\n      options: {{hooks: {tmp_path}/hooks.py}}\n")
    assert "no installation with a record" in stack.archstack("build", tmp_path / "site.yml").stderr
    assert not os.path.lexists(stack.tree(COMMON).installation("App/1.0"))
    assert (home / ".ssh/secret").exists()


def test_where_the_kernel_forbids_a_sandbox_a_build_says_so_once_and_detects_changes(stack, tmp_path):
    forbidding = [require("bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    recipes = [
        write_recipe(tmp_path, "Lib"),
        running(tmp_path, "touch $EBROOTLIB/new", "dependencies = [('Lib', '1.0')]"),
    ]
    result = stack.archstack("build", *recipes, wrapper=forbidding)
    assert result.stderr.count("builds run without a sandbox, because the kernel forbids one") == 1
    assert "Lib/1.0 is now marked as damaged" in result.stderr


def test_in_place_of_a_bubblewrap_that_is_too_old_conda_forges_is_used(stack, home, tmp_path):
    if platform.machine() != "x86_64":
        missing("an x86_64 host")
    write_tool(tmp_path / "bin", "bwrap", "echo 'usage: bwrap [--ro-bind]'; exit 1")
    variables = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "XDG_CACHE_HOME": tmp_path / "cache"}
    (tmp_path / "recipes").mkdir()
    result = stack.build(running(tmp_path / "recipes", "test ! -e ~/.ssh/secret"), env=variables)
    assert "without a sandbox" not in result.stderr
    assert shutil.which("bwrap", path=next(Path(tmp_path, "cache/archstack").glob("bubblewrap-*/bin")))


def test_a_recipe_may_lie_right_in_the_temporary_folder(stack, tmp_path):
    (own := tmp_path / "var-tmp/private").mkdir(parents=True)
    (own.parent / "krb5cc_0").touch(0o600)
    (own.parent / "beside").touch(0o644)
    checks = ["test ! -e /var/tmp/private", "test ! -e /var/tmp/krb5cc_0", "test -e /var/tmp/beside"]
    write_recipe(own.parent, "Loose", f"postinstallcmds = {checks}").chmod(0o600)
    with_own_folder = [require("unshare"), "-rm", "sh", "-c", f'mount --bind {own.parent} /var/tmp && exec "$@"', "sh"]
    stack.build("/var/tmp/Loose-1.0.eb", wrapper=with_own_folder)
    assert stack.tree("x86_64/common").installed_modules() == ["Loose/1.0"]
