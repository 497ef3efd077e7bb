import pytest

from tests.repositories import SiteRepository


@pytest.fixture
def repo(tmp_path, stack):
    made = SiteRepository(tmp_path / "site", stack)
    made.configure()
    return made
