"""`run`, on stacks that were built for a path that this host lacks."""

import contextlib
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from tests.binaries import Server, User, mirror
from tests.binaries.conftest import PREFIX
from tests.hosts import add_module
from tests.support import (
    ARCHSTACK,
    MPI_ON_ANY_HOST,
    InstalledStack,
    archstack,
    refused,
    require,
    require_overlays,
    run,
    succeeded,
    write_recipe,
    write_tool,
)


def pulled_by_a_user(folder, signer, prefix, built, pulled):
    """Build for that prefix, mirror it, and have a user with an empty home pull from a web server."""
    require_overlays()
    overlay = ["overlay", "--root", prefix, "--in", folder / "workspace"]
    succeeded(archstack(*overlay, "build", built, "--target=generic", "--jobs=2"))
    succeeded(archstack(*overlay, "pack", "--target=generic", "--key", signer.key, "--out", folder / "out"))
    # `overlay` makes its mount point where it may.
    with contextlib.suppress(FileNotFoundError):
        Path(prefix).rmdir()
    succeeded(mirror(folder / "mirror", signer, *folder.glob("out/*")))
    (folder / "home").mkdir()
    server = Server(folder / "mirror")
    user = User(folder / "home", server.url, signer)
    try:
        succeeded(user.pull(pulled))
    finally:
        server.stop()
    assert not Path(prefix).exists()
    return user


@pytest.fixture(scope="module")
def pulled(tmp_path_factory, signer):
    folder = tmp_path_factory.mktemp("pulled")
    write_tool(folder / "bin", "tool", 'echo "$0"')
    recipe = write_recipe(folder, "Tool", f"postinstallcmds = ['cp -r {folder}/bin %(installdir)s']")
    return pulled_by_a_user(folder, signer, PREFIX, recipe, "Tool")


TOOL = f"{PREFIX}/versions/2026.12/software/linux/x86_64/common/software/Tool/1.0/bin/tool\n"


def test_a_command_sees_the_stack_at_its_prefix_and_all_else_as_it_is(pulled, tmp_path):
    def output(*command, **options):
        return succeeded(pulled.archstack("run", "--module", "Tool", *command, cwd=tmp_path, **options)).stdout

    assert output("tool") == TOOL
    assert output("--", "printf", "[%s]", "--root", "a b", "$HOME", "") == "[--root][a b][$HOME][]"
    facts = (
        "pwd; echo $HOME; id -u; umask; ls /dev /sys/class; grep -E 'SigIgn|CapEff' /proc/self/status; cat; touch made"
    )
    private = ["sh", "-c", 'umask 077; exec "$@"', "sh"]
    outside = run([*private, *pulled.wrapper, "sh", "-c", facts], env=pulled.variables, cwd=tmp_path, input="typed")
    (tmp_path / "made").unlink()
    assert output("sh", "-c", facts, input="typed", wrapper=private) == outside.stdout
    assert (tmp_path / "made").exists()
    assert not Path(PREFIX).exists()


def test_exit_statuses_and_signals_pass_through(pulled):
    assert pulled.archstack("run", "sh", "-c", "exit 7").returncode == 7
    assert pulled.archstack("run", "no-such-program").returncode == 127
    assert pulled.archstack("run", "--module", "Absent", "true").returncode == 1
    script = "trap 'exit 9' USR1; echo ready; while sleep 0.05; do :; done"
    for number, status in {signal.SIGUSR1: 9, signal.SIGTERM: -signal.SIGTERM}.items():
        command = [*ARCHSTACK, "run", "--root", pulled.root, "sh", "-c", script]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline() == b"ready\n"
            process.send_signal(number)
        assert process.returncode == status


def test_a_shell_has_the_users_own_settings_and_module(pulled):
    (pulled.home / ".bashrc").write_text("MINE=kept\n")
    result = pulled.archstack("run", input="module load Tool && tool; echo $MINE; exit 3\n", start_new_session=True)
    assert (result.returncode, result.stdout) == (3, f"{TOOL}kept\n")


def test_the_folder_above_the_prefix_may_exist_with_other_repositories_in_it(pulled, tmp_path):
    (tmp_path / "other.org").mkdir()
    # The outer `run` only makes the mount point.
    host = [*ARCHSTACK, "run", require("bwrap"), "--dev-bind", "/", "/", "--ro-bind", tmp_path, "/cvmfs"]
    host += ["env", "-u", "ARCHSTACK_ROOT"]
    result = pulled.archstack("run", "--module=Tool", "sh", "-c", "tool; ls /cvmfs", wrapper=host)
    assert succeeded(result).stdout == f"{TOOL}other.org\n{Path(PREFIX).name}\n"


def test_an_exported_image_runs_too(pulled, tmp_path):
    require("mksquashfs")
    succeeded(pulled.archstack("export", tmp_path / "stack.sqfs", "--target=generic"))
    assert succeeded(pulled.archstack("run", "--root", tmp_path / "stack.sqfs", "--module=Tool", "tool")).stdout == TOOL
    refused(pulled.archstack("run", "--root", tmp_path, "true"), "holds no stack")


def test_without_user_namespaces_it_gives_the_command_for_apptainer(pulled):
    forbidding = [require("bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]
    result = archstack("run", "--root", pulled.root, "--module=Tool", "tool", "a b", wrapper=forbidding)
    assert result.returncode == 1
    assert "forbids user namespaces" in result.stderr
    command = shlex.split(result.stderr.splitlines()[1])
    assert (command[:4], command[-2:]) == (["apptainer", "exec", "--bind", f"{pulled.root}:{PREFIX}"], ["tool", "a b"])


@pytest.mark.thorough
def test_an_ordinary_user_pulls_the_port_and_verifies_its_gradient_on_8_ranks(tmp_path, signer):
    user = pulled_by_a_user(tmp_path, signer, PREFIX, "quick", "LULESH-Enzyme")
    command = ["mpirun", "-n", "8", "ser-mpi-gradient.exe", "-s", "5", "-i", "50", "--verify"]
    result = succeeded(user.archstack("run", "--module=LULESH-Enzyme", "--", *command, env=MPI_ON_ANY_HOST))
    assert "Gradient dE/dE0 = 1.417983673e-01" in result.stdout
    assert "Verification PASSED" in result.stdout
    pulled = {path.name for path in user.root.glob("latest/software/linux/*/*/software/*")}
    assert "OpenMPI" in pulled
    assert pulled.isdisjoint({"CMake", "buildenv"})


def test_the_folder_that_would_hold_the_prefix_stays_writable(tmp_path):
    stack = InstalledStack(tmp_path / "gone/stack")
    succeeded(stack.archstack("init"))
    add_module(stack, "x86_64/common")
    (tmp_path / "gone").rename(tmp_path / "moved")
    script = f"touch made && ls {stack.root}/latest/init/bash"
    succeeded(archstack("run", "--root", tmp_path / "moved/stack", "sh", "-c", script, cwd=tmp_path))
    assert (tmp_path / "made").exists()
