import os
import signal
import uuid

import pytest

from archstack.build.lookup import requests_for
from archstack.build.plan import plan
from archstack.build.runner import Runner
from archstack.model.targets import parse_target
from archstack.schedulers.site_file import SiteFile
from archstack.schedulers.slurm import SlurmScheduler
from tests.support import refused, start_archstack, wait_for, write_program_recipe, write_recipe

GENERIC, HASWELL = "x86_64/generic", "x86_64/intel/haswell"
SITE = """
slurm:
  defaults: {time: "10:00", cpus: 2}
  targets:
    generic: {constraint: old}
    haswell: {partition: other, constraint: new}
"""


def gate(folder):
    """A command that says which job has reached it, and then waits for the file `go`."""
    return f"touch {folder}/reached-$SLURM_JOB_ID; until [ -e {folder}/go ]; do sleep 0.05; done"


def test_two_targets_build_through_slurm_across_a_restart_and_a_cancelled_job(cluster, quick_stack, tmp_path, signals):
    base, top = (f"{name}{uuid.uuid4().hex[:6]}" for name in ("base", "top"))
    write_program_recipe(tmp_path, base, "int main() {}", f"{gate(tmp_path)}; $CC $CFLAGS main.c -o {base}")
    recipe = write_program_recipe(tmp_path, top, "int main() {}", extra=f"dependencies = [({base!r}, '1.0')]")
    (tmp_path / "site.yml").write_text(SITE)
    arguments = [recipe, "--target=generic,haswell", "--scheduler=slurm", f"--site={tmp_path}/site.yml"]

    first = start_archstack("build", "--root", quick_stack.root, *arguments, output=tmp_path / "first")
    wait_for(lambda: len(list(tmp_path.glob("reached-*"))) == 2 and len(cluster.jobs(top)) == 2)
    assert [row[1:] for row in cluster.jobs(base)] == [["RUNNING", "main", "old"], ["RUNNING", "other", "new"]]
    assert [row[1] for row in cluster.jobs(base, "%N")] == ["old", "new"]
    assert [row[1] for row in cluster.jobs(top)] == ["PENDING", "PENDING"]
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()

    second = start_archstack("build", "--root", quick_stack.root, *arguments, output=tmp_path / "second")
    wait_for(lambda: (tmp_path / "second").read_text().count(f"building {base}") == 2)
    cancelled = cluster.jobs(base)[1][0]
    cluster.command("scancel", cancelled)
    wait_for(lambda: "FAILED" in (tmp_path / "second").read_text())
    (tmp_path / "go").touch()
    assert second.wait(120) == 1
    output = (tmp_path / "second").read_text()
    assert f"Slurm job {cancelled}: CANCELLED" in output
    assert f"skipped {top}/1.0-clompi-15.0.7 in {HASWELL}" in output
    assert len(cluster.jobs(base)) == len(cluster.jobs(top)) == 2
    assert quick_stack.tree(GENERIC).module_file(f"{top}/1.0-clompi-15.0.7").exists()
    assert not quick_stack.tree(HASWELL).module_file(f"{base}/1.0-clompi-15.0.7").exists()

    built = [key for key, job in quick_stack.build_report(*arguments).items() if job["result"] == "built"]
    assert built == [(base, HASWELL), (top, HASWELL)]


@pytest.mark.thorough
def test_the_port_with_its_mpi_checks_builds_in_a_job_of_one_task(cluster, quick_stack):
    result = quick_stack.build("LULESH-Enzyme", "--target=generic", "--scheduler=slurm", "--rebuild")
    assert "(tested)" in result.stderr
    assert cluster.jobs("LULESH-Enzyme")[0][1] == "COMPLETED"


@pytest.mark.thorough
def test_a_job_that_runs_out_of_time_is_reported(cluster, stack, tmp_path, signals):
    recipe = write_recipe(tmp_path, "Slow", f"postinstallcmds = [{gate(tmp_path)!r}]")
    process = start_archstack("build", "--root", stack.root, recipe, "--scheduler=slurm", output=tmp_path / "output")
    job = wait_for(lambda: next(tmp_path.glob("reached-*"), None)).name.removeprefix("reached-")
    cluster.command("scontrol", "update", f"JobId={job}", "EndTime=now+2")
    assert process.wait(120) == 1
    assert f"Slurm job {job}: TIMEOUT" in (tmp_path / "output").read_text()
    assert stack.layout.installed_trees() == []


def test_a_refused_submission_stops_only_its_own_target(cluster, quick_stack, tmp_path):
    (tmp_path / "site.yml").write_text("slurm: {targets: {haswell: {partition: absent}}}")
    recipe = write_program_recipe(tmp_path, "either", "int main() {}")
    arguments = ["--target=haswell,generic", "--scheduler=slurm", f"--site={tmp_path}/site.yml", "--rebuild"]
    jobs = quick_stack.build_report(recipe, *arguments)
    assert "invalid partition" in jobs["either", HASWELL]["failure"]["message"].lower()
    assert jobs["either", GENERIC]["result"] == "built"


def test_a_controller_that_goes_away_and_forgets_the_job_is_no_success(cluster, stack, tmp_path):
    class Restarter:
        def update(self, job, activity, is_running):
            seen.append(activity)
            if len(seen) == 1:
                cluster.stop_controller()
            elif len(seen) == 2:
                cluster.start_controller_without_its_jobs()

        def finish(self, outcome):
            pass

    seen = []
    stack.layout.open_for_writing()
    jobs = plan(stack.layout, requests_for(str(write_recipe(tmp_path, "Lost"))), [parse_target("generic")]).jobs
    scheduler = SlurmScheduler(SiteFile({"partition": ["--partition=closed"]}))
    scheduler.seconds_for_results = 0
    (outcome,) = Runner(stack.layout, scheduler, Restarter()).run(jobs)
    assert seen[1] == "Slurm does not answer"
    assert "Slurm has forgotten job" in outcome.failure.message


def test_without_slurm_the_remedy_is_given(stack):
    refused(stack.archstack("build", "quick", "--scheduler=slurm", env={"PATH": "/none"}), "--scheduler local")
