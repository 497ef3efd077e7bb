"""`doctor` tries each thing, and names the remedy."""

import json
import os

from tests.support import refused, require, write_tool

FORBIDDEN = """[ "$1" != --help ] || exec echo --cap-add --overlay-src
echo "bwrap: setting up uid map: Permission denied" >&2; exit 1"""


def findings(stack, **options):
    checks = json.loads(stack.archstack("doctor", "--json", **options).stdout)["checks"]
    return {each["subject"]: (each["level"], each["text"]) for each in reversed(checks)}


def test_ubuntus_apparmor_setting_is_named(stack, tmp_path):
    assert [findings(stack)[subject][0] for subject in ("sandbox", "overlay", "locks")] == ["ok"] * 3
    (kernel := tmp_path / "sys/kernel").mkdir(parents=True)
    (kernel / "apparmor_restrict_unprivileged_userns").write_text("1\n")
    write_tool(tmp_path / "bin", "bwrap", FORBIDDEN)
    ubuntu = {"wrapper": [require("bwrap"), "--dev-bind", "/", "/", "--ro-bind", kernel.parent, "/proc/sys"]}
    ubuntu["env"] = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    found, remedy = findings(stack, **ubuntu), "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
    assert [remedy in found[subject][1] for subject in ("sandbox", "overlay")] == [True, True]
    refused(stack.archstack("overlay", "--in", tmp_path / "workspace", "list", **ubuntu), remedy)


def test_a_program_that_is_there_and_does_not_run_is_a_problem(stack, tmp_path):
    write_tool(tmp_path / "bin", "timeout", "exit 127")
    write_tool(tmp_path / "lmod/libexec", "lmod", "echo \"module 'posix' not found\" >&2; exit 1")
    variables = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "ARCHSTACK_LMOD_SEARCH_PATH": tmp_path / "lmod"}
    found = findings(stack, env=variables)
    assert (found["commands"][0], found["lmod"][0]) == ("PROBLEM", "PROBLEM")
    assert "'posix' not found" in found["lmod"][1]
