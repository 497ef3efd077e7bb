"""Slurm with real accounting: a limit on submitted jobs, and jobs on another cluster."""

import pytest

from archstack.schedulers import Handle, NotNow, State, Task, registry, watch
from archstack.schedulers.site_file import SiteFile
from archstack.schedulers.slurm import SlurmScheduler
from tests.slurm import Cluster
from tests.support import run, wait_for, write_tool


@pytest.fixture
def cluster(tmp_path_factory):
    with Cluster.running(tmp_path_factory.mktemp("slurm"), with_accounts=True) as cluster:
        yield cluster


def task(folder, name, script):
    (folder / name).mkdir()
    return Task(f"archstack-{name}-", ["sh", "-c", script], folder / name)


def wait_for_all(scheduler, handles):
    """Return how each task ended, and every reason for waiting that was given."""
    pending, endings, reasons = list(handles), {}, set()
    for handle, status in watch(scheduler, pending, lambda *_: True):
        reasons.add(status.detail)
        if status.state == State.ENDED:
            pending.remove(handle)
            endings[handle] = status.detail.rpartition(" ")[2]
    return [endings[handle] for handle in handles], reasons


def test_tasks_beyond_a_limit_are_held_and_run_in_their_order(cluster, tmp_path):
    cluster.command("sacctmgr", "-i", "modify", "user", "root", "set", "MaxSubmitJobs=2")
    wait_for(lambda: "MaxSubmitJobs=2" in cluster.command("scontrol", "show", "assoc_mgr"))
    scheduler = registry.create("slurm")
    gate = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    handles = [scheduler.submit(task(tmp_path, name, f"{gate}; echo {name} >>../order")) for name in "abc"]
    handles.append(scheduler.submit(task(tmp_path, "d", "echo d >>../order"), after=handles))
    with pytest.raises(NotNow, match="AssocMaxSubmitJobLimit"):
        registry.create("slurm", detached=True).submit(task(tmp_path, "e", "true"))
    assert "takes no more jobs" in scheduler.poll(handles)[handles[2]].detail
    (tmp_path / "go").touch()
    assert wait_for_all(scheduler, handles)[0] == ["COMPLETED"] * 4
    assert (tmp_path / "order").read_text().split()[2:] == ["c", "d"]


def test_tasks_are_held_while_the_controller_is_at_its_most_jobs(cluster, tmp_path):
    def restart_with(most):
        cluster.stop_controller()
        (cluster.folder / "slurm.conf").write_text(f"{usual}MaxJobCount={most}\n")
        cluster.start_controller_without_its_jobs()
        wait_for(lambda: "UP" in run([cluster.tools / "scontrol", "ping"]).stdout)

    usual = (cluster.folder / "slurm.conf").read_text()
    restart_with(2)
    cluster.command("sbatch", "--hold", "--wrap=true")
    scheduler = registry.create("slurm")
    handles = [scheduler.submit(task(tmp_path, name, f"echo {name} >>../runs")) for name in "ab"]
    assert all("takes no more jobs" in status.detail for status in scheduler.poll(handles).values())
    restart_with(100)
    assert wait_for_all(scheduler, handles)[0] == ["COMPLETED"] * 2
    assert sorted((tmp_path / "runs").read_text().split()) == ["a", "b"]


def test_a_job_on_another_cluster_is_followed_found_again_and_cancelled_there(cluster, tmp_path):
    cluster.switch_clients_to_another_cluster()
    site = SiteFile({"options": ["--clusters=test"]})
    scheduler = registry.create("slurm", site)
    first = scheduler.submit(task(tmp_path, "first", "touch started; exec sleep 600"))
    blocked = scheduler.submit(task(tmp_path, "blocked", "true"), after=[first])
    wait_for((first.directory / "started").exists)
    assert cluster.jobs("first") == []
    assert SlurmScheduler(site).find("archstack-first-") == first
    # As a restarted bot does, whose site file may have changed.
    assert SlurmScheduler(SiteFile()).poll([first])[first].state == State.RUNNING

    other = scheduler.submit(task(tmp_path, "other", "true"))
    after_other = scheduler.submit(task(tmp_path, "later", "true"), after=[other])
    registry.create("slurm").cancel([first])
    assert wait_for_all(scheduler, [first, other, after_other])[0] == ["CANCELLED", "COMPLETED", "COMPLETED"]
    assert scheduler.poll([blocked])[blocked].state == State.WAITING


@pytest.mark.parametrize(("state", "has_ended"), [("RUNNING", False), ("PENDING", False), ("CANCELLED by 0", True)])
def test_what_the_accounts_list_as_alive_has_not_ended_and_polls_grow_rarer(tmp_path, monkeypatch, state, has_ended):
    for client in ("sbatch", "squeue", "scancel"):
        write_tool(tmp_path, client, ":")
    write_tool(tmp_path, "sacct", f"echo {state}")
    monkeypatch.setenv("PATH", str(tmp_path))
    scheduler, handle = SlurmScheduler(SiteFile()), Handle("7", tmp_path)
    assert {scheduler.poll([handle])[handle].state == State.ENDED for _ in range(60)} == {has_ended}
    assert scheduler.poll_seconds == 30
