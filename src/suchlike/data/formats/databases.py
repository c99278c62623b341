"""The result of a read-only query of PostgreSQL, MySQL, SQLite or DuckDB.

A query runs once, and its batches go to a temporary file. Every pass over the table then sees the
same rows, and the server holds no transaction open while a model is fitted.
"""

import io
import re
import sqlite3
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import Any
from uuid import UUID

import polars as pl

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.core.extras import require_extra
from suchlike.core.urls import Url, as_url
from suchlike.data import connections
from suchlike.data.reading.queries import DatabaseQuery, database_kind
from suchlike.data.reading.table import LINE, SAMPLE_ROWS, Table, distinct_names, listed

Frames = Generator[pl.DataFrame]

_BATCH_CELLS = 400_000
_TRAILING_SEMICOLON = re.compile(r";(?:[\s;]|--[^\n']*+)*+\Z")
_POSTGRES_BOOLEAN = 16
_TABLE_NAMES = {
    "PostgreSQL": "SELECT table_name FROM information_schema.tables "
    "WHERE table_schema = ANY(current_schemas(false))",
    "MySQL": "SHOW TABLES",
    "SQLite": "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')",
    "DuckDB": "SHOW TABLES",
}


def query_table(query: DatabaseQuery) -> Table:
    kind = str(database_kind(query.database))

    def run(sql: str) -> Frames:
        place = as_url(query.database) or Path(query.database)
        return _READERS[kind](place, sql, f"run {query.flag} on {query}")

    if query.sql is None or not query.sql.strip():
        names = sorted(pl.concat(run(_TABLE_NAMES[kind])).to_series())
        tables = f"the tables {listed(names)}" if names else "no tables"
        raise InputError(
            f"{query} is a {kind} database with {tables}. "
            f'Say which rows to read, as in {query.flag} "SELECT * FROM name".'
        )
    with progress.task(f"Querying {query}") as advance, closing(run(query.sql)) as frames:
        return _spooled(str(query), frames, advance)


def _spooled(name: str, frames: Frames, advance: progress.Advance) -> Table:
    """A table that reads the frames from a file with no name, which lasts as long as it does."""
    file, sizes, rows = TemporaryFile(), list[int](), 0  # noqa: SIM115

    def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
        start, row = 0, 1
        for size in sizes:
            file.seek(start)
            frame = pl.read_ipc(file.read(size), columns=None if rest else list(columns))
            yield frame.with_row_index(LINE, row)
            start, row = start + size, row + len(frame)

    weakref.finalize(read, file.close)
    sample = next(frames)
    for frame in frames:
        if not sizes:
            sample = frame.head(SAMPLE_ROWS)
        frame.write_ipc(buffer := io.BytesIO(), compression="lz4")
        with connections.explained(f"keep the rows of {name} in {gettempdir()} (TMPDIR)", OSError):
            sizes.append(file.write(buffer.getbuffer()))
            file.flush()
        rows += len(frame)
        advance(len(frame))
    return Table(name=name, sample=sample, read=read, likely_rows=rows)


def _postgres(url: Url, sql: str, action: str) -> Frames:
    """Through COPY, so that a value of any type comes as the text that an export would hold."""
    with connections.postgres(url, action) as connection:
        connection.read_only = True
        cursor = connection.cursor()
        cursor.execute("SET LOCAL DateStyle = ISO")
        # Preparing gives the columns without running anything, and refuses a second statement.
        _check(connection.pgconn.prepare(b"", sql.encode()))
        _check(result := connection.pgconn.describe_prepared(b""))
        if not result.nfields:
            raise _not_a_query(action)
        names = distinct_names((result.fname(i) or b"").decode() for i in range(result.nfields))
        booleans = [name for i, name in enumerate(names) if result.ftype(i) == _POSTGRES_BOOLEAN]
        body = _TRAILING_SEMICOLON.sub("", sql)
        with cursor.copy(f"COPY ({body}\n) TO STDOUT (FORMAT csv)") as copy:
            yield (empty := pl.DataFrame(schema=dict.fromkeys(names, pl.String)))
            for text in _copied(copy, names):
                frame = pl.read_csv(text, has_header=False, schema=empty.schema)
                yield frame.with_columns(frame[name] == "t" for name in booleans)


def _copied(copy: Any, columns: Sequence[str]) -> Iterator[bytes]:
    """Batches of lines. Those that have arrived come straight from libpq, which is far faster."""
    libpq, has_ended = copy.connection.pgconn, False
    arrived = libpq.get_copy_data
    while not has_ended:
        text = bytearray()
        for _ in range(_batch_rows(columns)):
            size, line = arrived(True)
            if size == 0:
                line = copy.read()  # which waits in a way that Ctrl-C can interrupt
            if has_ended := not line:
                break
            text += line
        while has_ended and (outcome := libpq.get_result()) is not None:
            _check(outcome)  # a query can fail after some of its rows
        if text:
            yield bytes(text)


def _check(result: Any) -> None:
    from psycopg.errors import error_from_result

    if result.error_message:
        raise error_from_result(result)


def _mysql(url: Url, sql: str, action: str) -> Frames:
    with connections.mysql(url, action) as connection:
        from pymysql.cursors import SSCursor

        # For the session, since a statement such as DROP would end a mere transaction first.
        connection.query("SET SESSION TRANSACTION READ ONLY")
        cursor = SSCursor(connection)
        try:
            yield from _fetched(cursor, sql, action)
        finally:
            # Or they would read to the end of the result when collected, from a closed socket.
            cursor.connection = None
            if connection._result:
                connection._result.unbuffered_active = False


def _sqlite(path: Path, sql: str, action: str) -> Frames:
    with (
        connections.explained(action, sqlite3.Error),
        _interruptible(),
        closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection,
    ):
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO make files
        # Ctrl-C is noticed only in Python code, where it makes SQLite abandon the statement.
        connection.set_progress_handler(lambda: None, 1_000_000)
        yield from _fetched(connection.cursor(), sql, action)


def _duckdb(path: Path, sql: str, action: str) -> Frames:
    require_extra("duckdb", "DuckDB", "duckdb", "pyarrow")
    import duckdb

    from suchlike.data.formats.arrow import to_polars

    config: dict[str, Any] = {"autoinstall_known_extensions": False}
    with (
        connections.explained(action, duckdb.Error, OSError, pl.exceptions.PolarsError),
        _interruptible(),
        duckdb.connect(path, read_only=True, config=config) as connection,
    ):
        # A read-only database would still run COPY TO and INSTALL.
        kinds = [statement.type for statement in connection.extract_statements(sql)]
        if kinds != [duckdb.StatementType.SELECT]:
            raise _not_a_query(action)
        relation = connection.sql(sql)
        names = distinct_names(relation.columns)
        batches = relation.to_arrow_reader(_batch_rows(names))
        yield to_polars(batches.schema.empty_table().rename_columns(names))
        for batch in batches:
            yield to_polars(batch.rename_columns(names))


@contextmanager
def _interruptible() -> Iterator[None]:
    """SQLite and DuckDB report Ctrl-C as an error of their own."""
    try:
        yield
    except (sqlite3.OperationalError, RuntimeError) as error:
        if str(error) in ("interrupted", "Query interrupted"):
            raise KeyboardInterrupt from None
        raise


def _fetched(cursor: Any, sql: str, action: str) -> Frames:
    """The result, through Python's standard interface to databases."""
    cursor.execute(sql)
    if cursor.description is None:
        raise _not_a_query(action)
    names = distinct_names(column[0] for column in cursor.description)
    yield pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    while rows := cursor.fetchmany(_batch_rows(names)):
        yield pl.DataFrame(dict(zip(names, map(_as_text, zip(*rows, strict=True)), strict=True)))


def _as_text(cells: tuple[Any, ...]) -> pl.Series:
    """A column as a CSV file would hold it. In SQLite, each of its cells has a type of its own."""
    if set(map(type, cells)) <= {str, type(None)}:
        return pl.Series(cells, dtype=pl.String)
    return pl.Series(list(map(_text, cells)), dtype=pl.String)


def _text(cell: object) -> str | None:
    if isinstance(cell, bytes):
        if cell.isascii() and cell.decode().isprintable():
            return cell.decode()
        return str(UUID(bytes=cell)) if len(cell) == 16 else cell.hex()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        return str(int(cell))  # the id 17850, from a column that pandas saved as REAL
    return None if cell is None else str(cell)


def _batch_rows(columns: Sequence[str]) -> int:
    return max(_BATCH_CELLS // len(columns), SAMPLE_ROWS)


def _not_a_query(action: str) -> InputError:
    return InputError(f"Cannot {action}: it must be one SELECT statement.")


# Each yields an empty frame with the columns, and then the rows.
_READERS: dict[str, Callable[[Any, str, str], Frames]] = {
    "PostgreSQL": _postgres,
    "MySQL": _mysql,
    "SQLite": _sqlite,
    "DuckDB": _duckdb,
}
