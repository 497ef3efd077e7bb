import pytest

from tests.binaries import Server, User
from tests.publishing import Builder

PREFIX = "/cvmfs/test.archstack.invalid"


@pytest.fixture
def server(tmp_path):
    made = Server(tmp_path / "mirror")
    yield made
    made.stop()


@pytest.fixture
def user(tmp_path, server, signer):
    (tmp_path / "home").mkdir()
    return User(tmp_path / "home", server.url, signer)


@pytest.fixture
def builder(tmp_path, signer):
    return Builder(tmp_path, signer, PREFIX)
