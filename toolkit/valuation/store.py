"""Utility values in an SQLite file, so that a run can resume and a larger one reuse them.

Format 1: ``games(id, key)`` has a row for each utility, keyed as in ``store_keys.py``, and
``utilities(game, coalition, value)`` its scores. A coalition is its members as bits, the first
player lowest, or past 128 players the 16-byte BLAKE2b digest of those bits.
"""

import contextlib
import hashlib
import math
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from multiagentic.models.games.coalitions import packed_keys
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"MAut")
_SAVE_EVERY = 0.5  # seconds
_MAX_PACKED = 128  # players
_SCHEMA = (
    "CREATE TABLE games (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE)",
    "CREATE TABLE utilities (game INTEGER NOT NULL REFERENCES games, coalition BLOB NOT NULL,"
    " value REAL NOT NULL, PRIMARY KEY (game, coalition)) WITHOUT ROWID",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)


def coalition_keys(coalitions: Bools) -> list[bytes]:
    if coalitions.shape[1] <= _MAX_PACKED:
        return packed_keys(coalitions)
    return [hashlib.blake2b(bits, digest_size=16).digest() for bits in packed_keys(coalitions)]


def decoded_coalitions(keys: list[bytes], n: int) -> Bools:
    """The coalitions with these keys, or none if the keys are digests."""
    if n > _MAX_PACKED:
        return np.zeros((0, n), dtype=bool)
    packed = np.frombuffer(b"".join(keys), dtype=np.uint8).reshape(-1, math.ceil(n / 8))
    return np.unpackbits(packed, axis=1, count=n, bitorder="little").astype(bool)


class UtilityStore:
    """One utility's values. No connection stays open, so several runs can share a file."""

    def __init__(self, path: str | os.PathLike[str], key: str) -> None:
        self.path = Path(path).absolute()
        self._key = key
        self._saved_at = time.monotonic()
        self._unsaved: dict[bytes, float] = {}

    def load(self) -> dict[bytes, float]:
        with self._transaction() as database:
            query = "SELECT coalition, value FROM utilities JOIN games ON game = id WHERE key = ?"
            scores = dict(database.execute(query, (self._key,)))
            if not all(isinstance(x, float) and math.isfinite(x) for x in scores.values()):
                raise sqlite3.DataError("a score in it is damaged; delete the file")
            return scores

    def add(self, values: Iterable[tuple[bytes, float]]) -> None:
        self._unsaved.update(values)
        if time.monotonic() - self._saved_at > _SAVE_EVERY:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            with self._transaction() as database:
                database.execute("INSERT OR IGNORE INTO games (key) VALUES (?)", (self._key,))
                found = database.execute("SELECT id FROM games WHERE key = ?", (self._key,))
                (game,) = found.fetchone()
                rows = ((game, *pair) for pair in sorted(self._unsaved.items()))
                database.executemany("INSERT OR IGNORE INTO utilities VALUES (?, ?, ?)", rows)
        self._unsaved = {}
        self._saved_at = time.monotonic()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = sqlite3.connect(self.path, timeout=60, isolation_level=None)
            with contextlib.closing(connection) as database, database:
                database.execute("BEGIN IMMEDIATE")
                self._create_or_check_schema(database)
                yield database
        except sqlite3.Error as error:
            raise InputError(f"{self.path} cannot serve as a store: {error}") from None

    def _create_or_check_schema(self, database: sqlite3.Connection) -> None:
        application, version, tables = (
            database.execute(query).fetchone()[0]
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if (application, tables) == (0, 0):
            for statement in _SCHEMA:
                database.execute(statement)
        elif application != _APPLICATION_ID:
            raise InputError(f"{self.path} is another program's database; name a new file")
        elif version != VERSION:
            raise InputError(f"{self.path} has store format {version}; upgrade multiagentic")
