import getpass
import os
import secrets
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.publishing import Builder, Place
from tests.support import run, succeeded, write_tool

REAL_SERVER = shutil.which("cvmfs_server")
FAKE_SERVER = Path(__file__).with_name("fake_cvmfs_server.py")


@dataclass
class Repository(Place):
    mount: Path
    tools: Path
    program: str

    def server(self, *arguments):
        return run(["sh", "-c", f'{self.program} "$@"', "sh", *arguments, self.prefix.name])

    def before_each_call(self, script):
        """In which $1 is the command, and `server` the program itself."""
        write_tool(self.tools, "cvmfs_server", f'server() {{ {self.program} "$@"; }}\n{script}\nserver "$@"')

    def switch(self, name):
        """The file that puts the stand-in into that state."""
        return self.seen.with_name(name)

    @property
    def is_in_transaction(self):
        rows = succeeded(run(["sh", "-c", f"{self.program} list"])).stdout.splitlines()
        return "in transaction" in next(row for row in rows if row.startswith(f"{self.prefix.name} "))


@pytest.fixture
def directory(tmp_path, signer):
    return Place(str(tmp_path / "published"), tmp_path / "published", tmp_path / "published", signer)


@pytest.fixture
def repository(tmp_path, signer, monkeypatch):
    """A new one, of the real cvmfs_server if that is on PATH."""
    name, tools = f"test-{secrets.token_hex(4)}.archstack.invalid", tmp_path / "bin"
    mounts, spool = (
        (Path("/cvmfs"), Path("/var/spool/cvmfs")) if REAL_SERVER else (tmp_path / "cvmfs", tmp_path / "spool")
    )
    monkeypatch.setenv("ARCHSTACK_CVMFS_MOUNT", str(mounts))
    monkeypatch.setenv("ARCHSTACK_CVMFS_SPOOL", str(spool))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    program = REAL_SERVER or f"{sys.executable} -IS {FAKE_SERVER}"
    made = Repository(
        f"cvmfs:{name}", Path("/cvmfs", name), spool / name / "rdonly", signer, mounts / name, tools, program
    )
    made.before_each_call("")
    succeeded(made.server("mkfs", "-o", getpass.getuser()))
    yield made
    made.server("abort", "-f")
    violations = made.seen.with_name("read-only-writes")
    assert not violations.exists(), violations.read_text()
    succeeded(made.server("rmfs", "-f"))


@pytest.fixture
def fake_repository(repository):
    """For what cannot be brought about on a real server at will."""
    if REAL_SERVER:
        pytest.skip("it needs the switches of the stand-in for cvmfs_server")
    return repository


@pytest.fixture(params=["directory", "repository"])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def builder(request, tmp_path, signer):
    """For the test's destination, if it has one."""
    name = next((name for name in ("place", "directory", "repository") if name in request.fixturenames), None)
    return Builder(tmp_path, signer, name and request.getfixturevalue(name).prefix)
