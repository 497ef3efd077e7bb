"""Run `cvmfs_server`, and know what its answers mean."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from archstack.errors import ArchstackError
from archstack.plumbing.locks import start_holding

ALREADY_OPEN, LEASE_BUSY = 17, 16
SECONDS_BEFORE_A_WORD, SECONDS_BETWEEN_WORDS = 5, 60
# However small --wait is, the server may be silent for this long, since its work takes time too.
SECONDS_OF_WORK = 20
_SECONDS_BETWEEN_SIGNS_OF_LIFE = 0.2


class StillRunning(ArchstackError):
    """The server has not answered in time. It goes on, so what it was asked for may yet happen."""


@dataclass
class Patience:
    """The time that one command may spend waiting, for all its obstacles together."""

    seconds: float
    say: Callable[[str], None]

    def attempts(self, obstacle: Callable[[], str]) -> Iterator[None]:
        """Yield for each try. Say what is in the way after the first, and raise that when the time is up."""
        yield
        self.say(f"{obstacle()}. Waiting...")
        pause = 0.1
        while self.seconds > 0:
            begun = time.monotonic()
            time.sleep(min(pause, self.seconds))
            pause = min(2, pause * 1.5)
            yield
            self.seconds -= time.monotonic() - begun
        raise ArchstackError(f"{obstacle()}. Try again, or raise --wait.")


@dataclass(frozen=True)
class Answer:
    command: str  # such as "transaction software.example.org"
    status: int
    output: str

    @property
    def is_publishing(self) -> bool:
        """Return whether it failed only because another publisher is in the middle of `publish`."""
        return self.status != 0 and "is currently publishing" in self.output

    def check(self) -> str:
        """Return the output, or raise the failure with its remedy."""
        if self.status == 0:
            return self.output
        name, remedy = self.command.rpartition(" ")[2], ""
        # The repository was unmounted during a transaction, which only `abort` clears.
        if "cannot be repaired" in self.output:
            remedy = f" That transaction is not this user's. Its owner can drop it with `cvmfs_server abort {name}`."
        elif re.search("bad whitelist|whitelist.*expired", self.output):
            remedy = f" Its whitelist has probably expired. Run `cvmfs_server resign {name}`."
        raise ArchstackError(f"`cvmfs_server {self.command}` failed: {self.output.strip()}{remedy}")


@dataclass
class Server:
    name: str  # of the repository
    lock: Path  # held by each call until it ends, even if this process is killed
    patience: Patience

    def ask(self, *arguments: str) -> Answer:
        """Run one command on the repository, once nobody else is publishing."""
        for _ in self.patience.attempts(lambda: f"Someone else is publishing to {self.name}"):
            answer = self.call(arguments[0], 'cvmfs_server "$@"', *arguments, self.name)
            if not answer.is_publishing:
                break
        return answer

    def tags(self) -> str:
        """Return the list of tags. This also mounts the repository, and brings a gateway's publisher up to date."""
        return self.ask("tag", "-l", "-x").check()

    @property
    def has_gateway(self) -> bool:
        return bool(re.search(r" / gw\b", self._description()))

    @property
    def is_in_transaction(self) -> bool:
        return "in transaction" in self._description()

    def _description(self) -> str:
        rows = self.call("list", "cvmfs_server list").output.splitlines()
        return next((row for row in rows if row.startswith(f"{self.name} ")), "")

    def call(self, command: str, script: str, *arguments: str, meanwhile: Callable[[], None] = lambda: None) -> Answer:
        """Run a shell script that calls the server. It is never cut short, since that can break the mount."""
        # With `exit`, the shell stays to hold the lock.
        words = ["/bin/sh", "-c", f"{script}; exit $?", "sh", *arguments]
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            meanwhile()
            # The server refuses to run from inside the repository.
            process = start_holding(self.lock, words, cwd="/", start_new_session=True, **streams)
            try:
                self._watch(process, command, output, meanwhile)
            except (KeyboardInterrupt, SystemExit):
                self._watch(process, command, output, meanwhile)
                raise
            output.seek(0)
            return Answer(f"{command} {self.name}", process.returncode, output.read())

    def _watch(
        self, process: subprocess.Popen[bytes], command: str, output: IO[str], meanwhile: Callable[[], None]
    ) -> None:
        """Wait for the server, and say so. Leave it to itself once it has been silent for too long."""
        running = f"`cvmfs_server {command} {self.name}` is still running"
        causes = "It waits a minute for any user's shell inside the repository, and for as long as any overlay is on it"
        size, last_heard = 0, time.monotonic()
        next_word = last_heard + SECONDS_BEFORE_A_WORD
        while True:
            try:
                process.wait(_SECONDS_BETWEEN_SIGNS_OF_LIFE)
                return
            except subprocess.TimeoutExpired:
                meanwhile()
            now = time.monotonic()
            if (written := os.fstat(output.fileno()).st_size) > size:
                size, last_heard = written, now
            if now - last_heard > max(self.patience.seconds, SECONDS_OF_WORK):
                raise StillRunning(f"{running}, and was left to end. {causes}. Run this again to learn its result.")
            if now > next_word:
                self.patience.say(f"{running}. {causes}. Waiting...")
                next_word = now + SECONDS_BETWEEN_WORDS
