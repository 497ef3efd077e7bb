"""`archstack test`, with real ReFrame and Lmod: on the quick stack, and on small modules that print given values."""

import contextlib
import json
import signal
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from reframe.core.exceptions import SanityError

from archstack.eb.init_folder import write_init
from archstack.model import resources
from archstack.model.repository import own_easyconfigs
from archstack.plumbing.files import remove_tree
from archstack.stack.records import CheckResults, Record
from archstack.testing.catalogue import Check, checks_of, value_checks
from archstack.testing.judging import observations
from tests import hosts
from tests.slurm import Cluster
from tests.support import (
    PORT,
    is_alive,
    refused,
    require,
    start_archstack,
    succeeded,
    wait_for,
    write_recipe,
    write_tool,
)

COMMON, GENERIC, HASWELL = "x86_64/common", "x86_64/generic", "x86_64/intel/haswell"
CC80 = f"{GENERIC}/accel/nvidia/cc80"
JULIA = "Julia/1.0"


def report(stack, *arguments, status=0, **options):
    result = stack.archstack("test", "--json", *arguments, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def by_name(content, key="result"):
    return {(row["tree"], row["module"].partition("/")[0], row["check"]): row[key] for row in content["checks"]}


def standing(stack, subdir, module):
    return Record.load(stack.tree(subdir), module).standing(stack.tree(subdir))


def add_program(stack, subdir, module, program, script, evidence="compiled"):
    tree = stack.tree(subdir)
    write_tool(tree.installation(module) / "bin", program, script)
    hosts.add_module(stack, subdir, module, f'prepend_path("PATH", "{tree.installation(module)}/bin")')
    Record(module, subdir, {}, evidence).save(tree)
    write_init(stack.layout)


@contextlib.contextmanager
def set_aside(path):
    kept = path.rename(path.with_name(f"{path.name}.kept"))
    try:
        yield kept
    finally:
        kept.replace(path)


def cell(stack, subdir):
    cells = json.loads(succeeded(stack.archstack("status", "LULESH-Enzyme", "--target", subdir, "--json")).stdout)
    return next(each for each in cells["cells"] if each["module"] == PORT)


def collected(stack, folder):
    lines = succeeded(stack.archstack("evidence collect", "--in", folder)).stdout.splitlines()
    return {words[3]: words[0] for words in map(str.split, lines) if words[1] == PORT}


def test_the_quick_stack_passes_is_raised_to_tested_and_nothing_is_left_behind(quick, tuned, tmp_path):
    home, current, scratch = (tmp_path / name for name in ("home", "current", "scratch"))
    for folder in (home, current, scratch):
        folder.mkdir()
    variables = {"HOME": home, "TMPDIR": scratch, "RFM_PREFIX": home, "RFM_CONFIG_FILES": "/absent.py"}
    variables |= {"RFM_ENABLE_RESULTS_STORAGE": "1", "ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE": GENERIC}
    record = Record.load(quick.tree(tuned), PORT)
    with set_aside(quick.tree(tuned).record_file(PORT)):
        replace(record, evidence="compiled", evidence_note="the build host cannot run it").save(quick.tree(tuned))
        arguments = ["quick", "--target", tuned, "--junit", tmp_path / "junit.xml"]
        content = report(quick, *arguments, env=variables, cwd=current)
        raised, levels = cell(quick, tuned), collected(quick, tmp_path / "evidence")

    assert (raised["state"], raised["note"], raised["key"]) == ("tested", "by `archstack test`", record.key)
    assert levels[tuned] == "tested"
    assert [path for folder in (home, current, scratch) for path in folder.iterdir()] == []
    assert set(by_name(content).values()) == {"passed"}
    kinds = by_name(content, "kind")
    assert kinds[COMMON, "clompi", "load"] == "load"
    assert kinds[COMMON, "Enzyme", "derivative"] == kinds[tuned, "LULESH-Enzyme", "against-generic"] == "value"
    assert "Final Origin Energy = 27205.31" in by_name(content, "detail")[tuned, "LULESH-Enzyme", "mpi-energy"]
    assert "clompi/15.0.7" not in [each["module"] for each in content["installations"]]
    suites = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert {suite.get("name") for suite in suites} == {COMMON, tuned}
    assert (suites.get("tests"), suites.get("failures")) == (str(len(kinds)), "0")


def test_wrong_values_fail_and_stop_the_installation_from_counting_as_tested(quick, tuned, tmp_path):
    programs = quick.tree(tuned).installation(PORT) / "bin"
    with set_aside(programs / "ser-single-gradient.exe") as real:
        # It still exits with 0, and says that its verification passed.
        wrong = r"s/= 1.982252830/= 1.982262830/; s/\(Adjoint checksum *= *\)/\11/"
        write_tool(programs, "ser-single-gradient.exe", f"{real} \"$@\" | sed '{wrong}'; printf '\\033[0m\\n' >&2")
        content = report(quick, PORT, "--target", tuned, "--junit", tmp_path / "junit.xml", status=1)
    failures = {row["check"]: row["detail"] for row in content["checks"] if row["result"] == "failed"}
    assert failures.keys() == {"gradient", "against-generic"}
    assert failures["gradient"] == "Gradient dE/dE0 is 0.198226283, and should be 0.198225283"
    assert "Adjoint checksum" in failures["against-generic"]
    failure = ElementTree.parse(tmp_path / "junit.xml").find(".//testcase[@name='gradient']/failure")
    assert "Verification PASSED" in failure.text
    shown = cell(quick, tuned)
    assert (shown["state"], shown["note"]) == ("failed", "`archstack test` failed: gradient, against-generic")
    levels = collected(quick, tmp_path / "evidence")
    assert (levels[tuned], levels[GENERIC]) == ("compiled", "tested")


@pytest.fixture
def pair_energy(quick):
    tree = quick.tree(f"{GENERIC}/accel/amd/gfx90a")
    added = [folder for folder in (tree.path, *tree.path.parents) if not folder.exists()]
    quick.build("quick-gpu", "--target", tree.subdir)
    yield tree.subdir
    for folder in added:
        remove_tree(folder)


def test_without_its_gpu_a_program_passes_on_the_host_and_stays_compiled(quick, pair_energy, tmp_path):
    content = report(quick, "PairEnergy", "--target", pair_energy, env=hosts.nvidia_gpus(tmp_path, "8.0"))
    assert [(row["check"], row["result"]) for row in content["checks"]] == [
        ("host-gradient", "passed"),
        ("gpu-against-host", "skipped"),
    ]
    assert content["checks"][1]["detail"] == "the node has no GPU that runs gfx90a"
    assert [each["state"] for each in content["installations"]] == ["compiled"]


@pytest.fixture
def cluster(tmp_path_factory):
    with Cluster.running(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


def test_slurm_places_each_tree_by_the_site_file_and_a_refused_job_is_no_verdict(quick, tuned, cluster, tmp_path):
    targets = {"generic": {"partition": "other", "constraint": "old"}, tuned: {"partition": "absent"}}
    (tmp_path / "site.yml").write_text(json.dumps({"slurm": {"defaults": {"cpus": 2}, "targets": targets}}))
    arguments = [PORT, "clompi", f"--target=generic,{tuned}", "--scheduler=slurm", f"--site={tmp_path}/site.yml"]
    content = report(quick, *arguments, status=1)
    assert {(row["tree"], row["result"]) for row in content["checks"]} == {
        (COMMON, "passed"),
        (GENERIC, "passed"),
        (tuned, "error"),
    }
    assert "invalid partition" in by_name(content, "detail")[tuned, "LULESH-Enzyme", "energy"].lower()
    assert [row[2:] for row in cluster.jobs("test")] == [["main", "(null)"], ["other", "old"]]
    assert [each["tree"] for each in content["installations"]] == [GENERIC]
    assert not list(quick.layout.jobs.glob("archstack-test-*"))


def test_a_cancelled_job_does_not_count_against_the_module(stack, cluster, tmp_path):
    add_program(stack, GENERIC, JULIA, "julia", f"touch {tmp_path}/reached; exec sleep 600", "tested")
    process = start_archstack("test", "--root", stack.root, "--scheduler=slurm", output=tmp_path / "output")
    wait_for((tmp_path / "reached").exists)
    cluster.command("scancel", cluster.jobs("test")[0][0])
    assert process.wait(120) == 1
    assert "CANCELLED" in (tmp_path / "output").read_text()
    assert standing(stack, GENERIC, JULIA).state == "tested"


@pytest.mark.thorough
def test_a_pass_clears_a_failure_and_a_rebuild_forgets_both(stack, tmp_path):
    write_tool(tmp_path, "julia", 'echo "det = $ANSWER"')
    body = f"postinstallcmds = ['install -D {tmp_path}/julia %(installdir)s/bin/julia']\n"
    recipe = write_recipe(tmp_path, "Julia", body + "checks_need = {'/absent': 'adapter'}")
    stack.build(recipe)
    for answer, status, state in [(4, 1, "failed"), (3, 0, "tested")]:
        content = report(stack, "julia", env={"ANSWER": answer}, status=status)
        assert content["installations"] == [{"tree": COMMON, "module": JULIA, "state": state, "not_kept": None}]
    stack.build(recipe, "--rebuild")
    assert standing(stack, COMMON, JULIA).state == "compiled"


@pytest.mark.parametrize(
    ("built", "findings", "state", "level", "note"),
    [
        (("rehearsed", "a stand-in"), CheckResults(True), "rehearsed", "rehearsed", "a stand-in"),
        (("rehearsed", ""), CheckResults(True, ["a"]), "failed", "rehearsed", "`archstack test` failed: a"),
        (("tested", "under QEMU"), CheckResults(True), "tested", "tested", "by `archstack test`"),
        (("tested", ""), CheckResults(True, ["a"]), "failed", "compiled", "`archstack test` failed: a"),
        (("compiled", "no GPU"), CheckResults(), "compiled", "compiled", "no GPU"),
    ],
)
def test_findings_move_the_level(stack, built, findings, state, level, note):
    tree, record = stack.tree(COMMON), Record(JULIA, COMMON, {}, *built)
    findings.save(tree, record)
    found = record.standing(tree)
    assert (found.state, found.record.evidence, found.record.evidence_note) == (state, level, note)
    assert replace(record, inputs={"recipe": "another"}).standing(tree).state == built[0]


def test_what_the_node_lacks_is_skipped_and_leaves_an_earlier_failure_standing(stack, tmp_path):
    add_program(stack, CC80, "QUDA/1.0", "invert_test", "exit 1")
    add_program(stack, "aarch64/generic", JULIA, "julia", "exit 1")
    add_program(stack, GENERIC, "CUDA/1.0-prebuilt", "nothing", "exit 1")
    CheckResults(failed=["residuals"]).save(stack.tree(CC80), Record.load(stack.tree(CC80), "QUDA/1.0"))
    content = report(stack, "--target=all", env=hosts.nvidia_gpus(tmp_path, "7.0"))
    assert content["summary"] == {"passed": 0, "loads": 0, "failed": 0, "skipped": 3, "error": 0}
    details = by_name(content, "detail")
    assert details[CC80, "QUDA", "residuals"] == "the node has no GPU that runs cc80"
    assert details["aarch64/generic", "Julia", "determinant"] == "the node's CPU cannot run aarch64/generic"
    assert standing(stack, CC80, "QUDA/1.0").state == "failed"

    listed = succeeded(stack.archstack("test", "--list", env=hosts.nvidia_gpus(tmp_path, "7.0")))
    assert listed.stdout == f"CUDA/1.0-prebuilt in {GENERIC}: only that it loads\n"
    assert f"left out aarch64/generic, {CC80}" in listed.stderr


def test_a_module_must_load_and_from_its_own_tree(stack, tmp_path):
    awkward = "Odd/1.0-it's+$(exit)"
    for module in ("Fine/1.0", "Broken/1.0", "Shadowed/1.0", "Gone/1.0", awkward):
        add_program(stack, GENERIC, module, "program", "true")
    hosts.add_module(stack, GENERIC, "Broken/1.0", 'depends_on("Absent/1.0")')
    remove_tree(stack.tree(GENERIC).installation("Gone/1.0"))
    site = stack.layout.host_injections / stack.layout.version / "software/linux" / GENERIC / "modules/all/Shadowed"
    site.mkdir(parents=True)
    (site / "1.0.lua").touch()
    write_init(stack.layout)
    result = stack.archstack("test", "--work", tmp_path / "kept")
    assert result.returncode == 1
    assert "loads    Fine/1.0 load: it loads from this tree; nothing else was checked" in result.stdout
    for phrase in ("Broken/1.0 does not load", f"was loaded from {site}/1.0.lua", "is gone"):
        assert phrase in result.stdout
    assert "0 passed on values, 2 only loaded, 3 failed" in result.stderr
    assert standing(stack, GENERIC, "Fine/1.0").state == standing(stack, GENERIC, "Broken/1.0").state == "compiled"
    assert list(tmp_path.glob("kept/*/*/reframe/report.json"))


def test_the_modules_of_the_users_shell_do_not_choose_the_tree(stack):
    add_program(stack, HASWELL, JULIA, "julia", "echo det = 4")
    add_program(stack, GENERIC, JULIA, "julia", "echo det = 3")
    wrapper = ["bash", "-c", f'source {stack.root}/latest/init/bash && module load Julia && exec "$@"', "bash"]
    assert report(stack, "--target=generic", wrapper=wrapper)["summary"]["passed"] == 1


def test_a_read_only_stack_is_checked_and_says_that_nothing_was_kept(stack):
    add_program(stack, GENERIC, JULIA, "julia", "echo det = 3")
    wrapper = [require("bwrap"), "--dev-bind", "/", "/", "--ro-bind", stack.root, stack.root]
    result = succeeded(stack.archstack("test", wrapper=wrapper))
    assert "not kept for 1 of 1 installations: the stack cannot be written to" in result.stderr
    assert standing(stack, GENERIC, JULIA).state == "compiled"


def test_a_pass_counts_only_on_real_hardware_and_for_the_build_that_ran(stack, tmp_path):
    add_program(stack, GENERIC, JULIA, "julia", "echo det = 3")
    (entry,) = report(stack, env=hosts.zen2(tmp_path))["installations"]
    assert (entry["state"], entry["not_kept"].split()[0]) == ("compiled", "ARCHSTACK_PROC_CPUINFO")
    add_program(stack, GENERIC, JULIA, "julia", 'touch "$prefix/easybuild/archstack.json"; echo det = 3')
    (entry,) = report(stack)["installations"]
    assert (entry["state"], "rebuilt" in entry["not_kept"]) == ("compiled", True)


def test_a_check_that_hangs_fails_at_its_limit(stack):
    add_program(stack, GENERIC, JULIA, "julia", "echo det = 3; exec sleep 600")
    (row,) = report(stack, "--timeout=1", status=1)["checks"]
    assert (row["result"], "timed out" in row["detail"]) == ("failed", True)


def test_an_interrupt_ends_the_running_check_and_keeps_nothing(stack, tmp_path):
    note = tmp_path / "pid"
    add_program(stack, GENERIC, JULIA, "julia", f"echo $$ >{note}.new; mv {note}.new {note}; exec sleep 600")
    process = start_archstack("test", "--root", stack.root, output=tmp_path / "output")
    wait_for(note.exists)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    wait_for(lambda: not is_alive(int(note.read_text())), 10)
    assert standing(stack, GENERIC, JULIA).state == "compiled"


def test_a_name_that_the_terminal_cannot_show_is_escaped(stack):
    add_program(stack, GENERIC, "Zoë/1.0", "program", "true")
    assert "Zo\\xeb/1.0 in" in succeeded(stack.archstack("test", "--list", env={"PYTHONIOENCODING": "ascii"})).stdout


def test_bad_usage_names_the_remedy(stack, tmp_path):
    refused(stack.archstack("test"), "Nothing is installed")
    add_program(stack, GENERIC, JULIA, "julia", "exit 1")
    refused(stack.archstack("test", "Jullia"), "Did you mean 'Julia'")
    refused(stack.archstack("test", "--target=zen2"), f"choose from {GENERIC}")
    refused(stack.archstack("test", "--site=site.yml"), "--scheduler slurm")
    refused(stack.archstack("test", "--junit", tmp_path / "absent/junit.xml"), "Give --junit another file")
    refused(stack.archstack("test", "--work", "/dev/null/work"), "--work")
    refused(stack.archstack("test", "--work", tmp_path / "a folder"), "holds ' '")


@pytest.mark.parametrize(
    ("wanted", "output", "phrase"),
    [
        ({"near": {"E": 2.0}}, "E = 2.00001", "should be 2"),
        ({"near": {"E": 2.0}}, "E = 2\nE = -nan", "not finite"),
        ({"near": {"E": 2.0}}, "E = 3\nE = 2", "E is 3"),
        ({"near": {"E": 0.0}}, "E = 1e-9", "should be 0"),
        ({"near": {"E": 2.0}, "count": 2}, "E = 2", "should have 2"),
        ({"near": {"E": 2.0}}, "E = 2\nVerification FAILED", "it printed"),
        ({"near": {"Difference": "Gradient"}}, "Gradient = 1\nDifference = 1.1", "should be 1"),
        ({"below": {"Off by": 1}}, "Off by -1.5%.", "above the limit"),
        ({"below": {"Off by": 1}}, "", "0 values"),
        ({"lines": ["sum 3"]}, "sum 30", "0 lines match"),
        ({"agree": ["output", "absent"]}, "Final Origin Energy = 1.0e+00", "absent"),
    ],
)
def test_the_judge_refuses(tmp_path, wanted, output, phrase):
    (tmp_path / "output").write_text(f"{output}\n")
    with pytest.raises(SanityError, match=phrase):
        observations(Check("name", "true", **wanted), tmp_path, "output")


def test_every_check_judges_values_and_every_recipe_but_the_tools_has_one():
    def modules_of(paths):
        return [path.stem.replace(f"{path.parent.name}-", f"{path.parent.name}/", 1) for path in paths]

    modules = modules_of(own_easyconfigs())
    easybuilds = modules_of(resources.easybuilds_recipe_folders()[0].glob("?/*/*-2025a*.eb"))
    used = [check for module in (*modules, *easybuilds) for check in checks_of(module)]
    assert [check for check in value_checks() if not check.judges_values or check not in used] == []
    assert all(len({check.name for check in checks_of(module)}) == len(checks_of(module)) for module in modules)
    only_loaded = {module.partition("/")[0] for module in modules if not checks_of(module)[0].judges_values}
    tools = {"aarch64-sysroot", "buildenv", "buildtools", "CMake", "CUDA", "LLVM-devel", "LLVM-headers", "Lmod"}
    assert only_loaded <= tools | {"clcross", "clfork", "clmpit", "clompi"}
