"""Opens a journal in a SQLite file or in PostgreSQL."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path

from suchlike.core.errors import InputError
from suchlike.core.urls import Url, as_url, shown, unsupported
from suchlike.data import connections
from suchlike.data.journal.store import Journal

_LOCK_SECONDS = 30


@contextmanager
def open_journal(place: str | PathLike[str], *, create: bool = False) -> Iterator[Journal]:
    """The journal at a path or a URL. Whatever fails while it is open raises InputError."""
    url, action = as_url(place), f"use the journal {shown(place)}"
    with _sqlite(Path(place), action, create) if url is None else _postgres(url, action) as journal:
        if create:
            journal.create()
        elif not journal.exists():
            raise _missing(place)
        journal.id()  # which checks its format
        yield journal


class _SQLiteJournal(Journal):
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        super().__init__(connection)
        self._path, self._file = path, path.stat()

    def create(self) -> None:
        if not self.exists() and self._execute("SELECT 1 FROM sqlite_master").fetchone():
            raise InputError(f"{self._path} is a database of other things. Choose another name.")
        self._execute("PRAGMA journal_mode = WAL")  # so that readers hold up no writer
        super().create()

    def exists(self) -> bool:
        return bool(self._execute("SELECT 1 FROM pragma_table_info('suchlike_journal')").fetchone())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._connection:
            self._execute("BEGIN IMMEDIATE")
            yield
        # SQLite would go on writing to a file that has been deleted.
        if not os.path.samestat(self._file, self._path.stat()):
            raise InputError(f"The journal {self._path} has been replaced by another file.")

    def _erase_traces(self) -> None:
        self._execute("PRAGMA wal_checkpoint(TRUNCATE)")


class _PostgresJournal(Journal):
    mark = "%s"

    def create(self) -> None:
        self._execute("SELECT pg_advisory_lock(hashtext('suchlike journal'))")
        super().create()  # which servers that start together must do in turn
        self._execute("SELECT pg_advisory_unlock_all()")

    def exists(self) -> bool:
        return self._execute("SELECT to_regclass('suchlike_journal')").fetchone()[0] is not None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._connection.transaction():
            yield


@contextmanager
def _sqlite(path: Path, action: str, create: bool) -> Iterator[Journal]:
    with connections.explained(action, sqlite3.Error, OSError):
        if not path.exists():
            if not create:
                raise _missing(path)
            path.touch(0o600)
        with closing(
            sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)
        ) as connection:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA secure_delete = ON")
            yield _SQLiteJournal(connection, path)


@contextmanager
def _postgres(url: Url, action: str) -> Iterator[Journal]:
    if url.service != "PostgreSQL":
        raise unsupported(url, "keep a journal in", "postgresql://")
    # By default a connection that the network has lost would be waited on for hours.
    patience = {"tcp_user_timeout": 15_000, "keepalives_idle": 10, "keepalives_interval": 2}
    with connections.postgres(url, action, **patience) as connection:
        connection.autocommit = True
        connection.execute("SET default_transaction_isolation = 'read committed'")
        connection.execute(f"SET lock_timeout = '{_LOCK_SECONDS}s'")
        # A machine that is cut off must not hold the writers' lock for ever.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{_LOCK_SECONDS}s'")
        if connection.execute("SHOW synchronous_commit").fetchone() == ("off",):
            connection.execute("SET synchronous_commit = on")
        yield _PostgresJournal(connection)


def _missing(place: str | PathLike[str]) -> InputError:
    return InputError(
        f"There is no journal at {shown(place)}. `suchlike serve --journal` starts one."
    )
