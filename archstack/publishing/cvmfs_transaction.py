"""One user's turn at a CernVM-FS repository. It publishes or aborts only a transaction that it can show to be its own.

The server does not say whose a transaction is. So ours holds a file with a random tag, which this user's state folder
names too. For the moment before that file is written, and for a rollback, the sign is that the transaction is empty
and was opened while our call of the server was running.
"""

import contextlib
import os
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from archstack.errors import ArchstackError, first_of
from archstack.plumbing.files import write_atomically
from archstack.plumbing.locks import Busy, Lock, is_held
from archstack.publishing.cvmfs_host import Mounts, processes_in
from archstack.publishing.cvmfs_server import ALREADY_OPEN, LEASE_BUSY, Answer, Patience, Server

MARKER = ".archstack-transaction"
SECONDS_THE_SERVER_GIVES_READERS = 60
_SECONDS_FROM_SIGN_OF_LIFE_TO_DEATH = 0.5
_MOST_NAMED = 10
# The script outlives our process, so a transaction is marked even if that is killed.
_OPEN_AND_MARK = 'cvmfs_server transaction "$1" || exit; echo "$2" >"$3" || { cvmfs_server abort -f "$1"; exit 1; }'


class Turn:
    def __init__(self, mounts: Mounts, wait_seconds: float, say: Callable[[str], None]) -> None:
        self._mounts, self._say, self._patience = mounts, say, Patience(wait_seconds, say)
        self.server = Server(mounts.name, self.state_file("server"), self._patience)
        self._tag_file = self.state_file("tag")
        # The last time at which a call that opens a transaction was known to be running.
        self._opening_file = self.state_file("opening")

    def state_file(self, kind: str) -> Path:
        folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "archstack")
        return folder.absolute() / f"{self._mounts.name}.{kind}"

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        """Take the turn, with the mounts at the latest revision and nothing left of a killed publisher."""
        lock = Lock(self.state_file("lock"))
        try:
            for _ in self._patience.attempts(lambda: "Another publisher on this host is at work"):
                with contextlib.suppress(Busy):
                    lock.acquire(seconds=0)
                    # A cvmfs_server may have outlived its publisher.
                    if not is_held(self.server.lock):
                        break
                    lock.release()
            self._abort_if_ours()
            self._refresh()
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def transaction(self, revision: Callable[[], int]) -> Iterator[str]:
        """Open a transaction for the next revision, and yield its tag. Unless it is published, it is aborted."""
        self._wait_for_users()
        marker = str(self._mounts.writable / MARKER)
        try:
            for _ in self._patience.attempts(self._others_transaction):
                tag = f"archstack-{revision()}-{secrets.token_hex(4)}"
                write_atomically(self._tag_file, tag)
                answer = self._call_that_opens("transaction", _OPEN_AND_MARK, self._mounts.name, tag, marker)
                if answer.status not in (ALREADY_OPEN, LEASE_BUSY) and not answer.is_publishing:
                    break
            answer.check()
            with self._without_overlays():
                yield tag
        finally:
            if not is_held(self.server.lock):
                self._abort_if_ours()

    def publish(self, tag: str, message: str) -> None:
        is_inside = Path.cwd().is_relative_to(self._mounts.writable)
        with contextlib.chdir("/") if is_inside else contextlib.nullcontext():
            while True:
                if not self._is_marked():
                    raise ArchstackError("Someone else has ended this transaction. Run this again.")
                answer = self.server.ask("publish", "-a", tag, "-m", message, "-f")
                if not (answer.status and "writable file descriptors" in answer.output and self._wait_for_writers()):
                    break
        if not answer.status:
            self._tag_file.unlink()
            # Through a gateway, the mounts stay at the old revision until this.
            self.server.ask("tag", "-l", "-x")
            return
        # It may have failed before or after the commit, and before or after closing the transaction.
        self._abort_if_ours()
        if tag not in self.server.tags().split():
            answer.check()
        self._say(f"note: the revision is published, although cvmfs_server then failed: {answer.output.strip()}")

    def roll_back_to(self, tag: str) -> None:
        """Have the server go back to the tag, unless someone publishes while this waits: that would be lost too."""
        before = self.server.tags()
        for _ in self._patience.attempts(self._others_transaction):
            if self.server.is_in_transaction:
                continue
            self._wait_for_users()
            with self._without_overlays():
                if self.server.tags() != before:
                    raise ArchstackError(
                        f"Someone has published to {self._mounts.name} meanwhile, and a rollback would drop that too. "
                        "Nothing was changed. To go back all the same, run this again."
                    )
                script = 'cvmfs_server rollback -t "$2" -f "$1"'
                answer = self._call_that_opens("rollback", script, self._mounts.name, tag)
            if not (answer.is_publishing or (answer.status and "in a transaction" in answer.output)):
                break
        answer.check()

    def _others_transaction(self) -> str:
        return f"Someone else has a transaction open on {self._mounts.name}"

    def _refresh(self) -> None:
        # Behind a gateway, even listing the tags may remount the repository.
        with self._without_overlays() if self.server.has_gateway else contextlib.nullcontext():
            self.server.tags()
        if not self._mounts.are_mounted:
            with self.transaction(lambda: 0):
                pass

    def _call_that_opens(self, command: str, script: str, *arguments: str) -> Answer:
        was_open = self._mounts.transaction_flag.exists()

        def give_sign_of_life() -> None:
            if not was_open:
                write_atomically(self._opening_file, str(time.time()))

        answer = self.server.call(command, script, *arguments, meanwhile=give_sign_of_life)
        # A negative status, or one above 128, tells of a kill.
        if 0 <= answer.status <= 128:
            self._opening_file.unlink(missing_ok=True)
        return answer

    def _abort_if_ours(self) -> None:
        """An administrator may have aborted ours, and opened their own."""
        if self._is_ours() and self.server.is_in_transaction:
            with self._without_overlays():
                if self._is_ours() and "not in a transaction" not in (answer := self.server.ask("abort", "-f")).output:
                    answer.check()
        self._tag_file.unlink(missing_ok=True)
        self._opening_file.unlink(missing_ok=True)

    def _is_ours(self) -> bool:
        return self._is_marked() or self._was_cut_off_in_opening()

    def _is_marked(self) -> bool:
        """Return whether our tag is among the changes that are not published. The marker stays once it is."""
        if not self._tag_file.exists():
            return False
        tag, mounts = self._tag_file.read_text().strip(), self._mounts
        if _names(mounts.changes, tag):
            return True
        return mounts.are_mounted and _names(mounts.writable, tag) and not _names(mounts.committed, tag)

    def _was_cut_off_in_opening(self) -> bool:
        try:
            death = float(self._opening_file.read_text()) + _SECONDS_FROM_SIGN_OF_LIFE_TO_DEATH
            is_empty = not any(path.name != MARKER or path.stat().st_size for path in self._mounts.changes.iterdir())
            return is_empty and self._mounts.transaction_flag.stat().st_mtime <= death
        except (OSError, ValueError):
            return False

    @contextlib.contextmanager
    def _without_overlays(self) -> Iterator[None]:
        """Wait for the overlays on the repository, and keep new ones out. A remount would hang until they end."""
        lock = Lock(self._mounts.overlay_lock)

        def obstacle() -> str:
            users = _listed(self._mounts.overlays()) or "an `archstack overlay`, a bot's job or another publisher"
            return f"CernVM-FS cannot remount {self._mounts.name} while an overlay on this host uses it: {users}"

        try:
            for _ in self._patience.attempts(obstacle):
                with contextlib.suppress(Busy):
                    lock.acquire(seconds=0)
                    if not self._mounts.overlays():
                        break
                    lock.release()
            yield
        finally:
            lock.release()

    def _wait_for_users(self) -> None:
        """Wait for whatever would stop the server, before a transaction keeps others out."""
        with self._without_overlays():
            self._wait_for_writers()
        mount = self._mounts.writable

        def inside() -> str:
            return f"These processes are inside {mount}: {_listed(processes_in(mount, writing=False))}"

        if self._patience.seconds < SECONDS_THE_SERVER_GIVES_READERS:
            for _ in self._patience.attempts(inside):
                if not processes_in(mount, writing=False):
                    break
        elif processes_in(mount, writing=False):
            self._say(f"{inside()}. CernVM-FS waits a minute for them, and then remounts the repository under them.")

    def _wait_for_writers(self) -> bool:
        """Wait until the server would find no file open for writing. Return whether there was one."""
        mount, had_writers = self._mounts.writable, False

        def obstacle() -> str:
            writers = _listed(processes_in(mount, writing=True))
            return f"CernVM-FS cannot publish while these processes write under {mount}: {writers}"

        for _ in self._patience.attempts(obstacle):
            if not processes_in(mount, writing=True):
                break
            had_writers = True
        return had_writers


def _names(folder: Path, tag: str) -> bool:
    """Return whether the folder's marker names the tag."""
    return os.access(folder / MARKER, os.R_OK) and (folder / MARKER).read_text().strip() == tag


def _listed(processes: list[str]) -> str:
    return ", ".join(first_of(processes, _MOST_NAMED))
