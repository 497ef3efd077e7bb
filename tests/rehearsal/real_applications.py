"""EasyBuild's recipes of large applications, on real source. They take hours, so this runs only when named.

TEST_APPLICATIONS_ROOT keeps the stack.
"""

import json
import os
from pathlib import Path

import pytest

from archstack.stack.selection import inspect_host
from tests.manual import Reader
from tests.registries import from_registries
from tests.support import InstalledStack, succeeded

BUILT = ("GROMACS/2025.2-foss-2025a", "netCDF/4.9.3-gompi-2025a")
CHECKED = {"GROMACS", "HDF5", "mpi4py", "netCDF", "OpenMPI", "ScaLAPACK", "SciPy-bundle"}


@pytest.fixture(scope="module")
def applications(tmp_path_factory, downloads):
    stack = InstalledStack(Path(os.environ.get("TEST_APPLICATIONS_ROOT") or tmp_path_factory.mktemp("root")))
    from_registries(stack, downloads, *BUILT, target=inspect_host(stack.layout).runnable[0].path)
    return stack


def test_each_gives_the_known_values(applications):
    checks = json.loads(succeeded(applications.archstack("test", *CHECKED, "--json")).stdout)["checks"]
    passed = {check["module"] for check in checks if (check["kind"], check["result"]) == ("value", "passed")}
    assert {module.partition("/")[0] for module in passed} == CHECKED


def test_the_guide_to_python(applications, tmp_path):
    output = Reader(tmp_path).follow("docs/guides/python.md", stack=applications)
    assert "Successfully installed uncertainties" in output
