"""Whatever stops a publisher, users see the old or the new revision whole, and the next run succeeds."""

import itertools
import json
import os
import shutil
import signal
import sys

import pytest

from archstack.cli.main import app
from archstack.errors import InputError
from archstack.publishing.directory import Directory
from archstack.publishing.tarballs import Tarball
from archstack.stack.lmodcache import Spider
from archstack.stack.selection import inspect_host
from tests.publishing import HASWELL
from tests.support import ARCHSTACK, require_overlays, run, succeeded

CHANGES = {"os.rename", "os.link", "os.symlink", "os.remove", "os.rmdir", "os.mkdir", "subprocess.Popen"}


def killed_at(step, action, counts):
    """Run the action in a child that is killed before its n-th change that counts. Return whether it came that far."""
    if not (child := os.fork()):
        steps = itertools.count(1)

        def watch(event, arguments):
            is_change = event in CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
            if is_change and counts(event, arguments) and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(watch)
            action()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def two_revisions(builder):
    first = [builder.tarball(), builder.tarball(builder.install("App", {"a": "old", "b": "old"}))]
    return first, [builder.tarball(builder.install("App", {"a": "new"}))]


@pytest.mark.parametrize("is_first", [pytest.param(True, marks=pytest.mark.thorough), False], ids=["first", "rebuild"])
def test_a_kill_at_each_step_of_a_directory(builder, directory, tmp_path, is_first):
    destination = Directory(builder.prefix, Spider(inspect_host(builder.layout).lmod), 0, print, directory.seen)
    first, second = (
        [Tarball.verified(path, builder.signer.allowed, 1) for path in each] for each in two_revisions(builder)
    )
    tarballs = first if is_first else second
    directory.seen.mkdir()
    if not is_first:
        destination.publish(first)
    old = directory.contents()
    shutil.copytree(directory.seen, tmp_path / "start", symlinks=True)
    destination.publish(tarballs)
    new, seen = directory.contents(), []

    def counts(event, arguments):
        """Not a folder that is there already, nor scratch files."""
        path = str(arguments[0])
        return path.startswith(directory.to) and not (event == "os.mkdir" and os.path.lexists(path))

    for step in itertools.count(1):
        shutil.rmtree(directory.seen)
        shutil.copytree(tmp_path / "start", directory.seen, symlinks=True)
        if not killed_at(step, lambda: destination.publish(tarballs), counts):
            break
        seen.append([old, new].index(directory.contents()))
        destination.publish(tarballs)
        assert directory.contents() == new
        # The side that the next revision starts from.
        sides = [directory.seen / ".archstack" / side for side in "ab"]
        assert run(["diff", "-r", "--no-dereference", "-x", "*.partial", *sides]).stdout == "", step
    assert seen == sorted(seen)
    assert min(seen.count(0), seen.count(1)) > 10


def test_a_kill_at_each_step_of_a_repository(builder, repository):
    first, second = two_revisions(builder)
    succeeded(repository.publish(*first))
    old = repository.contents()
    command = list(map(str, repository.publish_command(*second)))
    succeeded(repository.publish(*second))
    new, seen = repository.contents(), []

    def counts(event, arguments):
        if event == "subprocess.Popen":
            return "cvmfs_server" in str(arguments[1])
        return event == "os.rename" and str(arguments[1]).startswith(str(repository.mount))

    for step in itertools.count(1):
        succeeded(repository.rollback("1"))
        if not killed_at(step, lambda: app(command, standalone_mode=False), counts):
            break
        seen.append(([old, new].index(repository.contents()), repository.is_in_transaction))
        succeeded(repository.publish(*second))
        assert (repository.contents(), repository.is_in_transaction) == (new, False)
    assert set(seen) == {(0, False), (0, True), (1, False)}


FILLING = """
import json, subprocess, sys
from pathlib import Path
from tests.publishing import contents
disk, first, second = Path(sys.argv[1]), *map(json.loads, sys.argv[2:])
subprocess.run(first, check=True, capture_output=True)
old = contents(disk / "versions")
with (disk / "ballast").open("wb", buffering=0) as ballast:
    ballast.write(bytes(2**23))
    while (result := subprocess.run(second, capture_output=True, text=True)).returncode:
        print("old" if contents(disk / "versions") == old else "broken", result.stderr.strip())
        ballast.truncate(ballast.seek(-2 * 4096, 1))
print(*sorted(path.name for path in disk.glob("latest/software/linux/*/*/*/software/*/*/*")))
"""


def test_a_disk_that_is_full_at_each_step(builder, directory):
    """A real file system, which gets two more blocks after each failure."""
    first, _ = two_revisions(builder)
    second = [builder.tarball(builder.install("Tuned", {"big": "x" * 10_000}, subdir=HASWELL))]
    commands = (json.dumps(list(map(str, [*ARCHSTACK, *directory.publish_command(*each)]))) for each in (first, second))
    directory.seen.mkdir()
    disk = [require_overlays(), "--dev-bind", "/", "/", "--size", 2**20, "--tmpfs", directory.seen]
    *failures, last = succeeded(
        run([*disk, sys.executable, "-c", FILLING, directory.seen, *commands])
    ).stdout.splitlines()
    assert len(failures) > 3
    assert {line.split()[0] for line in failures} == {"old"}
    assert all("No space left on device" in line for line in failures)
    assert last == "big easybuild"


def test_a_rollback_that_is_killed_at_any_step_and_repeated_goes_back_once(builder, directory, tmp_path):
    first, second = two_revisions(builder)
    for tarballs in (first, second):
        succeeded(directory.publish(*tarballs))
    destination = Directory(builder.prefix, Spider(inspect_host(builder.layout).lmod), 0, print, directory.seen)
    shutil.copytree(directory.seen, tmp_path / "start", symlinks=True)
    was_switched = []

    def counts(event, arguments):
        return event in ("os.rename", "os.remove") and str(arguments[0]).startswith(directory.to)

    for step in itertools.count(1):
        shutil.rmtree(directory.seen)
        shutil.copytree(tmp_path / "start", directory.seen, symlinks=True)
        if not killed_at(step, lambda: destination.roll_back(None, dry_run=False), counts):
            break
        was_switched.append(destination.published.head["number"] == 3)
        assert destination.roll_back(None, dry_run=False).revision == 3
        assert (directory.tree().installation("App/1.0") / "a").read_text() == "old"
    assert set(was_switched) == {False, True}
    # After one that has ended, the next aims further back, and only a number undoes it.
    with pytest.raises(InputError, match="already as it was at first"):
        destination.roll_back(None, dry_run=False)
    assert destination.roll_back(2, dry_run=False).revision == 4
