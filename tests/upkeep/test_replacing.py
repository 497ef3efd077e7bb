"""`build --accept-replacement`: one build, a proof and the dependants' checks, or else all stays as it was."""

import json
import os
import signal
from pathlib import Path

import pytest

from archstack.plumbing.files import write_atomically
from tests.binaries import User, mirror
from tests.linked import SHARED, app, lib
from tests.publishing import COMMON, Place, faults_of
from tests.support import InstalledStack, archstack, refused, require, start_archstack, succeeded, wait_for

ACCEPT = ("--accept-replacement", "Lib")
# App's own check fails for 7, and that of `archstack test` for 8.
CHECKED = "dependencies = [('Lib', '1.0')]\nsanity_check_commands = ['app | grep -vx 7']"
VALUE = '[[check]]\nname = "small"\nmodules = ["App/*"]\nrun = "echo value $(app)"\nbelow = { value = 7.5 }\n'
WITH_ARCHIVE = f"{SHARED} && gcc -c Lib.c && ar rc %(installdir)s/lib/libl.a Lib.o"


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Return a function that writes files into the test's repository."""
    require("gcc")
    monkeypatch.setenv("ARCHSTACK_REPO", str(tmp_path / "repo"))

    def save(files):
        for name, text in files.items():
            write_atomically(tmp_path / "repo" / name, text)

    save({"archstack.toml": "format = 1\n", **lib(1), **app("App", more=CHECKED)})
    return save


def printed(stack, module="App", program="app"):
    result = succeeded(stack.run(program, modules=[module]))
    return result.stdout + result.stderr


def states(stack):
    cells = json.loads(succeeded(stack.archstack("status", "--json")).stdout)["cells"]
    return {cell["module"]: cell["state"] for cell in cells}


def results(jobs):
    return {software: job["result"] for (software, _), job in jobs.items()}


def test_one_build_reaches_the_published_stack_and_a_mirror(stack, save, signer, tmp_path):
    def packed(name):
        arguments = ["--target=generic", "--key", signer.key, "--out", tmp_path / name]
        return succeeded(stack.archstack("pack", *arguments)).stdout.split()

    def hand_out(tarballs):
        succeeded(place.publish(*tarballs, "--prefix", stack.root))
        succeeded(mirror(tmp_path / "mirror", signer, *tarballs))
        succeeded(user.pull("App"))

    place = Place(str(tmp_path / "published"), stack.root, tmp_path / "published", signer)
    (home := tmp_path / "home").mkdir()
    user = User(home, str(tmp_path / "mirror"), signer)
    stack.build("App")
    hand_out(packed("first"))
    for value in (2, 3):
        save(lib(value))
        assert results(stack.build_report(*ACCEPT)) == {"Lib": "built", "App": "checked"}
        assert printed(stack) == str(value)
    assert "0 built" in stack.build("App").stderr
    assert "1 built" in stack.build("Lib", "--rebuild").stderr
    assert (states(stack), faults_of(stack.root)) == ({"Lib/1.0": "tested", "App/1.0": "tested"}, [])
    hand_out(packed("second"))
    built = stack.tree(COMMON).installation("Lib/1.0") / "lib/libl.so"
    for root in (place.seen, user.root):
        assert (root / built.relative_to(stack.root)).read_bytes() == built.read_bytes()
        assert faults_of(root) == []


def test_a_lost_symbol_a_failed_check_and_a_wrong_value_each_leave_the_earlier_build(stack, save):
    save({"checks/app.toml": VALUE})
    stack.build("App")
    for files, phrase in [
        (lib(2, source="int g(void) { return %d; }"), "lib/libl.so no longer has f, which bin/app of App/1.0 uses"),
        (lib(7), "App/1.0 in x86_64/common failed"),
        (lib(8), "failed small: value 8"),
    ]:
        save(files)
        result = stack.archstack("build", *ACCEPT)
        assert (result.returncode, phrase in result.stderr) == (1, True), result.stderr
        assert printed(stack) == "1"
    save(lib(1))
    assert (states(stack), faults_of(stack.root)) == ({"Lib/1.0": "tested", "App/1.0": "tested"}, [])
    assert "no other build to accept" in stack.build(*ACCEPT).stderr
    refused(stack.archstack("build", "--accept-replacement", "Lbi"), "Did you mean")


def test_what_has_linked_it_statically_is_named_and_rebuilt(stack, save):
    static = app("Static", linking="$EBROOTLIB/lib/libl.a", more="builddependencies = [('Lib', '1.0')]", program="own")
    save({**lib(1, command=WITH_ARCHIVE), **static})
    stack.build("App", "Static")
    save(lib(2, command=WITH_ARCHIVE))
    refused(stack.archstack("build", *ACCEPT), "Static/1.0 in x86_64/common holds a copy", "--yes")
    assert results(stack.build_report(*ACCEPT, "--yes")) == {"Lib": "built", "App": "checked", "Static": "built"}
    assert (printed(stack), printed(stack, "Static", "own")) == ("2", "2")


def test_a_command_that_is_killed_has_accepted_nothing_and_can_be_run_again(stack, save, tmp_path, signals):
    waiting = f"if test -e {tmp_path}/hold; then touch {tmp_path}/held; sleep 600; fi; app | grep -vx 7"
    save(app("App", more=f"dependencies = [('Lib', '1.0')]\nsanity_check_commands = [{waiting!r}]"))
    stack.build("App")
    save(lib(7))
    (tmp_path / "hold").touch()
    process = start_archstack("build", "--root", stack.root, *ACCEPT, output=tmp_path / "output")
    wait_for((tmp_path / "held").exists)
    os.kill(process.pid, signal.SIGKILL)
    process.wait()
    (tmp_path / "hold").unlink()
    assert states(stack)["App/1.0"] == "stale"
    assert "The replacement is refused" in stack.archstack("build", *ACCEPT).stderr
    assert printed(stack) == "1"


@pytest.mark.thorough
def test_in_an_overlay_the_published_build_is_the_earlier_one(save, signer, tmp_path):
    place = Place(str(tmp_path / "published"), tmp_path / "published", tmp_path / "published", signer)

    def publish(workspace, *arguments):
        overlay = ["overlay", "--root", place.to, "--in", tmp_path / workspace]
        succeeded(archstack(*overlay, "build", *arguments))
        packing = ["pack", "--target=generic", "--key", signer.key, "--out", tmp_path / f"{workspace}-out"]
        succeeded(place.publish(*map(Path, succeeded(archstack(*overlay, *packing)).stdout.split())))

    static = app("Static", linking="$EBROOTLIB/lib/libl.a", program="own")
    save({**lib(1, command=WITH_ARCHIVE), **static})
    publish("first", "App", "Static")
    save(lib(7, command=WITH_ARCHIVE))
    failed = archstack("overlay", "--root", place.to, "--in", tmp_path / "second", "build", *ACCEPT, "--yes")
    assert "The replacement is refused" in failed.stderr
    save(lib(2, command=WITH_ARCHIVE))
    publish("second", *ACCEPT, "--yes")
    published = InstalledStack(place.seen)
    assert (printed(published), printed(published, "Static", "own"), place.faults()) == ("2", "2", [])
