import os

import pytest

from tests.slurm import Cluster
from tests.support import missing, wait_for


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if os.geteuid() != 0:
        missing("root's right to make a network namespace and run slurmd")
    cluster = Cluster(tmp_path_factory.mktemp("slurm"))
    try:
        cluster.start()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", f"{cluster.tools}:{os.environ['PATH']}")
            yield cluster
            cluster.command("scancel", "--user=root")
            wait_for(lambda: not cluster.command("squeue", "-h"))
    finally:
        cluster.stop()
