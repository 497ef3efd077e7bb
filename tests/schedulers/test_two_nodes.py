"""The quick stack on two Slurm nodes with different CPUs: its programs, its checks and its studies."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from archstack.plumbing.files import remove_tree
from archstack.stack.selection import inspect_host
from tests.support import PORT, REPO, refused, run, succeeded, write_tool

GENERIC = "x86_64/generic"
# Eight ranks share this host's cores, which Slurm takes for two nodes' worth.
SHARING_CORES = {
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
UNBOUND = "--map-by ppr:4:node --bind-to none"
STUDY = """
series:
  - {name: strong, scaling: strong, codes: [port], variant: ser-mpi, ranks: [1, 8], size: [6, 3], cycles: 20}
"""


@pytest.mark.parametrize("launcher", [f"mpirun -n 8 {UNBOUND}", "srun --mpi=pmix"])
def test_ranks_on_unlike_nodes_select_again_and_verify_the_gradient(cluster, quick, tuned, tmp_path, launcher):
    """The job is submitted from a shell that has loaded the login node's build."""
    rank = f"""source {quick.root}/latest/init/bash
    echo "rank on $(hostname) runs $(command -v ser-mpi-gradient.exe)"
    exec ser-mpi-gradient.exe -s 3 -i 20 --verify"""
    (tmp_path / "rank.sh").write_text(rank)
    job = f"sbatch -N2 -n8 -o output --wrap '{launcher} bash rank.sh; echo ended with $?'"
    script = "unset OMPI_MCA_btl OMPI_MCA_oob_tcp_if_include; "
    script += f"{job} && until grep -qs 'ended with' output; do sleep 0.1; done; cat output"
    output = succeeded(quick.run(script, env=SHARING_CORES, cwd=tmp_path, timeout=120)).stdout
    for node, tree in (("new", tuned), ("old", GENERIC)):
        assert output.count(f"rank on {node} runs {quick.tree(tree).installation(PORT)}/bin/") == 4, output
    for phrase in ("MPI tasks           = 8", "Gradient dE/dE0 = 1.982252", "Verification PASSED", "ended with 0"):
        assert phrase in output


def test_the_guides_job_script(cluster, quick, tmp_path):
    (script,) = re.findall(r"(?ms)^```bash\n(.*?)^```", (REPO / "docs/guides/mpi.md").read_text())
    (tmp_path / "job").write_text(script.replace("~/.local/share/archstack", str(quick.root)))
    succeeded(run(["sbatch", "--wait", "--output=output", "job"], env=SHARING_CORES, cwd=tmp_path, timeout=120))
    output = (tmp_path / "output").read_text()
    assert output.count("MPI tasks           = 8") == output.count("Verification PASSED") == 2


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_the_distributions_open_mpi_spans_the_nodes_after_inject_mpi(cluster, quick, launcher):
    succeeded(quick.archstack("site inject-mpi", Path("/usr/lib/x86_64-linux-gnu/libmpi.so.40").resolve()))
    try:
        arguments = ["OpenMPI", "--scheduler=slurm", "--nodes=2", f"--launcher={launcher}"]
        assert (
            "Ranks = 8; Ranks on new, old" in succeeded(quick.archstack("test", *arguments, env=SHARING_CORES)).stdout
        )
    finally:
        remove_tree(quick.layout.host_injections / quick.layout.version)


def test_help_and_doctor_name_the_launchers(cluster, quick, tmp_path):
    assert "or with `srun --mpi=pmix`" in succeeded(quick.archstack("doctor")).stdout
    write_tool(tmp_path, "srun", "printf 'MPI plugin types are...\\n\\tnone\\n\\tpmi2\\n'")
    assert "use mpirun in jobs" in quick.archstack("doctor", env={"PATH": f"{tmp_path}:/usr/bin:/bin"}).stdout
    for module in ("OpenMPI", "LULESH-Enzyme"):
        assert "`srun --mpi=pmix`" in succeeded(quick.run(f"module help {module}", modules=())).stderr


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_checks_span_the_nodes_that_can_run_their_tree(cluster, quick, tuned, launcher):
    arguments = [
        "OpenMPI",
        PORT,
        f"--target=generic,{tuned}",
        "--scheduler=slurm",
        "--nodes=2",
        f"--launcher={launcher}",
    ]
    content = json.loads(succeeded(quick.archstack("test", *arguments, "--json", env=SHARING_CORES)).stdout)
    rows = {(row["tree"], row["check"]): (row["result"], row["detail"]) for row in content["checks"]}
    assert rows["x86_64/common", "hosts"] == ("passed", "Ranks = 8; Ranks on new, old")
    assert rows[GENERIC, "mpi-gradient"][0] == rows[tuned, "gradient"][0] == "passed"
    assert rows[tuned, "mpi-gradient"] == ("skipped", f"on old, the node's CPU cannot run {tuned}")
    assert {row["node"] for row in content["checks"]} == {"new,old"}


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_a_study_outgrows_one_node(cluster, quick, tmp_path, launcher):
    (tmp_path / "study.yml").write_text(STUDY)
    write_tool(tmp_path, "taskset", f'hostname >>{tmp_path}/hosts; exec {shutil.which("taskset")} "$@"')
    arguments = [tmp_path / "study.yml", f"--out={tmp_path}/out", "--repeat=1", "--paper", "--scheduler=slurm"]
    variables = {"PATH": f"{tmp_path}:{cluster.tools}:/usr/bin:/bin"}
    result = succeeded(
        quick.archstack("bench", *arguments, "--nodes=2", f"--launcher={launcher}", "--json", env=variables)
    )
    points = json.loads(result.stdout)["points"]
    assert {(point["target"], point["host"]["name"], point["launcher"]) for point in points} == {
        (GENERIC, "new,old", launcher)
    }
    assert {point["value"] for point in points} == {3.504293e4}
    # Eight ranks fit into one node of a large host.
    nodes = 2 if points[0]["host"]["cores"] < 8 else 1
    assert [point["nodes"] for point in points] == [1, 1, nodes, nodes]
    assert (tmp_path / "hosts").read_text().split().count("old") == 8 * (nodes - 1)


def test_nodes_and_srun_need_a_job(quick, tmp_path):
    refused(quick.archstack("test", "--nodes=2"), "--nodes 2 needs a Slurm job")
    refused(quick.archstack("bench", "omp-mpi", "--launcher=srun"), "--launcher srun needs a Slurm job")
    refused(quick.archstack("bench", "omp-mpi", "--nodes=3", env={"SLURM_JOB_NUM_NODES": 2}), "Give --nodes 2")


def plain_reframe(quick, folder, *arguments, partitions=None, **system):
    """Run ReFrame as a site does. Return its exit status, and each result by partition and check."""
    command = [Path(sys.executable).with_name("reframe"), "-c", REPO / "checks", "-r", *arguments]
    command += [f"--prefix={folder}", f"--report-file={folder}/report.json"]
    if partitions:
        systems = [{"name": "site", "hostnames": [".*"], "partitions": partitions, **system}]
        settings = {"systems": systems, "general": [{"resolve_module_conflicts": False}]}
        (folder / "site.py").write_text(f"site_configuration = {settings}")
        command += ["-C", folder / "site.py"]
    lmod = inspect_host(quick.layout).lmod
    result = run(
        command,
        env={**SHARING_CORES, "ARCHSTACK_ROOT": quick.root, "HOME": folder, "TMPDIR": folder, "LMOD_CMD": lmod},
        cwd=folder,
    )
    assert (folder / "report.json").exists(), result.stdout + result.stderr
    cases = json.loads((folder / "report.json").read_text())["runs"][0]["testcases"]
    return result, {(case["partition"], case["case"].rpartition(":")[2]): case for case in cases}


def test_plain_reframe_passes_with_its_own_configuration_and_fails_on_a_wrong_value(quick, tuned, tmp_path):
    result, cases = plain_reframe(quick, tmp_path, "-t", "LULESH-Enzyme|OpenMPI|Enzyme", "-x", "clcross")
    assert result.returncode == 0, result.stdout
    assert {"derivative", "allreduce", "mpi-gradient", "against-generic"} <= {check for _, check in cases}
    assert {case["result"] for case in cases.values()} == {"pass"}

    local = [{"name": "here", "scheduler": "local", "launcher": "mpirun", "environs": ["builtin"]}]
    assert plain_reframe(quick, tmp_path, "-n", "clompi.*:mpi-gradient", partitions=local)[0].returncode == 0

    program = quick.tree(tuned).installation(PORT) / "bin/ser-single-forward.exe"
    real = program.rename(program.with_suffix(".kept"))
    try:
        write_tool(program.parent, program.name, f'{real} "$@" | sed s/2.720531/2.720631/')
        result, cases = plain_reframe(quick, tmp_path, "-n", "clompi.*:energy")
    finally:
        real.replace(program)
    assert result.returncode == 1
    assert "Final Origin Energy is 27206.31, and should be 27205.31" in cases["default", "energy"]["fail_reason"]


def test_a_sites_reframe_uses_its_own_scheduler_launcher_and_modules(cluster, quick, tmp_path):
    common = {
        "scheduler": "squeue",
        "launcher": "srun",
        "environs": ["builtin"],
        "env_vars": [["SLURM_MPI_TYPE", "pmix"]],
    }
    partitions = [{"name": name, "access": [f"--constraint={name}"], **common} for name in ("new", "old")]
    result, cases = plain_reframe(
        quick, tmp_path, "-n", "clompi.*:against", partitions=partitions, modules_system="lmod"
    )
    assert result.returncode == 0, result.stdout
    assert [cases[name, "against-generic"]["result"] for name in ("new", "old")] == ["pass", "skip"]
    assert cases["new", "against-generic"]["modules"] == [PORT]

    remove_tree(tmp_path / "stage")
    arguments = ["-n", "prebuilt:hosts", "-S", "nodes=2"]
    result, cases = plain_reframe(
        quick, tmp_path, *arguments, partitions=[{"name": "all", **common}], modules_system="lmod"
    )
    assert result.returncode == 0, result.stdout
    assert cases["all", "hosts"]["observed"] == "Ranks = 8; Ranks on new, old"
