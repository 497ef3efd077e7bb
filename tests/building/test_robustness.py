"""Failed, interrupted and concurrent builds, with real EasyBuild."""

import contextlib
import hashlib
import json
import os
import re
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from archstack.plumbing.files import size_of
from tests.support import require, run, start_archstack, succeeded, wait_for, write_recipe


def gated_recipe(folder):
    """Its installation stops half way, until the file `go` appears."""
    commands = [f"touch %(installdir)s/first; exec 9>>{folder}/runs; flock 9; echo run >&9"]
    commands += [f"until [ -e {folder}/go ]; do sleep 0.05; done; touch %(installdir)s/second"]
    return write_recipe(folder, "App", f"postinstallcmds = [{'; '.join(commands)!r}]")


def test_a_failure_shows_the_step_the_last_lines_and_the_log(stack, tmp_path):
    command = "seq 500; echo 'app.c:7: error: no such thing'; exit 3"
    result = stack.archstack("build", write_recipe(tmp_path, "App", f"postinstallcmds = [{command!r}]"))
    assert result.returncode == 1
    assert "step: postproc" in result.stderr
    assert "exit code 3" in result.stderr
    assert "| 500\n  | app.c:7: error: no such thing\n" in result.stderr
    assert "| 100\n" not in result.stderr
    assert "no such thing" in Path(re.search(r"log: (.*)", result.stderr)[1]).read_text()
    assert stack.layout.installed_trees() == []


def test_a_failed_sanity_check_shows_its_output(stack, tmp_path):
    body = "sanity_check_paths = {'files': [], 'dirs': ['/usr']}\nsanity_check_commands = ['seq 41 42; false']"
    result = stack.archstack("build", write_recipe(tmp_path, "App", body), "--json")
    failure = json.loads(result.stdout)["jobs"][0]["failure"]
    assert (result.returncode, failure["step"]) == (1, "sanitycheck")
    assert "42" in failure["lines"]


def test_a_good_build_that_prints_error_succeeds(stack, tmp_path):
    stack.build(write_recipe(tmp_path, "App", "postinstallcmds = ['echo ERROR: FAILED']"))
    assert stack.tree("x86_64/common").installed_modules() == ["App/1.0"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("command", ["build", "eb"])
def test_an_interrupted_build_leaves_nothing_loadable_and_the_next_run_carries_on(
    stack, tmp_path, signals, command, number
):
    recipe, tree = gated_recipe(tmp_path), stack.tree("x86_64/common")
    process = start_archstack(command, "--root", stack.root, recipe, output=tmp_path / "output")
    wait_for((tmp_path / "runs").exists)
    os.killpg(process.pid, number)
    assert process.wait(60) != 0
    # The installer holds this lock for as long as it lives.
    succeeded(run([require("flock"), "--timeout=60", tmp_path / "runs", "true"]))
    assert "Traceback" not in (tmp_path / "output").read_text()

    (tmp_path / "go").touch()
    succeeded(stack.archstack(command, recipe))
    assert tree.installed_modules() == ["App/1.0"]
    assert (tree.installation("App/1.0") / "second").exists()


@pytest.mark.parametrize("second_command", ["build", "eb"])
def test_two_builds_in_one_root_install_once(stack, tmp_path, signals, second_command):
    recipe = gated_recipe(tmp_path)
    first = start_archstack("build", "--root", stack.root, recipe, output=tmp_path / "first")
    wait_for((tmp_path / "runs").exists)
    second = start_archstack(second_command, "--root", stack.root, recipe, output=tmp_path / "second")
    wait_for(lambda: "waiting for another build" in (tmp_path / "second").read_text())
    (tmp_path / "go").touch()
    assert (first.wait(60), second.wait(60)) == (0, 0)
    assert len((tmp_path / "runs").read_text().split()) == 1
    assert (stack.tree("x86_64/common").installation("App/1.0") / "second").exists()


def test_a_build_that_is_killed_while_it_waits_for_another_does_not_start_later(stack, tmp_path, signals):
    def jobs_with_a_process():
        folders = set()
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with contextlib.suppress(OSError):
                folders.add(link.readlink())
        return sum(folder.parent == stack.layout.jobs for folder in folders)

    recipe = gated_recipe(tmp_path)
    first = start_archstack("build", "--root", stack.root, recipe, output=tmp_path / "first")
    wait_for((tmp_path / "runs").exists)
    second = start_archstack("build", "--root", stack.root, recipe, "--rebuild", output=tmp_path / "second")
    wait_for(lambda: "waiting for another build" in (tmp_path / "second").read_text())
    assert jobs_with_a_process() == 2
    second.kill()
    second.wait()
    wait_for(lambda: jobs_with_a_process() == 1)
    (tmp_path / "go").touch()
    assert first.wait(60) == 0
    assert len((tmp_path / "runs").read_text().split()) == 1


def test_a_download_that_is_cut_off_does_not_spoil_the_next_build(stack, tmp_path):
    content, stalled, release = os.urandom(3_000_000), threading.Event(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if stalled.is_set():
                self.wfile.write(content)
            else:
                self.wfile.write(content[:2_500_000])
                stalled.set()
                release.wait(60)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            name = f"{hashlib.sha256(content).hexdigest()}.bin"
            body = f"sources = [{name!r}]\nchecksums = [{name[:64]!r}]\n"
            body += f"source_urls = ['http://127.0.0.1:{server.server_port}']\n"
            body += f"sanity_check_paths = {{'files': [{name!r}], 'dirs': []}}"
            recipe, cache = write_recipe(tmp_path, "App", body, "Binary"), tmp_path / "sources"
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("EASYBUILD_SOURCEPATH", str(cache))
                process = start_archstack("eb", "--root", stack.root, recipe, output=tmp_path / "output")
                wait_for(lambda: size_of(cache / "a/App"))
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                stack.build(recipe)
        finally:
            release.set()
            server.shutdown()
    assert (stack.tree("x86_64/common").installation("App/1.0") / name).read_bytes() == content


def test_the_users_own_easybuild_settings_and_flags_do_not_reach_a_build(stack, tmp_path):
    (tmp_path / "easybuild").mkdir()
    (tmp_path / "easybuild/config.cfg").write_text("[override]\nhidden = True\n[basic]\nstop = fetch\n")
    variables = {"XDG_CONFIG_HOME": tmp_path, "EASYBUILD_MODULE_SYNTAX": "Tcl", "CPATH": "/leak", "EBROOTAPP": "/leak"}
    stack.build(write_recipe(tmp_path, "App", "postinstallcmds = ['! env | grep /leak']"), env=variables)
    assert stack.tree("x86_64/common").installed_modules() == ["App/1.0"]


@pytest.mark.thorough
def test_status_remembers_a_failure_until_the_recipe_changes_or_is_built(stack, tmp_path):
    def cell(*names):
        cells = json.loads(succeeded(stack.archstack("status", *names, "--json")).stdout)["cells"]
        return next((each["state"], each["note"]) for each in cells if each["module"] == "App/1.0")

    recipe = write_recipe(tmp_path, "App", f"postinstallcmds = ['test -e {tmp_path}/mended']")
    assert stack.archstack("build", recipe).returncode == 1
    state, note = cell(recipe)
    assert state == "failed"
    assert note.startswith("its last build failed in the step postproc.")
    assert cell() == (state, note)
    original = recipe.read_text()
    recipe.write_text(original.replace("test -e", "test -f"))
    assert cell(recipe) == ("missing", "")
    recipe.write_text(original)
    (tmp_path / "mended").touch()
    succeeded(stack.archstack("eb", recipe))
    assert cell(recipe) == ("tested", "")
