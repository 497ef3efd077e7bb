import os
import select
import shutil
import signal
import subprocess
import sys

import pytest

from bot.sandbox import run_to_the_end, sandbox
from tests.pull_requests import GENERIC
from tests.pull_requests.conftest import INSTANT
from tests.support import REPO, archstack, succeeded, wait_for, write_tool


def worker_of(site, job):
    return int((site.context.folder_of(job).path / "build/pid").read_text())


@pytest.mark.parametrize("milliseconds", [0, 1, 2, 4, 8, 16, 32, 200])
def test_a_step_that_is_stopped_while_its_sandbox_starts_leaves_no_process(milliseconds):
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe:
        with os.fdopen(writing, "wb") as output:
            command = [*sandbox([]), "sleep", "90"]
            assert run_to_the_end(command, output, output, milliseconds / 1000, lambda: None) is None
        # The pipe ends when the last process that has it is gone.
        assert select.select([pipe], [], [], 60)[0]
        assert pipe.read() == b""


def test_a_kill_at_every_point_loses_and_doubles_nothing(site):
    github, pull = site.github, ("org/stack", 7)
    site.engine.round()
    github.open(*pull, INSTANT)
    head = github.push(pull, {"change": ""})
    (record := site.folder / "kills").touch()
    command = [sys.executable, "-m", "tests.pull_requests.crashing", site.config_file, record]
    with subprocess.Popen(command, cwd=REPO, start_new_session=True) as bot:

        def until(phrase):
            wait_for(lambda: bot.poll() or phrase in "".join(github.bot_comments(pull)), 300)
            assert bot.poll() is None

        try:
            until("planned")
            github.comment(pull, "maintainer", "bot: build arch:generic")
            until("**passed**")
            github.comment(pull, "maintainer", "bot: deploy arch:generic")
            until("deployed, revision 2")
        finally:
            os.killpg(bot.pid, signal.SIGKILL)
    assert len(record.read_text().splitlines()) > 60
    (job,) = site.jobs(pull)
    assert (site.starts(job), job.restarts, len(github.bot_comments(pull))) == (1, 0, 1)
    assert (site.context.destination.published.head["number"], github.status_of(head)[f"archstack/{GENERIC}"]) == (
        2,
        "success",
    )


def test_one_odd_job_stops_no_other(site):
    """Field case 15."""
    site.say(pull := site.open(site.waiting), "bot: build")
    site.until_building(pull)
    first, second = site.jobs(pull)
    os.kill(worker_of(site, first), signal.SIGTERM)
    wait_for(site.context.folder_of(first).stopped_file("build").exists)
    shutil.rmtree(site.context.folder_of(first).path)
    del site.github.comments[site.context.store.pull(pull).comment]
    site.restart()
    site.until(lambda: site.jobs(pull)[0].state == "cancelled")
    site.open_gate()
    text = site.finish(pull)
    assert f"job {first.id}: **cancelled**" in text
    assert f"job {second.id}: **passed**" in text
    assert (len(site.jobs(pull)), site.starts(second)) == (2, 1)


def test_a_job_that_died_with_its_host_is_run_again(site):
    site.say(pull := site.open(site.waiting), "bot: build arch:generic")
    site.until_building(pull)
    os.kill(worker_of(site, job := site.jobs(pull)[0]), signal.SIGKILL)
    site.restart()
    site.open_gate()
    assert "**passed**" in site.finish(pull)
    assert site.starts(job) == 2


def test_a_lock_that_a_killed_git_left_stops_no_later_job(site):
    site.finish(pull := site.open())
    (lock := site.folder / "state/git" / pull.repository / "refs/base.lock").touch()
    os.utime(lock, (1, 1))
    site.github.push_to_main(pull.repository, {"new": ""})
    assert "**passed**" in site.build(pull)


def test_old_job_folders_go_whatever_was_left_in_them(site):
    litter = "work = linux.parents[3] / '.work'\nif step == 'plan' and not (work / 'shut').exists():\n"
    litter += f"    (work / 'link').symlink_to('{site.folder}/gate'); (work / 'shut/in').mkdir(parents=True)\n"
    pull = site.open(f"{litter}    (work / 'shut').chmod(0)\n{site.waiting}")
    site.say(pull, "bot: build arch:generic")
    site.until_building(pull)
    site.restart(keep_days=0)
    succeeded(archstack("bot", "poll", "--once", "--config", site.config_file))
    assert [path.name for path in (site.folder / "jobs").iterdir()] == [str(site.jobs(pull)[0].id)]
    assert (site.folder / "gate").is_dir()


def test_slurm_jobs_that_are_cancelled_by_hand_or_were_submitted_just_before_a_crash(site, cluster):
    """Field case 15."""
    (site.folder / "site.yml").write_text("slurm: {targets: {zen4: {partition: other}}}")
    site.restart(scheduler="slurm", site_file="site.yml")
    site.say(pull := site.open(site.waiting), "bot: build on:arch=zen4")
    site.until_building(pull)
    first, second = site.jobs(pull)
    cluster.command("scancel", first.handle)
    second.handle = None
    site.context.store.save_job(second)
    site.restart(scheduler="slurm", site_file="site.yml")
    site.until(lambda: site.jobs(pull)[0].state == "cancelled")
    site.open_gate()
    assert f"job {second.id}: **passed**" in site.finish(pull)
    assert [partition for _, _, partition, _ in cluster.jobs("bot")] == ["other"] * 2


def test_a_job_that_meets_a_full_queue_waits_and_is_submitted_later(site, cluster, monkeypatch, tmp_path):
    """The refusal is in the words of a real one, which tests/building/test_slurm_limits.py provokes."""
    refusal = "echo 'sbatch: error: AssocMaxSubmitJobLimit' >&2; exit 1"
    write_tool(tmp_path / "full", "sbatch", refusal)
    monkeypatch.setenv("PATH", f"{tmp_path}/full:{os.environ['PATH']}")
    monkeypatch.setattr("bot.jobs.SECONDS_AFTER_FULL_QUEUE", 0.5)
    site.restart(scheduler="slurm")
    site.say(pull := site.open(), "bot: build arch:generic")
    site.until(lambda: "takes no more jobs" in site.jobs(pull)[0].detail)
    assert site.jobs(pull)[0].is_live
    (tmp_path / "full/sbatch").unlink()
    assert "**passed**" in site.finish(pull)
