import pytest

from tests.pull_requests.conftest import site as site
from tests.released import COMMITS, Release
from tests.support import REPO, missing, require, run, succeeded


@pytest.fixture(scope="session", params=COMMITS, ids=lambda commit: commit[:7])
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    if run([require("git"), "archive", f"--output={folder}/release.tar", request.param], cwd=REPO).returncode:
        missing("the history of the repository, with the released commit,")
    succeeded(run(["tar", "-xf", "release.tar"], cwd=folder))
    made = Release(folder)
    assert made.python("-c", "import archstack; print(archstack.__file__)").stdout.startswith(str(folder))
    return made
