"""What a real CernVM-FS server does beside its usual path: other publishers, reboots, busy mounts and gateways."""

import json
import os
import signal
import subprocess
import time

import pytest

from archstack.publishing import cvmfs_server
from archstack.publishing.cvmfs_host import processes_in
from archstack.publishing.opening import open_destination
from archstack.publishing.tarballs import verified_tarballs
from tests.publishing import Builder
from tests.publishing.fake_cvmfs_server import is_in_use
from tests.support import ARCHSTACK, archstack, refused, require_overlays, succeeded, wait_for

WITH_OWN_ID = ["sh", "-c", 'PUBLISHER=$$ exec "$@"', "sh"]


def start(repository, *arguments):
    command = [*ARCHSTACK, *map(str, repository.publish_command(*arguments))]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def says(process, phrase):
    """Read its messages up to the one with that phrase, and return that."""
    return next(line for line in process.stderr if phrase in line)


def with_revisions(builder, repository, count):
    for number in range(count):
        succeeded(repository.publish(builder.tarball(), builder.tarball(builder.install("App", {"a": str(number)}))))


def killed_before_publish(repository, tarball):
    repository.before_each_call('[ "$1" != publish ] || { kill -9 "$PUBLISHER"; exit 1; }')
    assert repository.publish(tarball, wrapper=WITH_OWN_ID).returncode == -signal.SIGKILL
    repository.before_each_call("")
    assert repository.is_in_transaction


def test_a_publisher_waits_while_another_is_publishing(builder, repository, tmp_path):
    init = builder.tarball()
    (busy := tmp_path / "busy").touch()
    refusal = f"Repository {repository.prefix.name} is currently publishing. If that is not so, run: rm -f LOCK"
    repository.before_each_call(f'[ "$1" = list ] || [ ! -e {busy} ] || {{ echo "{refusal}"; exit 1; }}')
    impatient = repository.publish(init, "--wait", "0")
    assert (impatient.returncode, "rm -f" in impatient.stderr) == (1, False)
    waiting = start(repository, init, "--wait", "30")
    says(waiting, "Someone else is publishing")
    busy.unlink()
    assert "at revision 1" in waiting.communicate()[0]


def test_a_publisher_whose_turn_comes_second_plans_again(builder, repository, tmp_path):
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


@pytest.mark.parametrize("lower", ["mount", "seen"])
def test_an_idle_overlay_on_this_host_is_named_and_waited_for(builder, repository, lower):
    init, mount = builder.tarball(), repository.mount
    overlay = [require_overlays(), "--dev-bind", "/", "/", "--overlay-src", getattr(repository, lower), "--tmp-overlay"]
    with subprocess.Popen([*overlay, mount, "sh", "-c", "echo; read -r _"], stdin=-1, stdout=-1) as build:
        build.stdout.readline()
        impatient = repository.publish(init, "--wait", "1")
        assert (impatient.returncode, "overlay" in impatient.stderr) == (1, True)
        waiting = start(repository, init, "--wait", "30")
        assert "(sh)" in says(waiting, "overlay")
        assert not repository.is_in_transaction
    assert "at revision 1" in waiting.communicate()[0]


def test_our_overlay_is_waited_for_unseen_and_stands_on_what_is_committed(builder, repository, tmp_path):
    succeeded(repository.publish(builder.tarball(), builder.tarball(builder.install("Lib"))))
    app, bwrap = builder.tarball(builder.install("App")), require_overlays()
    overlay = ["overlay", "--root", repository.prefix, "--on", repository.mount, "--in", tmp_path / "workspace"]
    killed_before_publish(repository, app)
    listing = succeeded(archstack(*overlay, "list")).stdout
    assert ("Lib/1.0" in listing, "App/1.0" in listing) == (True, False)
    succeeded(repository.server("abort", "-f"))

    os.mkfifo(slow := tmp_path / "slow")
    with subprocess.Popen([*ARCHSTACK, *map(str, overlay), "compare", slow, slow]) as user, slow.open("w"):
        # As another user's, where /proc hides those.
        blind = [bwrap, "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc"]
        result = repository.publish(app, "--wait", "0", wrapper=blind)
        user.terminate()
    assert (result.returncode, "while an overlay on this host" in result.stderr) == (1, True)


def test_a_shell_inside_the_repository_is_named_and_not_waited_for_past_the_limit(builder, repository):
    init = builder.tarball()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=repository.mount) as shell:
        impatient = repository.publish(init, "--wait", "0")
        assert (impatient.returncode, f"{shell.pid} (cat)" in impatient.stderr) == (1, True)
        publisher = start(repository, init)
        says(publisher, f"{shell.pid} (cat)")
    assert "at revision 1" in publisher.communicate()[0]


def test_a_server_that_stalls_is_spoken_of_and_left_to_end(builder, repository, tmp_path, monkeypatch):
    """As for another user's shell, which cannot be seen."""
    succeeded(repository.publish(builder.tarball()))
    monkeypatch.setattr(cvmfs_server, "SECONDS_BEFORE_A_WORD", 0)
    monkeypatch.setattr(cvmfs_server, "SECONDS_OF_WORK", 4)
    repository.before_each_call(f'[ "$1" != publish ] || until [ -e {tmp_path}/go ]; do sleep 0.1; done')
    app, said = builder.tarball(builder.install("App")), []
    destination = open_destination(repository.to, None, None, 0, said.append)
    with pytest.raises(cvmfs_server.StillRunning, match=r"publish .* was left to end"):
        destination.publish(verified_tarballs([app], repository.signer.allowed, 1))
    assert any("publish" in line and "any user's shell" in line for line in said)
    waiting = start(repository, app)
    says(waiting, "Another publisher on this host")
    (tmp_path / "go").touch()
    assert "at revision 2" in waiting.communicate()[0]


def test_a_transaction_that_someone_opens_during_a_failing_after_hook_is_left_alone(builder, repository):
    succeeded(repository.publish(builder.tarball()))
    hook = f'server "$@"; server transaction {repository.prefix.name}; touch {repository.mount}/theirs; exit 1'
    repository.before_each_call(f'[ "$1" != publish ] || {{ {hook}; }}')
    assert "at revision 2" in succeeded(repository.publish(builder.tarball(builder.install("App")))).stdout
    assert (repository.is_in_transaction, (repository.mount / "theirs").exists()) == (True, True)


def test_what_lies_only_in_anothers_transaction_is_not_published(builder, repository, tmp_path):
    succeeded(repository.publish(builder.tarball()))
    killed_before_publish(repository, app := builder.tarball(builder.install("App")))
    other = {"XDG_STATE_HOME": tmp_path / "other"}
    assert "add      App/1.0" in succeeded(repository.publish(app, "--dry-run", env=other)).stdout
    result = repository.publish(app, "--wait", "0", env=other)
    assert (result.returncode, "Someone else has a transaction open" in result.stderr) == (1, True)


@pytest.mark.parametrize("then", ["nothing", "work in it", "abort and open"])
def test_a_kill_that_takes_the_server_too_just_as_it_has_opened(builder, repository, then):
    succeeded(repository.publish(builder.tarball()))
    app = builder.tarball(builder.install("App"))
    repository.before_each_call('[ "$1" != transaction ] || { server "$@"; kill -9 "$PUBLISHER" 0; }')
    assert repository.publish(app, wrapper=WITH_OWN_ID).returncode == -signal.SIGKILL
    repository.before_each_call("")
    if then == "work in it":
        (repository.mount / "theirs").mkdir()
        (repository.mount / "theirs/file").touch()
    elif then == "abort and open":
        succeeded(repository.server("abort", "-f"))
        opened = time.time()
        wait_for(lambda: time.time() > opened + 1)
        succeeded(repository.server("transaction"))
    assert repository.is_in_transaction
    result = repository.publish(app, "--wait", "0")
    assert (result.returncode, repository.is_in_transaction) == ((0, False) if then == "nothing" else (1, True))


def test_the_transaction_of_a_killed_rollback_is_cleared(builder, fake_repository):
    with_revisions(builder, fake_repository, 2)
    fake_repository.switch("killed-in-rollback").touch()
    assert archstack("rollback", "--to", fake_repository.to, wrapper=WITH_OWN_ID).returncode == -signal.SIGKILL
    fake_repository.switch("killed-in-rollback").unlink()
    assert fake_repository.is_in_transaction
    assert "at revision 1" in succeeded(fake_repository.rollback("--wait", "0")).stdout


@pytest.mark.parametrize("ending", [["abort", "-f"], ["publish"]])
def test_a_rollback_waits_for_a_transaction_and_never_drops_its_work(builder, repository, ending):
    with_revisions(builder, repository, 2)
    succeeded(repository.server("transaction"))
    (repository.mount / "theirs").touch()
    waiting = subprocess.Popen([*ARCHSTACK, "rollback", "--to", repository.to], stdout=-1, stderr=-1, text=True)
    says(waiting, "Someone else has a transaction open")
    succeeded(repository.server(*ending))
    output, messages = waiting.communicate()
    if ending == ["publish"]:
        assert (waiting.returncode, "meanwhile" in messages, (repository.seen / "theirs").exists()) == (1, True, True)
    else:
        assert "at revision 1" in output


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


def test_a_rollback_that_is_repeated_after_a_kill_goes_no_further(builder, repository):
    with_revisions(builder, repository, 3)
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
