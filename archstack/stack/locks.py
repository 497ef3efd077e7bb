"""Keep an installation from being replaced while it is read, and from being read while it is replaced.

Each tree has one lock file, and each module one byte of it, so a command can hold thousands of installations.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator

from archstack.errors import ArchstackError
from archstack.plumbing.console import say
from archstack.plumbing.locks import Busy, Deadlock, Lock, holding
from archstack.stack.graph import Installation, Installed
from archstack.stack.layout import Stack, Tree


class InstallationLocks:
    def __init__(self, on_wait: Callable[[str], object] = say) -> None:
        self._on_wait = on_wait
        self._held: list[Lock] = []

    def read(self, tree: Tree, module: str) -> None:
        """Wait until no build is replacing the installation, and keep it as it is."""
        # Otherwise nothing is built in this tree, which may be a published one.
        if tree.lock_file.exists() or os.access(tree.lock_file.parent, os.W_OK):
            self._take(tree, module, f"waiting for a build that is replacing {module}...", is_shared=True)

    def write(self, tree: Tree, module: str) -> None:
        """Wait until nothing reads the installation, and keep readers out."""
        self._take(tree, module, f"waiting for the commands that are reading {module}...", is_shared=False)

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
        while self._held:
            self._held.pop().release()

    def _take(self, tree: Tree, module: str, waiting: str, is_shared: bool) -> None:
        lock = Lock(tree.lock_file, is_shared, byte=int(hashlib.sha256(module.encode()).hexdigest()[:15], 16))
        try:
            lock.acquire(on_wait=lambda: self._on_wait(waiting))
            self._held.append(lock)
        except Deadlock as error:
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
    with holding(stack.work / "lock", is_shared=True):
        yield


@contextlib.contextmanager
def without_builds(stack: Stack) -> Iterator[None]:
    """Keep builds from starting in the root, or refuse if one is running."""
    stack.open_for_writing()
    try:
        with holding(stack.work / "lock", seconds=0):
            yield
    except Busy as error:
        raise ArchstackError(f"A build is running in {stack.root}, so nothing was cleaned. Wait for it.") from error
