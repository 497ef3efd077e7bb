"""Studies of the real port, here and through a real Slurm."""

import csv
import json
import os
import signal
import statistics
from pathlib import Path

import pytest

from archstack.studies.machine import Machine
from tests.support import PORT, REPO, refused, run, start_archstack, succeeded, wait_for, write_tool

CORES = Machine.inspect().cpus
SMALL = """columns: [ranks, threads, size]
series:
  - {name: strong, scaling: strong, codes: [port, raja], variant: omp-mpi, ranks: [1, 8], size: [6, 3], cycles: 20}
"""


def study(folder, text=SMALL):
    (folder / "mine.yml").write_text(text)
    return [folder / "mine.yml", "--out", folder / "out"]


def stored(folder):
    return json.loads((folder / "out/results.json").read_text())


def with_program(folder, script):
    """Put a script between the pinning and the port."""
    write_tool(folder / "tools", "taskset", f'{script}\nexec /usr/bin/taskset "$@"')
    return {"PATH": f"{folder}/tools:{os.environ['PATH']}"}


def test_a_study_fits_itself_and_records_what_ran_where(quick_stack, tmp_path):
    result = succeeded(quick_stack.archstack("bench", *study(tmp_path), "--repeat=3", "--cores=2"))
    assert "note: port: strong series: the points on 8 cores" in result.stderr
    assert "note: raja: not installed" in result.stderr
    primal, gradient = stored(tmp_path)["points"]
    for point, mode in ((primal, "forward"), (gradient, "gradient")):
        assert (point["mode"], point["module"], point["cpus"], point["value"]) == (mode, PORT, CORES[:1], 3.504293e4)
        assert len(point["seconds"]) == 3
        assert point["median"] == statistics.median(point["seconds"])
        assert point["grind_ns"] == pytest.approx(1e9 * point["median"] / (216 * 20))
        assert "-march=" in point["flags"]
        assert "OpenMPI/4.1.6-prebuilt" in point["modules"]
        assert point["host"]["cores"] == len(CORES)
    assert (tmp_path / "out/port/results.txt").read_text() == "".join(
        f"1,1,6, {point['median']:.6g}\n" for point in (primal, gradient)
    )
    with (tmp_path / "out/results.csv").open() as file:
        assert [float(row["median"]) for row in csv.DictReader(file)] == [primal["median"], gradient["median"]]
    succeeded(quick_stack.archstack("report", tmp_path / "out"))


def test_the_papers_matrix_runs_whole_and_marks_what_is_oversubscribed(quick_stack, tmp_path):
    command = ["bench", *study(tmp_path), "--paper", "--repeat=1", "--json"]
    result = quick_stack.archstack(*command, wrapper=["taskset", "-c", CORES[0]])
    points = json.loads(succeeded(result).stdout)["points"]
    assert [(point["ranks"], point["oversubscribed"]) for point in points] == [(1, False)] * 2 + [(8, True)] * 2


def test_each_rank_is_pinned_to_cores_of_its_own():
    show = ["sh", REPO / "archstack/studies/pin.sh", "grep", "Cpus_allowed_list", "/proc/self/status"]
    for variable in ("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"):
        for rank, cpu in enumerate((CORES[-1], CORES[0])):
            result = run(show, env={"ARCHSTACK_CPUS_OF_RANKS": f"{CORES[-1]} {CORES[0]}", variable: rank})
            assert succeeded(result).stdout.split()[-1] == str(cpu)


def test_trees_are_compared_each_with_its_own_program_and_its_own_memory(quick_stack, tmp_path):
    text = "series: [{name: t, codes: port, variant: ser-single, every_target: true, size: [2, 40], cycles: 2}]"
    variables = with_program(tmp_path, f'command -v "$3" >>{tmp_path}/ran')
    succeeded(quick_stack.archstack("bench", *study(tmp_path, text), "--repeat=1", env=variables))
    points = stored(tmp_path)["points"]
    assert "x86_64/generic" in {point["target"] for point in points} != {"x86_64/generic"}
    for point, program in zip(points, (tmp_path / "ran").read_text().splitlines(), strict=True):
        assert Path(program).is_relative_to(quick_stack.tree(point["target"]).software)
        # Python alone takes more than the first limit, and the fields of 40^3 zones more than the second.
        assert point["peak_kib"] < 8_000 if point["size"] == 2 else point["peak_kib"] > 12_000


def test_a_killed_study_goes_on_where_it_was(quick_stack, tmp_path, monkeypatch):
    counted = f"echo >>{tmp_path}/runs; [ $(wc -l <{tmp_path}/runs) = 4 ] && touch {tmp_path}/reached && sleep 2"
    monkeypatch.setenv("PATH", with_program(tmp_path, counted)["PATH"])
    arguments = [*study(tmp_path), "--repeat=3", "--cores=1"]
    first = start_archstack("bench", "--root", quick_stack.root, *arguments, output=tmp_path / "log")
    wait_for((tmp_path / "reached").exists)
    os.kill(first.pid, signal.SIGSTOP)
    refused(quick_stack.archstack("bench", *arguments), "Another study is running")
    os.kill(first.pid, signal.SIGKILL)
    first.wait()
    before = [point["seconds"] for point in stored(tmp_path)["points"]]
    assert list(map(len, before)) == [2, 1]

    succeeded(quick_stack.archstack("bench", *arguments))
    after = [point["seconds"] for point in stored(tmp_path)["points"]]
    assert [after[0][:2], after[1][:1], *map(len, after)] == [*before, 3, 3]
    assert len((tmp_path / "runs").read_text()) == 7
    refused(quick_stack.archstack("bench", *arguments, "--target=generic"), "of other options")


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("exit 3", "exit status 3"),
        ("exec sleep 600", "time limit of 5 s"),
        ('/usr/bin/taskset "$@" | sed s/3.504293/3.504393/; exit', "another run of the same problem gave 3.504293e+04"),
        ('/usr/bin/taskset "$@" | sed s/3.504293e+04/-nan/; exit', "gives nan"),
        ('exec /usr/bin/taskset "$@" -i 19', "after 19 cycles, not 20"),
    ],
)
def test_a_failed_point_is_marked_and_is_tried_again_by_the_next_run(quick_stack, tmp_path, script, phrase):
    variables = with_program(tmp_path, f"case $3 in *gradient*) {script} ;; esac")
    arguments = [*study(tmp_path, SMALL.replace("omp-mpi, ranks: [1, 8], size: [6, 3]", "omp-single, size: 6"))]
    result = quick_stack.archstack("bench", *arguments, "--repeat=2", "--time-limit=5", env=variables)
    assert result.returncode == 1
    primal, gradient = stored(tmp_path)["points"]
    assert (len(primal["seconds"]), gradient["median"]) == (2, None)
    assert phrase in gradient["failure"]
    succeeded(quick_stack.archstack("bench", *arguments, "--repeat=2"))


def test_a_study_runs_as_a_slurm_job(cluster, quick_stack, tmp_path):
    (tmp_path / "site.yml").write_text("slurm: {targets: {generic: {partition: other}}}")
    variables = with_program(tmp_path, f"echo $SLURM_JOB_PARTITION $SLURM_CPUS_ON_NODE >{tmp_path}/job")
    arguments = [*study(tmp_path), "--repeat=2", "--scheduler=slurm", f"--site={tmp_path}/site.yml", "--json"]
    result = succeeded(quick_stack.archstack("bench", *arguments, "--target=generic", "--cores=1", env=variables))
    assert [(len(each["seconds"]), each["target"]) for each in json.loads(result.stdout)["points"]] == [
        (2, "x86_64/generic")
    ] * 2
    assert (tmp_path / "job").read_text() == "other 4\n"

    other = quick_stack.archstack("bench", *arguments, "--target=generic", "--cores=8")
    assert other.returncode == 1
    assert "did not finish" in other.stderr
    assert "of other options" in other.stderr


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["omp-singel"], "Did you mean 'omp-single'"),
        (["omp-mpi", "--code=prot"], "Did you mean 'port'"),
        (["omp-mpi", "--code=raja"], "raja: not installed"),
        (["omp-mpi", "--cores=1"], "the points on 2, 16, 54 cores"),
        (["targets", "--module=LULESH-Enzyme/9-port"], "is not an installed module"),
        (["targets", "--target=neoverse_v1"], "cannot run aarch64"),
        (["targets", "--out=/usr"], "holds other files"),
    ],
)
def test_bad_usage(quick_stack, tmp_path, arguments, phrase):
    refused(quick_stack.archstack("bench", *arguments, cwd=tmp_path), phrase)
    assert list(tmp_path.iterdir()) == []


OWN = r"""programs:
  mine:
    mpi: true
    modules: OpenMPI
    primal: ./timed {size} "a b; {threads}"
    time: 'took (\S+) ms'
    unit: ms
series:
  - {name: ranks, scaling: weak, codes: mine, ranks: [1, 2], size: 5000}
"""


def test_a_users_own_program_is_timed_by_a_pattern_and_reported(quick_stack, tmp_path):
    # The second rank is the slower, and the program reads a file beside the study.
    write_tool(tmp_path, "timed", 'grep -q OWN input && echo "$2: took $(($1 * (1 + OMPI_COMM_WORLD_RANK)))D-1 ms"')
    (tmp_path / "input").write_text("OWN")
    succeeded(quick_stack.archstack("bench", *study(tmp_path, OWN), "--paper", "--repeat=2"))
    assert [point["seconds"] for point in stored(tmp_path)["points"]] == [[0.5, 0.5], [1.0, 1.0]]
    assert (tmp_path / "out/mine/ranks-forward-r1-t1-s5000-i0.txt").read_text() == "a b; 1: took 5000D-1 ms\n"
    report = succeeded(quick_stack.archstack("report", tmp_path / "out", "--out", tmp_path / "report", "--json"))
    assert [point["efficiency"] for point in json.loads(report.stdout)["studies"][0]["points"]] == [1.0, 0.5]
    assert "LULESH" not in (tmp_path / "report/report.html").read_text()

    write_tool(tmp_path, "timed", "echo nothing")
    refused(quick_stack.archstack("bench", *study(tmp_path, OWN), "--paper"), "other options, builds or hardware")
    failed = quick_stack.archstack("bench", tmp_path / "mine.yml", "--out", tmp_path / "again")
    assert failed.returncode == 1
    assert "Correct `time` in the study" in failed.stderr
