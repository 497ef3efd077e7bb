import pytest

from archstack.stack.selection import inspect_host
from measurements.enzyme_bench import Bench


@pytest.fixture(scope="session")
def enzyme_bench(quick_stack):
    return Bench.of(quick_stack.layout, "Enzyme", "OpenMPI")


@pytest.fixture
def quick(quick_stack):
    """The quick stack, which afterwards forgets what `archstack test` found."""
    yield quick_stack
    for tree in quick_stack.layout.installed_trees():
        for path in tree.software.glob("*/*/easybuild/archstack-test.json"):
            path.unlink()


@pytest.fixture
def tuned(quick):
    return inspect_host(quick.layout).runnable[0].path
