"""All that the bot must not forget, in SQLite."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from archstack.errors import InputError
from archstack.plumbing import stored
from bot.results import Result

SCHEMA_VERSION = 1
PLAN = "plan"  # in place of a job's target
# GitHub delivers an event again for three days.
SECONDS_TO_KEEP_EVENTS = 7 * 86400
MAX_ANSWERS = 5

_SCHEMA = """
CREATE TABLE events (id TEXT PRIMARY KEY, repository TEXT, number INTEGER, received REAL, is_handled INTEGER DEFAULT 0);
CREATE INDEX pending_events ON events (repository, number) WHERE NOT is_handled;
CREATE TABLE repositories (name TEXT PRIMARY KEY, first_seen REAL, polled REAL);
CREATE TABLE pulls (repository TEXT, number INTEGER, state TEXT, is_shown INTEGER, PRIMARY KEY (repository, number));
CREATE TABLE commands (repository TEXT, id TEXT, PRIMARY KEY (repository, id));
CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, repository TEXT, number INTEGER, state TEXT, is_live INTEGER);
CREATE INDEX jobs_of_pull ON jobs (repository, number);
CREATE INDEX live_jobs ON jobs (is_live);
"""


class PullId(NamedTuple):
    repository: str
    number: int

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


@dataclass
class Pull:
    id: PullId
    head: str = ""
    head_seen: float = 0  # by the forge's clock, as are all times of commands
    is_open: bool = True
    synced: float = 0
    answers: list[list[str]] = field(default_factory=list)  # each a question and its answer
    deploying: dict[str, Any] | None = None
    comment: int | None = None
    shown: dict[str, str] = field(default_factory=dict)  # what the comment and each status were last set to

    def answer(self, question: str, text: str) -> None:
        self.answers = [*self.answers, [question, text]][-MAX_ANSWERS:]


@dataclass
class Job:
    pull: PullId
    commit: str
    target: str
    node: str | None = None
    variables: list[str] = field(default_factory=list)
    stage: str = "fetch"
    handle: str | None = None  # the scheduler's, once the stage has been started
    state: str = "waiting"  # running or cancelling; in the end passed, failed, nothing or cancelled
    detail: str = ""
    encoded_result: str = Result().encode()
    restarts: int = 0
    ended: float = 0
    deployed: int | None = None  # the revision
    id: int = 0
    replacements: list[str] = field(default_factory=list)  # the modules for --accept-replacement

    @property
    def is_live(self) -> bool:
        return self.state in ("waiting", "running", "cancelling")

    @property
    def result(self) -> Result:
        return Result.decode(self.encoded_result)

    def cancel(self, why: str) -> None:
        self.state, self.detail = "cancelling", why


class Store:
    """The threads of the server share one connection, so that none of them sleeps on SQLite's own lock."""

    def __init__(self, folder: Path) -> None:
        path, self._lock = folder / "bot.sqlite", threading.RLock()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            version = self._query("PRAGMA user_version")[0][0]
            stored.refuse_later(version, SCHEMA_VERSION, path)
            self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            if not version:
                self._database.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT")
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"Cannot use {path}: {error}. Check state_folder, or restore it from a backup.") from error

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._database:
            self._query("BEGIN IMMEDIATE")
            yield

    def add_event(self, id: str, pull: PullId) -> bool:
        """False if it has come before."""
        with self._lock:
            statement = "INSERT OR IGNORE INTO events (id, repository, number, received) VALUES (?, ?, ?, ?)"
            return bool(self._database.execute(statement, (id, *pull, time.time())).rowcount)

    def pending_events(self) -> dict[PullId, int]:
        """Each pull request that has some, and the last of them."""
        rows = self._query(
            "SELECT repository, number, max(rowid) FROM events WHERE NOT is_handled GROUP BY 1, 2 ORDER BY 3"
        )
        return {PullId(repository, number): last for repository, number, last in rows}

    def finish_events(self, pull: PullId, last: int) -> None:
        pending = "NOT is_handled AND repository = ? AND number = ? AND rowid <= ?"
        self._query(f"UPDATE events SET is_handled = 1 WHERE {pending}", *pull, last)

    def forget_old_events(self) -> None:
        self._query("DELETE FROM events WHERE is_handled AND received < ?", time.time() - SECONDS_TO_KEEP_EVENTS)

    def repository(self, name: str) -> tuple[float, float] | None:
        """When the bot first saw it, and last polled it."""
        return next(iter(self._query("SELECT first_seen, polled FROM repositories WHERE name = ?", name)), None)

    def save_poll(self, name: str, now: float) -> None:
        self._query(
            "INSERT INTO repositories VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE SET polled = ?", name, *[now] * 3
        )

    def claim_command(self, repository: str, id: str) -> bool:
        """True the first time."""
        with self._lock:
            return bool(
                self._database.execute("INSERT OR IGNORE INTO commands VALUES (?, ?)", (repository, id)).rowcount
            )

    def pull(self, id: PullId) -> Pull:
        rows = self._query("SELECT state FROM pulls WHERE repository = ? AND number = ?", *id)
        if rows:
            return Pull(**{**json.loads(rows[0][0]), "id": id})
        return Pull(id)

    def save_pull(self, pull: Pull, is_shown: bool = False) -> None:
        self._query("REPLACE INTO pulls VALUES (?, ?, ?, ?)", *pull.id, json.dumps(asdict(pull)), is_shown)

    def unshown_pulls(self) -> list[Pull]:
        return [
            self.pull(PullId(*row)) for row in self._query("SELECT repository, number FROM pulls WHERE NOT is_shown")
        ]

    def jobs_of(self, pull: PullId) -> list[Job]:
        return self._jobs("repository = ? AND number = ?", *pull)

    def live_jobs(self) -> list[Job]:
        return self._jobs("is_live = 1")

    def job(self, id: int) -> Job | None:
        return next(iter(self._jobs("id = ?", id)), None)

    def save_job(self, job: Job) -> None:
        with self._lock:
            self._query("UPDATE pulls SET is_shown = 0 WHERE repository = ? AND number = ?", *job.pull)
            values = (job.id or None, *job.pull, json.dumps(asdict(job)), job.is_live)
            job.id = self._database.execute("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?)", values).lastrowid or 0

    def _jobs(self, condition: str, *values: object) -> list[Job]:
        rows = self._query(f"SELECT id, repository, number, state FROM jobs WHERE {condition} ORDER BY id", *values)
        return [Job(**{**json.loads(state), "id": id, "pull": PullId(*pull)}) for id, *pull, state in rows]

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()


def latest_by_target(jobs: list[Job], commit: str) -> dict[str, Job]:
    return {job.target: job for job in jobs if job.commit == commit}
