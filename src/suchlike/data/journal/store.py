"""The journal's tables, in SQL that SQLite and PostgreSQL both take.

Each row has a *serial*: the microsecond of its arrival, or the next one that is free. Writers take
serials under one lock, so rows become visible in that order, and one number tells a reader where
it stopped. Answers are many, so they are stored in blocks, as JSON lines.
"""

import json
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from suchlike.core.errors import InputError
from suchlike.data.units import DAY

RETENTION_DAYS = 90

_FORMAT = 1
_EVENTS_AT_ONCE, _BLOCKS_AT_ONCE = 20_000, 200
_TABLES = (
    "suchlike_journal (id TEXT NOT NULL, format BIGINT NOT NULL, last_serial BIGINT NOT NULL)",
    "suchlike_events (serial BIGINT PRIMARY KEY, id TEXT UNIQUE, user_id TEXT NOT NULL, "
    "item TEXT NOT NULL, type TEXT, time BIGINT NOT NULL, request TEXT)",
    "suchlike_answers (serial BIGINT PRIMARY KEY, lines TEXT NOT NULL)",
)


class Entry(NamedTuple):
    """One event."""

    id: str | None
    user: str
    item: str
    type: str | None
    time: int  # microseconds since 1970, UTC
    request: str | None  # the answer that led to it
    serial: int = 0  # once it is stored


def now() -> int:
    return time.time_ns() // 1000


class Journal(ABC):
    """One connection to a journal, for one thread."""

    mark = "?"  # the driver's placeholder

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """What the block wrote is on the disk when it ends."""

    def create(self) -> None:
        if self.exists():
            return
        with self.transaction():
            for table in _TABLES:
                self._execute(f"CREATE TABLE IF NOT EXISTS {table}")
            self._execute(
                "INSERT INTO suchlike_journal SELECT ?, ?, 0 "
                "WHERE NOT EXISTS (SELECT 1 FROM suchlike_journal)",
                *(secrets.token_hex(8), _FORMAT),
            )

    def id(self) -> str:
        """By which a model remembers how far it has read, wherever the journal is moved."""
        id, format = self._execute("SELECT id, format FROM suchlike_journal").fetchone()
        if format > _FORMAT:
            raise InputError("A newer release wrote this journal. Upgrade suchlike.")
        return str(id)

    def append(self, batches: Sequence[Sequence[Entry]], answers: str = "") -> list[int]:
        """Store events and answers in one transaction. Counts each batch's new events."""
        insert = "INSERT INTO suchlike_events VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        insert, cursor, counts = insert.replace("?", self.mark), self._connection.cursor(), []
        with self.transaction():
            serial = self._take_serials(1 + sum(map(len, batches)))
            if answers:
                self._execute("INSERT INTO suchlike_answers VALUES (?, ?)", serial, answers)
            for batch in batches:
                rows = [(serial + at, *entry[:-1]) for at, entry in enumerate(batch, 1)]
                cursor.executemany(insert, rows)
                counts.append(max(cursor.rowcount, 0))
                serial += len(batch)
        return counts

    def events(self, after: int = 0) -> Iterator[list[Entry]]:
        """The events past a serial, in order, some at a time."""
        columns = "id, user_id, item, type, time, request"
        for rows in self._pages(columns, "suchlike_events", after, _EVENTS_AT_ONCE):
            yield list(map(Entry._make, rows))

    def serial_before_last(self, count: int) -> int:
        """The serial past which only `count` events lie, or 0."""
        query = "SELECT serial FROM suchlike_events ORDER BY serial DESC LIMIT 1 OFFSET ?"
        return next((int(serial) for (serial,) in self._execute(query, count).fetchall()), 0)

    def answers(self, after: int = 0) -> Iterator[str]:
        """The answers past a serial, in order, as JSON lines."""
        for rows in self._pages("lines", "suchlike_answers", after, _BLOCKS_AT_ONCE):
            yield "".join(lines for lines, _ in rows)

    def users(self) -> set[str]:
        """Everyone whom an event or an answer names."""
        from suchlike.data.journal.frames import visitors

        rows = self._execute("SELECT DISTINCT user_id FROM suchlike_events")
        return {user for (user,) in rows}.union(*map(visitors, self.answers()))

    def forget(self, among: Callable[[Iterable[str]], Collection[str]]) -> None:
        """Delete the events and answers of those users whom `among` picks."""
        from suchlike.data.journal.frames import visitors

        if not (users := set(among(self.users()))):
            return
        for some in _chunks(sorted(users), 500):
            marks = ", ".join("?" * len(some))
            self._execute(f"DELETE FROM suchlike_events WHERE user_id IN ({marks})", *some)
        for rows in self._pages("lines", "suchlike_answers", 0, _BLOCKS_AT_ONCE):
            if users.isdisjoint(visitors("".join(lines for lines, _ in rows))):
                continue
            for lines, serial in rows:
                if (kept := _without(lines, users)) != lines:
                    update = "UPDATE suchlike_answers SET lines = ? WHERE serial = ?"
                    self._execute(update, kept, serial)
        self._erase_traces()

    def expire(self) -> None:
        """Delete what is older than the retention."""
        for table in "suchlike_events", "suchlike_answers":
            self._execute(f"DELETE FROM {table} WHERE serial < ?", now() - RETENTION_DAYS * DAY)

    def _erase_traces(self) -> None:  # noqa: B027
        """Overwrite deleted rows, where the database does not see to that itself."""

    def _take_serials(self, count: int) -> int:
        """The first of `count` new serials. The update holds the lock until the commit."""
        self._execute(
            "UPDATE suchlike_journal "
            "SET last_serial = ? + CASE WHEN last_serial > ? THEN last_serial ELSE ? END",
            *(count, moment := now(), moment),
        )
        (last,) = self._execute("SELECT last_serial FROM suchlike_journal").fetchone()
        return int(last) - count + 1

    def _pages(self, columns: str, table: str, after: int, size: int) -> Iterator[list[Any]]:
        query = f"SELECT {columns}, serial FROM {table} WHERE serial > ? ORDER BY serial LIMIT ?"
        while rows := self._execute(query, after, size).fetchall():
            yield rows
            if len(rows) < size:
                return
            after = rows[-1][-1]

    def _execute(self, statement: str, *values: object) -> Any:
        return self._connection.execute(statement.replace("?", self.mark), values)


def _chunks(texts: list[str], size: int) -> Iterator[list[str]]:
    return (texts[at : at + size] for at in range(0, len(texts), size))


def _without(lines: str, users: set[str]) -> str:
    def is_kept(line: str) -> bool:
        answer = json.loads(line)
        return users.isdisjoint([answer.get("user"), answer.get("visitor")])

    return "".join(f"{line}\n" for line in lines.split("\n")[:-1] if is_kept(line))
