"""A team's root, a full disk, and a stack at the wrong path."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from archstack.audit.finding import Finding, heading
from archstack.plumbing.files import remove_tree
from archstack.schedulers.capacity import Capacity
from tests.support import (
    ARCHSTACK,
    REPO,
    InstalledStack,
    missing,
    require,
    require_overlays,
    run,
    succeeded,
    write_recipe,
)

TEAM = 100


@pytest.fixture
def team_folder():
    """Unlike pytest's own folders, one that other users can reach."""
    if os.geteuid() != 0:
        missing("root's right to be two other users")
    folder = Path(tempfile.mkdtemp(prefix="archstack-team-", dir="/var/tmp"))
    os.chown(folder, 0, TEAM)
    folder.chmod(0o2775)
    yield folder
    remove_tree(folder)


def as_user(uid, home):
    """The start of a command. The user is shown archstack and its Python, wherever those lie."""
    mounts, needed = ["--dev-bind", "/", "/"], [REPO, Path(sys.prefix), Path(sys.base_prefix)]
    closed = {parent for path in needed for parent in path.parents if not parent.stat().st_mode & 1}
    for folder in sorted(closed):
        mounts += ["--tmpfs", folder]
    for path in (path for path in needed if closed.intersection(path.parents)):
        mounts += [word for parent in reversed(path.parents) for word in ("--dir", parent)] + ["--ro-bind", path, path]
    user = [require("setpriv"), f"--reuid={uid}", f"--regid={TEAM}", "--clear-groups", "env", f"HOME={home}"]
    return [
        require_overlays(),
        *mounts,
        *user,
        f"EASYBUILD_SOURCEPATH={home}",
        "TMPDIR=/tmp",
        "sh",
        "-c",
        'umask 022; exec "$@"',
        "sh",
    ]


def test_a_colleague_rebuilds_in_a_teams_root_even_after_a_failure(team_folder):
    (root := team_folder / "root").mkdir()
    root.chmod(0o2775)
    stack, (first, second) = InstalledStack(root), (as_user(uid, team_folder) for uid in (1, 2))
    command = (
        f"install -d %(installdir)s/lib/deep && id -u >%(installdir)s/lib/deep/who && test ! -e {team_folder}/fail"
    )
    recipe = write_recipe(team_folder, "Lib", f"postinstallcmds = [{command!r}]")
    (team_folder / "fail").touch()
    assert "postproc" in stack.archstack("build", recipe, wrapper=second, cwd=team_folder).stderr
    (team_folder / "fail").unlink()
    installation = stack.tree("x86_64/common").installation("Lib/1.0")
    for uid, user in [(1, first), (2, second)]:
        stack.build(recipe, "--rebuild", wrapper=user, cwd=team_folder)
        assert (installation / "lib/deep/who").read_text() == f"{uid}\n"
    # As the first release left installations.
    succeeded(run(["chmod", "-R", "g-w", installation]))
    assert "chmod -R g+w" in stack.archstack("build", recipe, "--rebuild", wrapper=first, cwd=team_folder).stderr


FILLING = """
disk=$1; shift
"$@" 2>/dev/null || exit
cat /dev/zero >"$disk/ballast" 2>/dev/null
for _ in 1 2 3 4; do
    "$@" --rebuild && exit 1
    truncate -s -8K "$disk/ballast"
done
rm "$disk/ballast"
"$@" --rebuild
"""


def test_a_full_disk_gives_its_cause_and_no_traceback(stack, tmp_path):
    stack.root.mkdir()
    disk = [require_overlays(), "--dev-bind", "/", "/", "--size", 2**24, "--tmpfs", stack.root]
    build = [*ARCHSTACK, "build", write_recipe(tmp_path, "App"), "--root", stack.root]
    output = succeeded(run([*disk, "sh", "-c", FILLING, "sh", stack.root, *build])).stderr
    assert "Traceback" not in output, output
    assert output.count("Free some space") >= 4, output


@pytest.mark.parametrize(("shell", "entry"), [("bash", "bash"), ("dash", "sh"), ("tcsh", "csh"), ("fish", "fish")])
def test_a_stack_at_another_path_says_where_it_belongs(stack, tmp_path, shell, entry):
    succeeded(stack.archstack("init"))
    moved = shutil.move(stack.root, tmp_path / "moved")
    script = f"{'.' if shell == 'dash' else 'source'} {moved}/latest/init/{entry}"
    result = subprocess.run([require(shell), "-c", script], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith(f"archstack: this stack works only at {stack.root},")


def test_a_missing_library_is_headed_as_that():
    library = Finding("a", "libz.so.1 from the stack, or declared in host_libraries", "none on its RPATH")
    code = Finding("a", "only the instructions of x86_64/generic", "avx2")
    assert ["do not match" in heading(each, "T") for each in ([library], [code], [library, code])] == [
        False,
        True,
        True,
    ]
    assert "libraries that are missing" in heading([library], "T")


def test_independent_recipes_are_built_at_once_without_being_asked(stack, tmp_path, signals):
    if Capacity.of_this_process().builds < 2:
        missing("a machine with two cores and 6 GiB of free memory")
    # Each ends only once the other has begun.
    meeting = "touch {0}/{1} && timeout 120 sh -c 'until test -e {0}/{2}; do sleep 0.1; done'"
    pairs = {"One": "Two", "Two": "One"}
    commands = {name: meeting.format(tmp_path, name, other) for name, other in pairs.items()}
    stack.build(*(write_recipe(tmp_path, name, f"postinstallcmds = [{each!r}]") for name, each in commands.items()))
    assert stack.tree("x86_64/common").installed_modules() == ["One/1.0", "Two/1.0"]
