"""Pairs each SQL query among the options with the database that it reads."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypedDict

from suchlike.core.errors import InputError
from suchlike.core.options import Option
from suchlike.core.urls import as_url, shown


class QueryKeywords(TypedDict, total=False):
    """Which rows to read from a database. A model records none of them."""

    query: Annotated[str | None, Option("SQL", "The events, from a database.")]
    catalog_query: Annotated[
        str | None, Option("SQL", "The catalogue, from --catalog or the events' database.")
    ]
    labels_query: Annotated[str | None, Option("SQL", "The labels, likewise.")]


@dataclass(frozen=True)
class DatabaseQuery:
    """A source of rows, which shows no password when it is printed."""

    database: str = field(repr=False)
    sql: str | None
    flag: str = "--query"

    def __str__(self) -> str:
        return shown(self.database)


def database_kind(source: object) -> str | None:
    """PostgreSQL, MySQL, SQLite or DuckDB, or None for any other source."""
    if url := as_url(source):
        return url.service if url.service in ("PostgreSQL", "MySQL") else None
    if isinstance(source, (str, os.PathLike)):
        with suppress(OSError, ValueError):
            if Path(source).is_file():
                with Path(source).open("rb") as file:
                    start = file.read(16)
                if start == b"SQLite format 3\0":
                    return "SQLite"
                if start[8:12] == b"DUCK" and b"\0" in start[12:]:
                    return "DuckDB"
    return None


def with_queries(
    options: dict[str, Any], defaults: Mapping[str, Any], events: Any, **others: Any
) -> list[Any]:
    """The events and the other sources, with their queries, which are taken out of `options`.

    `query` goes with the events, and `catalog_query` with the source named `catalog`. If that is
    not given, its query reads the first database that is. `defaults` are a settings file's: its
    queries apply only to databases, so that one file serves for exports too.
    """
    for name, source in others.items():
        if source is None and database_kind(defaults.get(name)):
            others[name] = defaults[name]
    first = _database_in([part for each in (events, *others.values()) for part in _parts(each)])
    sources = []
    for key, source in {"query": events, **{f"{n}_query": s for n, s in others.items()}}.items():
        sql = options.pop(key, None)
        target = first if source is None and key != "query" else source
        if sql is None and _database_in(target):
            sql = defaults.get(key)
        flag = f"--{key.replace('_', '-')}"
        sources.append(_queried(source if sql is None else target, sql, flag))
    return sources


def _queried(source: Any, sql: object, flag: str) -> Any:
    if sql is not None and not isinstance(sql, str):
        raise InputError(f"{flag} must be the text of a SELECT statement.")
    parts = _parts(source)
    if _database_in(parts):
        queried = [DatabaseQuery(str(p), sql, flag) if database_kind(p) else p for p in parts]
        return queried if isinstance(source, (list, tuple)) else queried[0]
    if sql is None:
        return source
    for path in parts:
        if isinstance(path, (str, os.PathLike)) and not (as_url(path) or Path(path).exists()):
            raise InputError(f"There is no database {path}.")
    raise InputError(
        f"{flag} needs a database: a postgresql:// or mysql:// URL, or a file of SQLite or DuckDB."
    )


def _database_in(source: Any) -> Any:
    return next(filter(database_kind, _parts(source)), None)


def _parts(source: Any) -> list[Any]:
    return list(source) if isinstance(source, (list, tuple)) else [source]
