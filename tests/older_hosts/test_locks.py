"""Locks on file systems where `flock` binds one node, and on those that have none."""

import os
import subprocess
import sys
import threading

import pytest

from archstack.plumbing import locks
from archstack.plumbing.locks import Busy, Lock, holding
from tests.publishing import Builder
from tests.publishing.conftest import directory, place, repository  # noqa: F401 (fixtures)
from tests.support import ARCHSTACK, require, run, succeeded, wait_for, write_recipe

NO_LOCKS = """#include <errno.h>
#include <dlfcn.h>
enum { F_SETLK = 6, F_SETLKW };
int flock(int file, int how) { errno = ENOSYS; return -1; }
int fcntl64(int file, int command, void *argument) {
    if (command == F_SETLK || command == F_SETLKW) return flock(file, 0);
    return ((int (*)(int, int, void *))dlsym(RTLD_NEXT, "fcntl64"))(file, command, argument);
}"""


def preloading(folder, source):
    command = [require("gcc"), "-D_GNU_SOURCE", "-shared", "-fPIC", "-xc", "-", "-o", folder / "preload.so"]
    succeeded(run(command, input=source))
    return {"LD_PRELOAD": str(folder / "preload.so")}


@pytest.fixture
def as_on_gpfs(tmp_path, monkeypatch):
    """Every command is on a node of its own, so its `flock` always succeeds."""
    monkeypatch.setenv(*preloading(tmp_path, "int flock(int file, int how) { return 0; }").popitem())


def start(*arguments):
    return subprocess.Popen([*ARCHSTACK, *map(str, arguments)], stdout=-1, stderr=subprocess.STDOUT, text=True)


def test_builds_and_clean_exclude_each_other(as_on_gpfs, stack, tmp_path, signals):
    command = f"echo run >>{tmp_path}/runs; until [ -e {tmp_path}/go ]; do sleep 0.1; done"
    recipe = write_recipe(tmp_path, "Slow", f"postinstallcmds = [{command!r}]")
    first = start("build", recipe, "--root", stack.root)
    try:
        wait_for((tmp_path / "runs").exists)
        cleaning = stack.archstack("clean", "builds", "--yes")
        assert (cleaning.returncode, "nothing was cleaned" in cleaning.stderr) == (1, True)
        second = start("build", recipe, "--root", stack.root)
        next(line for line in second.stdout if "waiting" in line)
    finally:
        (tmp_path / "go").touch()
    for build in (first, second):
        output = build.communicate()[0]
        assert build.returncode == 0, output
    assert (tmp_path / "runs").read_text() == "run\n"


def test_publishers_exclude_each_other(as_on_gpfs, place, tmp_path, signer):  # noqa: F811
    builder = Builder(tmp_path, signer, place.prefix)
    succeeded(place.publish(builder.tarball()))
    tarballs = [builder.tarball(builder.install(name)) for name in "ABCD"]
    answers = [each.communicate()[0] for each in [start(*place.publish_command(each)) for each in tarballs]]
    assert sorted(answer.split()[-1] for answer in answers) == ["2.", "3.", "4.", "5."], answers
    assert (len(place.tree().installed_modules()), place.faults()) == (4, [])


def test_without_locks_the_command_and_doctor_say_so(stack, tmp_path):
    variables = preloading(tmp_path, NO_LOCKS)
    for result in (
        stack.archstack(*each, env=variables) for each in (["build", write_recipe(tmp_path, "A")], ["doctor"])
    ):
        assert result.returncode == 1
        assert "has no file locks" in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("options", "found"),
    [
        ("rw,flock", None),
        ("rw,localflock", "localflock"),
        ("local_lock=flock", None),
        ("nolock,local_lock=all", "nolock"),
    ],
)
def test_a_mount_whose_locks_bind_one_node_is_known(tmp_path, options, found):
    name = f"{tmp_path}/a\\040b"
    rows = ["a / nfs nolock 0 0", f"b {name} lustre {options} 0 0", f"c {name}/below lustre localflock 0 0"]
    (tmp_path / "mounts").write_text("\n".join(rows))
    assert locks.option_that_binds_one_node(tmp_path / "a b/root", tmp_path / "mounts") == found


def others_may(path, how):
    script = f"import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+'), fcntl.LOCK_{how} | fcntl.LOCK_NB, 1)"
    return run([sys.executable, "-IS", "-c", script, path]).returncode == 0


def test_a_lock_outlasts_the_other_locks_of_its_process_on_that_file(tmp_path):
    (tmp_path / "link").symlink_to(path := tmp_path / "lock")
    with holding(path, is_shared=True):
        with holding(tmp_path / "link"):
            assert not others_may(path, "SH")
        (other := Lock(path, byte=7)).acquire()
        other.release()
        assert not locks.is_held(path)
        assert (others_may(path, "SH"), others_may(path, "EX")) == (True, False)
    assert others_may(path, "EX")


def test_threads_and_forked_children_are_kept_out(tmp_path):
    def is_kept_out():
        try:
            with holding(tmp_path / "lock", seconds=0):
                return False
        except Busy:
            return True

    answers = []
    with holding(tmp_path / "lock"):
        (thread := threading.Thread(target=lambda: answers.append(is_kept_out()))).start()
        thread.join()
        if not (child := os.fork()):
            os._exit(is_kept_out())
        assert (answers, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) == ([True], 1)
        assert not others_may(tmp_path / "lock", "SH")
