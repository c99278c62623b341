"""One table of a SQLite database, refilled in one transaction. Its indexes stay."""

import sqlite3
from contextlib import closing
from itertools import chain
from pathlib import Path

import polars as pl

from suchlike.core.errors import InputError
from suchlike.data.sinks.rows import Rows, declared, quoted


def write(rows: Rows, path: Path, *, private: bool) -> None:
    is_new = not path.exists()
    try:
        if is_new:
            path.touch(0o600 if private else 0o666)
        with closing(sqlite3.connect(path, isolation_level=None)) as database, database:
            _replace_table(database, rows)
    except BaseException as error:
        if is_new:
            path.unlink(missing_ok=True)
        if isinstance(error, sqlite3.Error):
            message = f"Cannot write the table {rows.table!r} in {path}: {error}."
            raise InputError(message) from error
        raise


def _replace_table(database: sqlite3.Connection, rows: Rows) -> None:
    table = quoted(rows.table)
    # By way of text, so that 0.1 does not widen to 0.10000000149.
    frame = rows.frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
    columns = ", ".join(map(declared, frame))
    key = ", ".join(map(quoted, rows.key))
    database.execute("BEGIN IMMEDIATE")
    database.execute(
        f"CREATE TABLE IF NOT EXISTS {table} ({columns}, PRIMARY KEY ({key})) WITHOUT ROWID"
    )
    present = database.execute("SELECT lower(name) FROM pragma_table_info(?)", [rows.table])
    for cells in rows.missing_from([name for (name,) in present]):
        database.execute(f"ALTER TABLE {table} ADD COLUMN {declared(cells)}")
    rows.check_replaces(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0])
    database.execute(f"DELETE FROM {table}")
    names, row = ", ".join(map(quoted, frame.columns)), f"({', '.join('?' * frame.width)})"
    # Many rows to a statement take half the time. The oldest SQLite allows 999 values.
    for part in frame.iter_slices(999 // frame.width):
        values = ",".join([row] * len(part))
        database.execute(f"INSERT INTO {table} ({names}) VALUES {values}", [*chain(*part.rows())])
