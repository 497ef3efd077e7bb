"""What a real CernVM-FS server does beside its usual path: other publishers, reboots, busy mounts and gateways."""

import fcntl
import json
import os
import signal
import subprocess

import pytest

from archstack.publishing.cvmfs_server import processes_in
from tests.publishing import Builder
from tests.publishing.fake_cvmfs_server import is_in_use
from tests.support import ARCHSTACK, archstack, refused, require_overlays, succeeded

WITH_OWN_ID = ["sh", "-c", 'PUBLISHER=$$ exec "$@"', "sh"]


def start(repository, *arguments):
    command = [*ARCHSTACK, *map(str, repository.publish_command(*arguments))]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def killed_before_publish(repository, tarball):
    repository.before_each_call('[ "$1" != publish ] || { kill -9 "$PUBLISHER"; exit 1; }')
    assert repository.publish(tarball, wrapper=WITH_OWN_ID).returncode == -signal.SIGKILL
    repository.before_each_call("")
    assert repository.is_in_transaction


def test_a_publisher_waits_while_another_is_publishing(builder, fake_repository):
    init = builder.tarball()
    with fake_repository.switch("is_publishing.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        impatient = fake_repository.publish(init, "--wait", "0")
        assert (impatient.returncode, "rm -f" in impatient.stderr) == (1, False)
        waiting = start(fake_repository, init, "--wait", "30")
        assert "Waiting" in waiting.stderr.readline()
    assert "at revision 1" in waiting.communicate()[0]


def test_a_publisher_whose_turn_comes_second_plans_again(builder, fake_repository, tmp_path):
    repository = fake_repository
    succeeded(repository.publish(builder.tarball()))
    theirs = [*ARCHSTACK, *repository.publish_command(builder.tarball(builder.install("Theirs")))]
    # Another user publishes just before our transaction opens.
    other = f"XDG_STATE_HOME={tmp_path}/other {' '.join(map(str, theirs))}"
    repository.before_each_call(f'[ "$1" != transaction ] || ! mkdir {tmp_path}/once 2>/dev/null || {other}')
    assert "at revision 3" in succeeded(repository.publish(builder.tarball(builder.install("Ours")))).stdout
    assert (repository.tree().installed_modules(), repository.faults()) == (["Ours/1.0", "Theirs/1.0"], [])


def test_an_unmounted_repository_is_not_taken_for_empty(builder, fake_repository):
    repository = fake_repository
    succeeded(repository.publish(builder.tarball(), builder.tarball(lib := builder.install("Lib"))))
    app = builder.tarball(builder.install("App", needs=[lib]))
    for command, phrase in [
        (repository.publish_command(app, "--dry-run"), "still at revision 1"),
        (repository.publish_command(app), "is at revision 2"),
        (["rollback", "--to", repository.to], "is at revision 1"),
    ]:
        succeeded(repository.server("umount"))
        assert phrase in succeeded(archstack(*command)).stdout


def test_our_transaction_is_cleared_after_a_kill_and_a_reboot_and_no_other(builder, fake_repository):
    repository = fake_repository
    succeeded(repository.publish(builder.tarball()))
    killed_before_publish(repository, app := builder.tarball(builder.install("App")))
    succeeded(repository.server("umount"))
    succeeded(repository.publish(app))
    assert (repository.tree().installed_modules(), repository.is_in_transaction) == (["App/1.0"], False)

    killed_before_publish(repository, other := builder.tarball(builder.install("Other")))
    for command in (["abort", "-f"], ["transaction"], ["umount"]):
        succeeded(repository.server(*command))
    assert "not this user's" in repository.publish(other).stderr
    assert repository.is_in_transaction


def test_a_build_in_an_overlay_on_this_host_is_named_and_waited_for(builder, fake_repository):
    init, mount = builder.tarball(), fake_repository.mount
    writing = ["sh", "-c", f"exec 7>{mount}/log; echo; read -r _"]
    overlay = [require_overlays(), "--dev-bind", "/", "/", "--overlay-src", mount, "--tmp-overlay", mount, *writing]
    with subprocess.Popen(overlay, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as build:
        build.stdout.readline()
        waiting = start(fake_repository, init, "--wait", "30")
        line = waiting.stderr.readline()
        assert all(phrase in line for phrase in ("overlay", "(sh)", "Waiting")), line
        assert not fake_repository.is_in_transaction
    assert "at revision 1" in waiting.communicate()[0]


def test_a_shell_inside_the_repository_is_named(builder, fake_repository):
    init = builder.tarball()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=fake_repository.mount) as shell:
        publisher = start(fake_repository, init)
        assert f"{shell.pid} (cat)" in publisher.stderr.readline()
    assert "at revision 1" in publisher.communicate()[0]


def test_a_publish_that_fails_after_its_commit_counts_and_leaves_no_transaction(builder, fake_repository):
    fake_repository.switch("fail-after-commit").touch()
    result = succeeded(fake_repository.publish(builder.tarball()))
    assert ("at revision 1" in result.stdout, fake_repository.is_in_transaction) == (True, False)


def test_an_expired_whitelist_has_its_remedy(builder, fake_repository):
    fake_repository.switch("expired-whitelist").touch()
    assert "cvmfs_server resign" in fake_repository.publish(builder.tarball()).stderr


def test_a_publisher_behind_a_gateway(fake_repository, tmp_path, signer):
    repository, builder = fake_repository, Builder(tmp_path, signer, fake_repository.prefix)
    repository.switch("gateway").touch()
    succeeded(repository.publish(builder.tarball(), builder.tarball(lib := builder.install("Lib"))))
    killed_before_publish(repository, app := builder.tarball(builder.install("App", needs=[lib])))
    repository.switch("overtaken").touch()
    assert json.loads(succeeded(repository.publish(app, "--json")).stdout)["revision"] == 2
    assert "1-changes-by-archstack" in repository.server("tag", "-l", "-x").stdout
    refused(repository.rollback(), "through a gateway")
    assert repository.faults() == []


def test_a_rollback_that_is_repeated_after_a_kill_goes_no_further(builder, fake_repository):
    repository = fake_repository
    for number in "123":
        succeeded(repository.publish(builder.tarball(), builder.tarball(builder.install("App", {"a": number}))))
    repository.before_each_call('[ "$1" != rollback ] || kill -9 "$PUBLISHER"')
    assert archstack("rollback", "--to", repository.to, wrapper=WITH_OWN_ID).returncode == -signal.SIGKILL
    repository.before_each_call("")
    assert "at revision 2" in succeeded(repository.rollback()).stdout
    assert "at revision 1" in succeeded(repository.rollback()).stdout


@pytest.mark.parametrize("find_users", [processes_in, is_in_use])
def test_a_process_that_ends_just_as_its_files_are_listed_does_not_use_the_mount(find_users, tmp_path, monkeypatch):
    def ending_it_first(list_folder):
        def listed(folder):
            if str(folder) == f"/proc/{writer.pid}/fd":
                writer.kill()
                writer.wait()
            return list_folder(folder)

        return listed

    with (tmp_path / "file").open("w") as file:
        writer = subprocess.Popen(["sleep", "60"], stdout=file)
    assert find_users(tmp_path, writing=True)
    for name in ("listdir", "scandir"):
        monkeypatch.setattr(os, name, ending_it_first(getattr(os, name)))
    assert not find_users(tmp_path, writing=True)
