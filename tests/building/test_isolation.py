"""Whatever reads an installation sees it whole, while other commands rebuild or move it."""

import os
import signal
import subprocess
import sys

import pytest

from archstack.stack.layout import Tree
from tests.base import TUNED
from tests.publishing import COMMON, GENERIC, faults_of, manifest_of
from tests.support import start_archstack, succeeded, wait_for, write_recipe


def gate(folder, name):
    """A command that notes that it has begun, and waits for as long as the file `hold-NAME` exists."""
    return f"touch {folder}/in-{name}; while [ -e {folder}/hold-{name} ]; do sleep 0.05; done"


def tool(folder, name, text, before=":", more="", **details):
    command = f"{before}; cd %(installdir)s && mkdir bin && echo 'echo {text}' >bin/tool && chmod +x bin/tool"
    return write_recipe(folder, name, f"{more}postinstallcmds = [{command!r}]", **details)


@pytest.fixture
def start(stack, tmp_path, signals):
    """Starts a command whose output goes to a file of that name. All gates open when the test ends."""
    started = []

    def starting(name, command, *arguments):
        started.append(start_archstack(command, "--root", stack.root, *arguments, output=tmp_path / name))
        return started[-1]

    yield starting
    for path in tmp_path.glob("hold-*"):
        path.unlink()
    for process in started:
        process.wait(60)


def hold(folder, name):
    (folder / f"in-{name}").unlink(missing_ok=True)
    (folder / f"hold-{name}").touch()


def test_during_a_rebuild_users_have_the_old_build_and_then_the_new(stack, start, tmp_path, signer):
    stack.build(tool(tmp_path, "Lib", "old"))
    hold(tmp_path, "lib")
    rebuild = start("rebuild", "build", tool(tmp_path, "Lib", "new", gate(tmp_path, "lib")))
    wait_for((tmp_path / "in-lib").exists)
    succeeded(stack.archstack("pack", "Lib", "--key", signer.key, "--out", tmp_path / "out"))
    job = f"tool; rm {tmp_path}/hold-lib; until [ $(tool || exit) != old ]; do :; done; tool"
    result = stack.run(job, modules=["Lib"])
    assert (result.stdout, result.stderr, rebuild.wait(60)) == ("old\nnew\n", "", 0)
    assert faults_of(stack.root) == []


def test_during_a_rebuild_in_place_users_get_a_message_and_readers_wait(stack, start, tmp_path, signer):
    lib = tool(tmp_path, "Lib", "new", gate(tmp_path, "lib"))
    stack.build(lib, tool(tmp_path, "Lib", "old", version="0.9"))
    hold(tmp_path, "lib")
    rebuild = start("rebuild", "eb", lib, "--rebuild")
    wait_for((tmp_path / "in-lib").exists)
    for name in ("Lib", "Lib/1.0"):
        result = stack.run("tool", modules=[name])
        assert (result.stdout, "Lib/1.0 is being rebuilt" in result.stderr) == ("", True)
    readers = {
        "pack": start("pack", "pack", "Lib", "--key", signer.key, "--out", tmp_path / "out"),
        "audit": start("audit", "audit", "--stack"),
        "test": start("test", "test", "Lib/1.0"),
    }
    for name, reader in readers.items():
        wait_for(
            lambda name=name, reader=reader: "waiting" in (tmp_path / name).read_text() or reader.poll() is not None
        )
        assert reader.poll() is None, (tmp_path / name).read_text()
    (tmp_path / "hold-lib").unlink()
    assert [process.wait(60) for process in (rebuild, *readers.values())] == [0] * 4
    (tarball,) = (tmp_path / "out").glob("*.zst")
    assert sum(member.path.endswith("bin/tool") for member in manifest_of(tarball).members) == 2
    assert stack.run("tool", modules=["Lib"]).stdout == "new\n"


def test_a_rebuild_waits_for_the_build_that_uses_it_and_neither_is_blamed(stack, start, tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHSTACK_CONTAINMENT", "detect")
    stack.build(lib := tool(tmp_path, "Lib", "lib", gate(tmp_path, "lib")))
    app = tool(tmp_path, "App", "app", f"{gate(tmp_path, 'app')}; tool || exit", "dependencies = [('Lib', '1.0')]\n")
    hold(tmp_path, "app")
    hold(tmp_path, "lib")
    building = start("app", "build", app)
    wait_for((tmp_path / "in-app").exists)
    rebuild = start("lib", "build", lib, "--rebuild")
    wait_for(lambda: "reading Lib/1.0" in (tmp_path / "lib").read_text() or (tmp_path / "in-lib").exists())
    assert not (tmp_path / "in-lib").exists()
    stack.build(tool(tmp_path, "Unrelated", "x"))
    (tmp_path / "hold-lib").unlink()
    (tmp_path / "hold-app").unlink()
    assert (building.wait(60), rebuild.wait(60)) == (0, 0), (tmp_path / "app").read_text()


def test_a_killed_rebuild_is_named_by_pack_and_put_back_by_any_build(stack, start, tmp_path, signer):
    stack.build(lib := tool(tmp_path, "Lib", "lib", gate(tmp_path, "lib")))
    hold(tmp_path, "lib")
    rebuild = start("rebuild", "eb", lib, "--rebuild")
    wait_for((tmp_path / "in-lib").exists)
    os.killpg(rebuild.pid, signal.SIGKILL)
    rebuild.wait()
    assert "was cut off" in stack.archstack("pack", "--key", signer.key, "--out", tmp_path / "out").stderr
    succeeded(stack.archstack("eb", lib))
    assert (stack.run("tool", modules=["Lib"]).stdout, faults_of(stack.root)) == ("lib\n", [])


CROSSING = """
import sys
from pathlib import Path
from archstack.stack.layout import Tree
from archstack.stack.locks import InstallationLocks
locks, tree = InstallationLocks(), Tree(Path(sys.argv[1]), "x86_64/common")
locks.read(tree, sys.argv[2])
print(flush=True)
input()
locks.write(tree, sys.argv[3])
"""


def test_of_two_builds_that_wait_for_each_other_one_gives_way(tmp_path):
    Tree(tmp_path, COMMON).lock_file.parent.mkdir(parents=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    both = [subprocess.Popen([sys.executable, "-c", CROSSING, tmp_path, *pair], **pipes) for pair in ("AB", "BA")]
    for process in both:
        process.stdout.readline()
    for process in both:
        print(file=process.stdin, flush=True)
    assert sorted("is waiting for this one" in process.communicate(timeout=60)[1] for process in both) == [False, True]


def test_a_recipe_that_moves_between_trees_has_one_live_build(stack, tmp_path):
    write_recipe(tmp_path, "GCCcore", version="12.2.0")
    write_recipe(tmp_path, "Lib", TUNED, toolchain="{'name': 'GCCcore', 'version': '12.2.0'}", suffix="-GCCcore-12.2.0")
    tuned = "dependencies = [('Lib', '1.0', '', ('GCCcore', '12.2.0'))]\n"
    moves = [("first", tuned, GENERIC, COMMON), ("second", "", COMMON, GENERIC), ("third", tuned, GENERIC, COMMON)]
    for text, more, home, former in moves:
        recipe = tool(tmp_path, "Tool", text, more=more)
        if text == "second":
            assert "--keep-installed" in stack.archstack("build", recipe, "--target=generic", "--keep-installed").stderr
        stack.build(recipe, "--target=generic")
        assert stack.run("tool", modules=["Tool/1.0"]).stdout == f"{text}\n"
        assert [stack.tree(each).installation("Tool/1.0").exists() for each in (home, former)] == [True, False]
    assert faults_of(stack.root) == []
