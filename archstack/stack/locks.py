"""Keep an installation from being replaced while it is read, and from being read while it is replaced.

Each tree has one lock file, and each module one byte of it, so a command can hold thousands of installations. These are
POSIX locks, for which the kernel refuses a wait that would deadlock. A process must use one holder at a time, because
closing any descriptor of a file drops all of the process's locks on it.
"""

import contextlib
import errno
import fcntl
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator

from archstack.errors import ArchstackError
from archstack.plumbing.console import say
from archstack.stack.graph import Installation, Installed
from archstack.stack.layout import Stack, Tree


class InstallationLocks:
    def __init__(self, on_wait: Callable[[str], object] = say) -> None:
        self._on_wait = on_wait
        self._descriptors: dict[Tree, int] = {}

    def read(self, tree: Tree, module: str) -> None:
        """Wait until no build is replacing the installation, and keep it as it is."""
        self._take(tree, module, fcntl.LOCK_SH, f"waiting for a build that is replacing {module}...")

    def write(self, tree: Tree, module: str) -> None:
        """Wait until nothing reads the installation, and keep readers out."""
        self._take(tree, module, fcntl.LOCK_EX, f"waiting for the commands that are reading {module}...")

    def read_with_dependencies(self, graph: Installed, modules: Iterable[str]) -> list[Installation]:
        """Hold those modules in each tree, and all that they were built on. Return the installed ones."""
        pending = sorted(modules)
        seen, held = set(pending), []
        for module in pending:
            for tree, place in graph.in_each_tree(module):
                self.read(tree, module)
                if tree.is_set_aside(module):
                    raise ArchstackError(f"A rebuild of {module} in {tree.subdir} was cut off. Build it again.")
                if installation := graph.build_at(place):
                    held.append(installation)
                    pending += sorted(installation.dependencies.keys() - seen)
                    seen.update(installation.dependencies)
        return held

    def release(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    def _take(self, tree: Tree, module: str, mode: int, waiting: str) -> None:
        if tree not in self._descriptors:
            file = tree.lock_file
            try:
                may_write = mode == fcntl.LOCK_EX or os.access(file if file.exists() else file.parent, os.W_OK)
                flags = os.O_RDWR | os.O_CREAT if may_write else os.O_RDONLY
                self._descriptors[tree] = os.open(file, flags, 0o666)
            except FileNotFoundError:
                # Nothing is built in this tree, which may be a published one.
                return
        descriptor, offset = self._descriptors[tree], int(hashlib.sha256(module.encode()).hexdigest()[:15], 16)
        try:
            fcntl.lockf(descriptor, mode | fcntl.LOCK_NB, 1, offset)
            return
        except (BlockingIOError, PermissionError):
            self._on_wait(waiting)
        try:
            fcntl.lockf(descriptor, mode, 1, offset)
        except OSError as error:
            if error.errno != errno.EDEADLK:
                raise
            raise ArchstackError(
                f"Another build holds {module} and is waiting for this one. Run this again when it is done."
            ) from error


@contextlib.contextmanager
def reading(trees: list[Tree], modules: Iterable[str]) -> Iterator[None]:
    """Keep those modules and their dependencies whole and unchanged, in each of the trees."""
    locks = InstallationLocks()
    try:
        locks.read_with_dependencies(Installed(trees), modules)
        yield
    finally:
        locks.release()


@contextlib.contextmanager
def building_in(stack: Stack) -> Iterator[None]:
    """Keep `clean` out of the root, whose downloads and build folders are in use. Wait for one that has begun."""
    with (stack.work / "lock").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


@contextlib.contextmanager
def without_builds(stack: Stack) -> Iterator[None]:
    """Keep builds from starting in the root, or refuse if one is running."""
    stack.open_for_writing()
    with (stack.work / "lock").open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise ArchstackError(f"A build is running in {stack.root}, so nothing was cleaned. Wait for it.") from error
        yield
