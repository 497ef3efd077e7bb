import contextlib
import fcntl
import os
import platform
from pathlib import Path

import pytest
from hypothesis import settings

from archstack.plumbing.files import remove_tree
from archstack.stack.layout import MAX_ROOT_LENGTH
from archstack.stack.selection import inspect_host
from tests.later_lmod import SYSTEM_LMOD, download_lmod, unpack_lmod
from tests.manual import Reader
from tests.publishing import Signer
from tests.slurm import Cluster
from tests.support import InstalledStack, missing, require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_USER_STATE = ("ARCHSTACK_", "__ARCHSTACK_", "EESSI_", "EASYBUILD_", "EBROOT", "LMOD_", "__LMOD", "_ModuleTable")
_USER_STATE += ("MODULE", "LOADEDMODULES", "_LMFILES_", "BASH_ENV", "BASH_FUNC_", "SLURM_", "OMP_", "XDG_DATA_HOME")
_USER_STATE += ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE")


_SHARED_STACKS = ("rehearsal", "quick_stack", "real_software")
# These only use the quick stack, so any worker can run them, and several at once.
_ONLY_READING = ("test_enzyme.py", "test_enzyme_guard.py", "test_lulesh_port.py", "test_optional_instructions.py")
# These start first, so that none of them is left to run alone at the end.
_LONGEST_GROUPS = (*_SHARED_STACKS, "test_gitea.py", "test_recipes.py", "test_keys.py", "test_stored.py")
# The other rehearsals stand on libraries that take most of an hour to build.
_USUAL_REHEARSALS = ("test_sc22.py", "test_julia.py")


def _group_of(item):
    if item.path.name in _ONLY_READING:
        return item.path.name
    return next((name for name in _SHARED_STACKS if name in item.fixturenames), item.path.name)


def _rank_of(item):
    if _group_of(item) in _LONGEST_GROUPS:
        return _LONGEST_GROUPS.index(_group_of(item))
    # By the end, no test is changing the quick stack any more.
    return len(_LONGEST_GROUPS) + (item.path.name in _ONLY_READING)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `-n`, tests that change a built stack run in one process, and so do those of one file."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group_of(item)))
        if "rehearsal" in item.fixturenames and item.path.name not in _USUAL_REHEARSALS:
            item.add_marker(pytest.mark.thorough)
    items.sort(key=_rank_of)


def pytest_sessionfinish(session):
    """pytest keeps its last few runs' folders, and this one takes gigabytes."""
    if not hasattr(session.config, "workerinput"):
        remove_tree(session.config._tmp_path_factory.getbasetemp() / "quick")


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory, worker_id):
    """The folder that all workers of this run have in common."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@contextlib.contextmanager
def _held(lock, mode=fcntl.LOCK_EX):
    with lock.open("a+") as file:
        fcntl.flock(file, mode)
        yield


def _built_once(marker, build):
    with _held(marker.with_suffix(".lock")):
        if not marker.exists():
            build()
            marker.touch()


@pytest.fixture(autouse=True)
def turn_on_the_quick_stack(request, shared_folder):
    """A test that may change the quick stack has it to itself."""
    if "quick_stack" not in request.fixturenames:
        yield
        return
    mode = fcntl.LOCK_SH if request.path.name in _ONLY_READING else fcntl.LOCK_EX
    with _held(shared_folder / "quick.turn", mode):
        yield


@pytest.fixture(scope="session", autouse=True)
def clean_environment(pytestconfig, tmp_path_factory):
    """No test sees the developer's modules, stack or GPUs, and downloads are kept between runs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(_USER_STATE) or name.endswith("_VISIBLE_DEVICES"):
                patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.setenv("EASYBUILD_SOURCEPATH", str(pytestconfig.cache.mkdir("sources")))
        # EasyBuild falls back on a mirror of its own, which is no package registry.
        patch.setenv("EASYBUILD_EXTRA_SOURCE_URLS", "file:///nonexistent")
        patch.setenv("ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE", "none")
        yield


@pytest.fixture(scope="session", autouse=True)
def some_lmod(request, clean_environment):
    """On a machine without Lmod, one stack's own stands in for the system's, so that not every build installs one."""
    with pytest.MonkeyPatch.context() as patch:
        if not SYSTEM_LMOD.is_dir():
            patch.setenv("ARCHSTACK_LMOD_SEARCH_PATH", str(request.getfixturevalue("own_lmod")))
        yield


@pytest.fixture
def stack(tmp_path):
    return InstalledStack(tmp_path / "root")


@pytest.fixture
def signals(tmp_path, monkeypatch):
    """Lets builds write to the test's folder, through whose files they show how far they are."""
    monkeypatch.setenv("ARCHSTACK_BUILD_FOLDERS", str(tmp_path))


@pytest.fixture(scope="session")
def downloads(pytestconfig):
    """The folder that keeps Debian's and PyPI's archives between runs."""
    return pytestconfig.cache.mkdir("registries")


@pytest.fixture
def reader(tmp_path):
    return Reader(tmp_path)


@pytest.fixture(scope="session")
def quick_stack(shared_folder):
    """The quick stack, really built for this host and for generic. TEST_STACK_ROOT keeps it between runs."""
    if platform.machine() != "x86_64":
        missing("an x86_64 host")
    stack = InstalledStack(Path(os.environ.get("TEST_STACK_ROOT") or shared_folder / "quick"))
    _built_once(shared_folder / "quick.built", lambda: (stack.build("quick"), stack.build("quick", "--target=generic")))
    yield stack
    stack.keep_evidence()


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


@pytest.fixture(scope="session")
def stack_with_own_lmod(shared_folder):
    """A stack built as on a machine that has no Lmod, under the longest root that is allowed."""
    stack = InstalledStack(Path(f"{shared_folder}/own-lmod/r".ljust(MAX_ROOT_LENGTH, "r")))
    _built_once(shared_folder / "lmod.built", lambda: stack.build("Lmod", env={"ARCHSTACK_LMOD_SEARCH_PATH": ""}))
    stack.keep_evidence()
    return stack


@pytest.fixture(scope="session")
def own_lmod(stack_with_own_lmod):
    return next(stack_with_own_lmod.tree("x86_64/common").software.glob("Lmod/*/lmod/lmod"))


@pytest.fixture(scope="session", params=["system", "own"])
def lmod(request):
    """The folder of each real Lmod: the distribution's, and the stack's own."""
    if request.param == "own":
        return request.getfixturevalue("own_lmod")
    return SYSTEM_LMOD if SYSTEM_LMOD.is_dir() else missing("the system's Lmod")


@pytest.fixture(scope="session")
def later_lmod(pytestconfig, tmp_path_factory):
    downloads = pytestconfig.cache.mkdir("later-lmod")
    require("lua5.3")
    with _held(downloads / "lock"):
        return unpack_lmod(download_lmod(downloads), tmp_path_factory.mktemp("later-lmod"))


@pytest.fixture(scope="session", params=["system", "own", "later"])
def any_lmod(request):
    """The folder of each supported Lmod: those two, and Debian 13's."""
    if request.param == "system":
        return SYSTEM_LMOD if SYSTEM_LMOD.is_dir() else missing("the system's Lmod")
    return request.getfixturevalue(f"{request.param}_lmod")


@pytest.fixture(scope="session")
def signer(tmp_path_factory):
    return Signer.create(tmp_path_factory.mktemp("signer"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster.running(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster
