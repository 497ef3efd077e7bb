import os
import platform
from pathlib import Path

import pytest

from archstack.plumbing.files import remove_tree
from scripts.registries.trial import Trial
from tests.support import InstalledStack, missing, require

# Plain make, CMake, Autotools, Meson, and a Python extension in C++.
FIVE = [
    f"{name}-GCCcore-12.3.0"
    for name in ("jbigkit-2.1", "Zopfli-1.0.3", "LibLZF-3.6", "mm-common-1.0.6", "Greenlet-2.0.2")
]


@pytest.fixture(scope="session")
def real_software(tmp_path_factory, downloads):
    """Five of EasyBuild's recipes, built for generic from their real archives. TEST_BASE_ROOT keeps the stack."""
    if platform.machine() != "x86_64":
        missing("an x86_64 host")
    require("apt-get"), require("bwrap")
    kept = os.environ.get("TEST_BASE_ROOT")
    stack = InstalledStack(Path(kept) if kept else tmp_path_factory.mktemp("base"))
    trial = Trial(stack.layout, downloads)
    yield trial, trial.obtain_and_build(FIVE, "--target=generic", "--jobs=2")
    stack.keep_evidence("Greenlet-2.0.2-GCCcore-12.3.0.eb", "Meson-1.1.1-GCCcore-12.3.0.eb")
    if not kept:
        remove_tree(stack.root)


@pytest.fixture(scope="session")
def base_stack(real_software):
    return InstalledStack(real_software[0].stack.root)
