"""The commands that look at a root, while a build makes and deletes files in it."""

import json
import sys

import pytest

from archstack.stack.access import make_build_folder
from tests.publishing import COMMON
from tests.support import start_archstack, succeeded, wait_for, write_recipe

# Like a compiler's temporary files, these are gone again soon after they are listed.
RESTLESS_BUILD = """
import itertools, pathlib, sys
signs, *folders = map(pathlib.Path, sys.argv[1:])
files = [folder / f"{number}.0" for folder in folders for number in range(1000)]
for file in files:
    file.write_text("x")
(signs / "begun").touch()
for turn in itertools.takewhile(lambda _: not (signs / "go").exists(), itertools.count(1)):
    files = [file.rename(file.with_suffix(f".{turn}")) for file in files]
for file in files:
    file.unlink()
"""


@pytest.fixture
def root_with_a_build(repo, tmp_path, signals):
    """The build is left at work until the test has ended, and must then succeed."""
    stack, script = repo.stack, tmp_path / "restless.py"
    script.write_text(RESTLESS_BUILD)
    command = f"{sys.executable} {script} {tmp_path} %(builddir)s {stack.layout.work}/logs"
    recipe = write_recipe(tmp_path, "App", f"postinstallcmds = [{command!r}]")
    (stack.layout.work / "logs").mkdir(parents=True, exist_ok=True)
    build = start_archstack("build", "--root", stack.root, recipe, output=tmp_path / "output")
    try:
        wait_for(lambda: (tmp_path / "begun").exists() or build.poll() is not None)
        yield stack
    finally:
        (tmp_path / "go").touch()
        status = build.wait(120)
    assert status == 0, (tmp_path / "output").read_text()
    assert stack.tree(COMMON).installed_modules() == ["App/1.0"]


def test_clean_counts_what_is_there_and_deletes_nothing(root_with_a_build):
    stack = root_with_a_build
    old = stack.layout.work / "build/x86_64/generic/Old/a.o"
    make_build_folder(old.parent, is_for_team=False)
    old.write_bytes(bytes(20_000))

    kinds = json.loads(succeeded(stack.archstack("clean", "--older-than=0", "--dry-run", "--json")).stdout)["kinds"]
    assert kinds["builds"][str(old.parent)] == 20_000
    result = stack.archstack("clean", "--older-than=0", "--yes")
    assert (result.returncode, old.exists()) == (1, True)
    assert "App/1.0 is being built, so nothing was cleaned" in result.stderr
