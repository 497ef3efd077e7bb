"""Install or replace one module so that users see the old installation, none, or the whole new one."""

from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from archstack.plumbing.files import remove_tree
from archstack.stack.layout import Tree
from archstack.stack.lmodcache import changing_modules


class Transaction:
    """The module file is the commit record: it appears last, by a rename, and disappears first."""

    def __init__(self, tree: Tree, module: str, lmod: Path | None = None) -> None:
        self._lmod = lmod
        self.tree = tree
        self.module_file = tree.module_file(module)
        self.directory = tree.installation(module)
        pending = tree.pending(module)
        self.staged_module_file = pending / "staged.lua"
        self._previous_module_file = pending / "previous.lua"
        self._previous_directory = pending / "previous"
        self._lock = FileLock(pending / "lock")

    def begin(self, on_wait: Callable[[], object]) -> None:
        """Take the lock, which the kernel drops if this process dies, and clear up after one that did."""
        self.staged_module_file.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            self._lock.acquire()
        self._settle()

    def set_previous_aside(self) -> None:
        if self.module_file.exists():
            with changing_modules(self.tree, lmod=None):
                self.module_file.replace(self._previous_module_file)
            if self.directory.exists():
                self.directory.replace(self._previous_directory)

    def commit(self) -> None:
        self._publish(self.staged_module_file)

    def end(self) -> None:
        """Drop the previous installation if there was a commit; otherwise put it back."""
        try:
            self._settle()
        finally:
            self._lock.release()

    def _publish(self, module_file: Path) -> None:
        with changing_modules(self.tree, self._lmod):
            self.module_file.parent.mkdir(parents=True, exist_ok=True)
            module_file.replace(self.module_file)

    def _settle(self) -> None:
        if self._previous_module_file.exists() and not self.module_file.exists():
            if self._previous_directory.exists():
                remove_tree(self.directory)
                self._previous_directory.replace(self.directory)
            self._publish(self._previous_module_file)
        self._previous_module_file.unlink(missing_ok=True)
        self.staged_module_file.unlink(missing_ok=True)
        remove_tree(self._previous_directory)
