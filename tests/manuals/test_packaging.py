"""archstack as users install it: through scripts/archstack, or with pip and away from the checkout."""

import re
import shutil
import sys
import sysconfig

import pytest

from tests.support import InstalledStack, refused, repository_of_working_tree, run, succeeded


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return repository_of_working_tree(tmp_path_factory.mktemp("repository"))


def test_a_clone_installs_reframe_for_a_replacement_and_not_for_a_plain_build(tmp_path):
    clone = repository_of_working_tree(tmp_path)
    # Only the choice among the locks is tested, so pip is given nothing to download.
    for lock in clone.glob("requirements/*.txt"):
        lock.write_text("")
    run([clone / "scripts/archstack", "build", "OpenSSL/3"])
    assert [path.name for path in clone.glob(".venv/*.txt")] == ["runtime.txt"]
    run([clone / "scripts/archstack", "build", "--accept-replacement", "OpenSSL/3"])
    assert (clone / ".venv/studies.txt").exists()


def test_a_wheel_holds_the_recipes_the_evidence_and_the_bot(repository, tmp_path):
    succeeded(run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, repository]))
    shutil.unpack_archive(*tmp_path.glob("*.whl"), tmp_path / "site", "zip")
    # The checkout stays out of reach: this Python is given only its packages.
    command = [sys.executable, "-S", "-P", "-m", "archstack"]
    variables = {"PYTHONPATH": f"{tmp_path}/site:{sysconfig.get_path('purelib')}", "ARCHSTACK_ROOT": tmp_path / "root"}
    assert re.search(
        r"LULESH-Enzyme/\S+ +missing +tested", succeeded(run([*command, "status", "quick"], env=variables)).stdout
    )
    refused(run([*command, "bot", "poll", "--config", "absent.yml"], env=variables), "Cannot read")


@pytest.mark.thorough
def test_build_quick_from_a_wheel_and_from_a_git_url(repository, tmp_path):
    succeeded(run([sys.executable, "-m", "build", "--outdir", tmp_path, repository]))
    succeeded(run([sys.executable, "-m", "venv", tmp_path / "venv"]))
    pip, archstack = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/archstack"
    stack = InstalledStack(tmp_path / "root")
    # As on a fresh machine: the environment is not activated, and there is no Lmod.
    fresh = {"PATH": "/usr/bin:/bin", "ARCHSTACK_LMOD_SEARCH_PATH": "", "ARCHSTACK_ROOT": stack.root}

    succeeded(run([pip, "install", "--no-compile", *tmp_path.glob("*.whl")]))
    assert "10 built" in succeeded(run([archstack, "build", "quick"], env=fresh, cwd="/")).stderr

    succeeded(run([pip, "install", "--force-reinstall", "--no-deps", f"git+file://{repository}"]))
    shutil.rmtree(repository)
    result = succeeded(run([archstack, "build", "quick", "--target", "generic"], env=fresh, cwd="/"))
    assert "2 built, 8 up to date" in result.stderr

    shutil.rmtree(tmp_path / "venv")
    for target in (None, "generic"):
        result = stack.run("mpirun -n 8 ser-mpi-gradient.exe -s 3 -i 20 --verify", env=fresh, target=target)
        assert "Verification PASSED" in succeeded(result).stdout
    shutil.rmtree(stack.root)
