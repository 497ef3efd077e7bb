import os
import tempfile
from pathlib import Path

import pytest

from archstack.plumbing.files import remove_tree
from tests.publishing.conftest import builder as builder
from tests.publishing.conftest import directory as directory
from tests.publishing.conftest import repository as repository
from tests.repositories.conftest import repo as repo
from tests.support import missing


@pytest.fixture
def open_folder():
    """A folder that other users can enter, as they cannot pytest's."""
    if os.geteuid() != 0:
        missing("root, to act as other users,")
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    yield folder
    remove_tree(folder)
