"""The hooks under a user's own EasyBuild: the oldest that is promised, and one that is too old."""

import sys

import pytest

from archstack.eb.versions import OLDEST_TESTED
from tests.support import newer_easybuild, refused, run, succeeded, write_recipe


@pytest.mark.parametrize("version", [OLDEST_TESTED, "5.0.0"])
def test_an_easybuild_in_the_range_installs_and_another_is_refused(stack, tmp_path, version):
    packages = [f"easybuild-{part}=={version}" for part in ("framework", "easyblocks")]
    succeeded(run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"]))
    succeeded(run([sys.executable, "-m", "pip", "--python", tmp_path / "venv", "install", "--no-compile", *packages]))
    stack.build(write_recipe(tmp_path, "First"))
    variables = {"PATH": f"{tmp_path}/venv/bin:/usr/bin:/bin", "ARCHSTACK_USER_INSTALL": tmp_path / "own"}
    variables["EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES"] = "1"
    (tmp_path / "data.txt").write_text("old\n")
    body = "sources = [{'filename': 'data.txt', 'extract_cmd': 'cp %s .'}]\n"
    body += "source_edits = {'data.txt': [('old', 'new')]}\n"
    body += "sanity_check_paths = {'files': ['data.txt'], 'dirs': []}"
    script = f"eb {write_recipe(tmp_path, 'Own', body, 'Tarball')} >&2 && module load Own && cat $EBROOTOWN/data.txt"
    result = stack.run(script, modules=["archstack-extend"], env=variables)
    if version == OLDEST_TESTED:
        assert succeeded(result).stdout == "new\n"
    else:
        assert result.returncode
        assert f"archstack works with EasyBuild {OLDEST_TESTED} to" in result.stderr
        assert "Traceback" not in result.stderr


def test_a_later_series_is_refused_unless_the_user_insists(stack, tmp_path):
    variables = newer_easybuild(tmp_path, "5.99.0")
    recipe = write_recipe(tmp_path, "App")
    refused(stack.archstack("build", recipe, env=variables), "and this is 5.99.0", "ARCHSTACK_ANY_EASYBUILD=1")
    stack.build(recipe, env=variables | {"ARCHSTACK_ANY_EASYBUILD": "1"})
