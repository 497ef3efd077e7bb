"""Install or replace one module so that users get the whole old installation, or the whole new one.

A sandboxed build is made aside and swapped in. Any other has to install in place, and meanwhile users get a message.
"""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from archstack.errors import ArchstackError
from archstack.model.trees import are_related
from archstack.plumbing.console import say
from archstack.plumbing.files import exchange, remove_tree, status_if_present, symlink_atomically
from archstack.plumbing.locks import Busy, Lock
from archstack.stack import damage
from archstack.stack.layout import PLACEHOLDER_MARK, Tree, installed_trees_in
from archstack.stack.lmodcache import changing_modules
from archstack.stack.locks import InstallationLocks

# Names the outbox to the hooks of a sandboxed build.
OUTBOX_VARIABLE = "ARCHSTACK_OUTBOX"
# The old text follows this, so that whoever has the module loaded can unload it.
_PLACEHOLDER = f"""{PLACEHOLDER_MARK}
if mode() == "load" then
    LmodError(myModuleFullName() .. " is being rebuilt. Load it again when that build has ended.")
end
"""


@dataclass(frozen=True)
class Outbox:
    """Where a sandboxed build leaves all but its installation."""

    folder: Path

    @property
    def module_file(self) -> Path:
        return self.folder / "module.lua"

    @property
    def default_mark(self) -> Path:
        return self.folder / "default"

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    def drop_links(self) -> None:
        """Remove every link, by which the build could have its worker read any file."""
        for folder, subfolders, files in os.walk(self.folder):
            for path in (Path(folder, name) for name in (*subfolders, *files)):
                if path.is_symlink() or not (path.is_file() or path.is_dir()):
                    path.unlink()


class Transaction:
    """The module file is the commit record: it appears last, by a rename."""

    def __init__(self, tree: Tree, module: str, lmod: Path | None = None, tell: Callable[[str], object] = say) -> None:
        self._lmod = lmod
        self.tree = tree
        self.module = module
        self.module_file = tree.module_file(module)
        self.directory = tree.installation(module)
        self.locks = InstallationLocks(tell)
        self.is_committed = False
        pending = tree.pending(module)
        self.staged_module_file = pending / "staged.lua"
        self._previous_module_file = tree.previous_module_file(module)
        self._previous_directory = pending / "previous"
        self._built_aside = tree.aside(module) / self.directory.name
        self._swap_marker = tree.swap_marker(module)
        self._lock = Lock(pending / "lock")
        self._latest_before = 0

    def begin(self, on_wait: Callable[[], object]) -> None:
        """Take the lock, which the kernel drops if this process dies, and clear up after one that did."""
        self._lock.acquire(on_wait=on_wait)
        self._settle()
        self.locks.release()
        self._latest_before = _latest_build(self.tree, self.module)

    def announce(self) -> int:
        """Let other builds see that this installation is changing. Return the time, by the file system's clock."""
        marker = self.tree.change_marker(self.module)
        marker.write_bytes(b"")
        return marker.stat().st_ctime_ns

    def keep_readers_out(self) -> None:
        self.locks.write(self.tree, self.module)

    def check_replaceable(self) -> None:
        """Refuse a colleague's installation that this user could not remove."""
        if not self.directory.exists() or self.directory.stat().st_uid == os.geteuid():
            return
        for folder, _, _ in os.walk(self.directory):
            if not os.access(folder, os.W_OK):
                raise ArchstackError(
                    f"{self.directory} belongs to another user, and its group may not write to it. "
                    f"Ask that user to run: chmod -R g+w {self.directory}"
                )

    def set_previous_aside(self) -> None:
        self.keep_readers_out()
        if self.module_file.exists() and not self.tree.is_set_aside(self.module):
            text = self.module_file.read_bytes()
            self._write(self._previous_module_file, text)
            # Without a module file, a bare `module load NAME` would give another version.
            self._write(self.module_file, _PLACEHOLDER.encode() + text)
            if self.directory.exists():
                self.directory.replace(self._previous_directory)

    def swap_in(self, module_text: bytes, as_default: bool) -> None:
        """Put the installation that was built aside in place, and commit it."""
        self.keep_readers_out()
        if self.module_file.exists() and self.directory.exists():
            # After a kill, this number tells the old folder from the new.
            self._write(self._swap_marker, str(self.directory.stat().st_ino).encode())
            self._write(self._previous_module_file, self.module_file.read_bytes())
        self.directory.parent.mkdir(parents=True, exist_ok=True)
        if not exchange(self._built_aside, self.directory):
            with contextlib.suppress(FileNotFoundError):
                self.directory.replace(self._previous_directory)
            self._built_aside.replace(self.directory)
        self.staged_module_file.write_bytes(module_text)
        self.commit(as_default)
        self._swap_marker.unlink(missing_ok=True)

    def commit(self, as_default: bool = False) -> None:
        self.keep_readers_out()
        # Builds are ordered by their records' times, so a later one must have a later time whatever the clock says.
        record = self.tree.record_file(self.module)
        if record.exists() and record.stat().st_mtime_ns < self._latest_before:
            os.utime(record, ns=(self._latest_before + 10**9,) * 2)
        self._publish(self.staged_module_file, as_default)
        self.is_committed = True
        damage.clear(self.tree, self.module)
        self.tree.retest_file(self.module).unlink(missing_ok=True)

    def withdraw(self) -> None:
        """Remove the module file, and leave the installation's folder."""
        self.keep_readers_out()
        with changing_modules(self.tree, self._lmod, software=self.module_file.parent.name):
            self.module_file.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                self.module_file.parent.rmdir()

    def end(self) -> None:
        """Drop the previous installation if there was a commit; otherwise put it back."""
        try:
            self._settle()
        finally:
            self.locks.release()
            self._lock.release()

    def _write(self, path: Path, text: bytes) -> None:
        """Replace the file in one step, by way of one that a kill cannot leave among the modules."""
        self.staged_module_file.write_bytes(text)
        self.staged_module_file.replace(path)

    def _publish(self, module_file: Path, as_default: bool = False) -> None:
        with changing_modules(self.tree, self._lmod, software=self.module_file.parent.name):
            self.module_file.parent.mkdir(parents=True, exist_ok=True)
            module_file.replace(self.module_file)
            if as_default:
                symlink_atomically(self.module_file.with_name("default"), Path(self.module_file.name))

    def _settle(self) -> None:
        if self.tree.is_set_aside(self.module):
            self.keep_readers_out()
            if self._is_swapped_out():
                self._built_aside.replace(self._previous_directory)
            if self._previous_directory.exists():
                remove_tree(self.directory)
                self._previous_directory.replace(self.directory)
            self._publish(self._previous_module_file)
        self._previous_module_file.unlink(missing_ok=True)
        self._swap_marker.unlink(missing_ok=True)
        self.staged_module_file.unlink(missing_ok=True)
        remove_tree(self._previous_directory)
        remove_tree(self.tree.aside(self.module))
        self.tree.change_marker(self.module).unlink(missing_ok=True)

    def _is_swapped_out(self) -> bool:
        """Return whether the old installation lies where the new one was built."""
        if not (self._swap_marker.exists() and self._built_aside.exists()):
            return False
        return self._swap_marker.read_text() == str(self._built_aside.stat().st_ino)


class TransactionInSandbox(Transaction):
    """What is left to do in a sandbox, whose worker has begun the real transaction and will commit it."""

    def __init__(self, tree: Tree, module: str, outbox: Outbox) -> None:
        super().__init__(tree, module)
        self._outbox = outbox
        self.staged_module_file = outbox.folder / "staged.lua"

    def begin(self, on_wait: Callable[[], object]) -> None:
        """The worker holds the lock."""

    def announce(self) -> int:
        (marker := self._outbox.folder / "begun").touch()
        return marker.stat().st_ctime_ns

    def keep_readers_out(self) -> None:
        """Nobody else sees this installation yet."""

    def set_previous_aside(self) -> None:
        """The previous installation is not seen here."""

    def commit(self, as_default: bool = False) -> None:
        self._outbox.module_file.write_bytes(self.staged_module_file.read_bytes())
        if as_default:
            self._outbox.default_mark.touch()
        self.is_committed = True

    def end(self) -> None:
        self.locks.release()


def _latest_build(tree: Tree, module: str) -> int:
    """Return the time of the module's latest record in the tree, and in those above and under it."""
    trees = [tree, *(each for each in installed_trees_in(tree.prefix) if are_related(each.subdir, tree.subdir))]
    statuses = filter(None, (status_if_present(each.record_path(module)) for each in trees))
    return max((status.st_mtime_ns for status in statuses), default=0)


def put_back_abandoned(tree: Tree, lmod: Path | None) -> None:
    """Restore each installation that a killed build has left set aside."""

    def give_up() -> None:
        raise Busy(str(tree.path))

    for module in tree.set_aside_modules():
        transaction = Transaction(tree, module, lmod)
        # Its build is alive, or it is a colleague's to restore.
        with contextlib.suppress(Busy, PermissionError):
            transaction.begin(on_wait=give_up)
            transaction.end()
