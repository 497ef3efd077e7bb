import pytest

from tests.enzyme.bench import Bench


@pytest.fixture(scope="session")
def enzyme_bench(quick_stack):
    return Bench.of(quick_stack.layout, "Enzyme", "OpenMPI")
