"""The last record of each number in two streams, paired in order.

Reruns can repeat any number at any distance, and a pipe cannot be read twice. So the records go through a temporary
SQLite database, which keeps a small cache in memory and the rest in a file that has no name.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Literal

from archstack.errors import InputError

CACHE_KIB = 2048


@dataclass(frozen=True)
class Extent:
    count: int
    repeats: int
    first: int | None
    last: int | None


class Latest:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def load(self, side: Literal["a", "b"], records: Iterable[tuple[int, bytes]]) -> Extent:
        self._database.execute(f"CREATE TABLE spill.{side} (number INTEGER PRIMARY KEY, record BLOB)")
        read = self._database.executemany(f"REPLACE INTO {side} VALUES (?, ?)", records).rowcount
        count, first, last = self._database.execute(f"SELECT count(*), min(number), max(number) FROM {side}").fetchone()
        return Extent(count, read - count, first, last)

    def pairs(self) -> Iterator[tuple[int, bytes, bytes]]:
        # CROSS fixes a as the outer loop, which gives the order without a sort.
        query = "SELECT a.number, a.record, b.record FROM a CROSS JOIN b USING (number) ORDER BY a.number"
        return self._database.execute(query)


@contextmanager
def latest_records() -> Iterator[Latest]:
    try:
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
            # Some builds of SQLite keep temporary databases in memory unless told so before one is opened.
            database.executescript(
                f"""PRAGMA temp_store = FILE; ATTACH '' AS spill;
                PRAGMA spill.journal_mode = OFF; PRAGMA spill.cache_size = -{CACHE_KIB}; BEGIN"""
            )
            yield Latest(database)
    except sqlite3.OperationalError as error:
        raise InputError(
            f"Cannot keep the trajectories in a temporary file: {error}. Set TMPDIR to a folder with free space."
        ) from error
