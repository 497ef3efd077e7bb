from tests.publishing.conftest import builder as builder
from tests.publishing.conftest import directory as directory
from tests.publishing.conftest import place as place
from tests.publishing.conftest import repository as repository
from tests.repositories.conftest import repo as repo
