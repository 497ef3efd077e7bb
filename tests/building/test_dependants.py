"""A local build leaves no installed software on a replaced dependency, or else says so to whoever loads it."""

import os
import pty
import sys
from pathlib import Path

import pytest

from tests.base import TUNED
from tests.publishing import COMMON, GENERIC, HASWELL, faults_of
from tests.support import refused, succeeded, write_recipe

CHANGED = "modloadmsg = ''\n"


@pytest.fixture
def new(stack, tmp_path):
    """App is installed on Lib, whose recipe has changed since. New needs Lib too."""
    write_recipe(tmp_path, "Lib")
    stack.build(write_recipe(tmp_path, "App", "dependencies = [('Lib', '1.0')]"))
    write_recipe(tmp_path, "Lib", CHANGED)
    return write_recipe(tmp_path, "New", "dependencies = [('Lib', '1.0')]")


def test_it_lists_the_dependants_and_rebuilds_them_only_if_the_user_agrees(stack, new):
    refused(stack.archstack("build", new, input="y\n"), "App/1.0 in x86_64/common", "--yes", "--keep-installed")
    assert "build    App/1.0" in stack.build(new, "--dry-run").stdout
    for answer, status in (("n", 1), ("y", 0)):
        typing, terminal = pty.openpty()
        os.write(typing, f"{answer}\n".encode())
        assert stack.archstack("build", new, stdin=terminal).returncode == status
        assert stack.tree(COMMON).holds("New/1.0") == (answer == "y")
    assert faults_of(stack.root) == []


def test_a_dependant_that_fails_says_so_when_it_is_loaded_until_it_is_rebuilt(stack, new, tmp_path):
    app = (tmp_path / "App-1.0.eb").read_text()
    (tmp_path / "App-1.0.eb").unlink()
    refused(stack.archstack("build", new, "--yes"), "App/1.0", "its recipe is not found")
    (tmp_path / "App-1.0.eb").write_text(f"{app}postinstallcmds = ['false']\n")
    assert stack.archstack("build", new, "--yes").returncode == 1
    assert "App/1.0 was built on another build of Lib/1.0" in stack.run("true", modules=["App"]).stderr
    assert stack.run("true", modules=["New"]).stderr == ""
    (tmp_path / "App-1.0.eb").write_text(app)
    stack.build(new, "--yes")
    assert stack.run("true", modules=["App"]).stderr == ""


def test_dependants_on_other_targets_count_too(stack, tmp_path):
    write_recipe(tmp_path, "GCCcore", version="12.3.0")
    lib, toolchain = write_recipe(tmp_path, "Lib"), "{'name': 'GCCcore', 'version': '12.3.0'}"
    app = write_recipe(
        tmp_path, "App", f"dependencies = [('Lib', '1.0', '', SYSTEM)]\n{TUNED}", "Bundle", toolchain, "-GCCcore-12.3.0"
    )
    stack.build(app, "--target=generic,haswell", "--base=source", "--jobs=2")
    write_recipe(tmp_path, "Lib", CHANGED)
    refused(stack.archstack("build", app, "--target=generic"), f"App/1.0-GCCcore-12.3.0 in {HASWELL}")
    jobs = stack.build_report(lib, "--yes", "--dry-run")
    assert {place for place, job in jobs.items() if job["reason"]} == {
        ("Lib", COMMON),
        ("App", GENERIC),
        ("App", HASWELL),
    }


def test_a_users_own_module_says_that_its_dependency_has_changed_and_eb_rebuilds_it(stack, tmp_path):
    lib = write_recipe(tmp_path, "Lib")
    mine = write_recipe(tmp_path, "Mine", "dependencies = [('Lib', '1.0')]")
    stack.build(lib)
    variables = {"ARCHSTACK_USER_INSTALL": tmp_path / "mine", "EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES": 1}

    def extend(command):
        return succeeded(stack.run(command, modules=["archstack-extend"], env=variables))

    eb = f"PATH={Path(sys.executable).parent}:$PATH eb {mine}"
    assert "another build" not in extend(f"{eb} && module load Mine").stderr
    stack.build(write_recipe(tmp_path, "Lib", CHANGED))
    assert "Mine/1.0 was built on another build of Lib/1.0" in extend("module load Mine").stderr
    assert "another build" not in extend(f"{eb} && module load Mine").stderr
