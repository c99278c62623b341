"""One table of PostgreSQL, refilled by COPY in one transaction.

The table itself stays, and with it its indexes, grants and views. Its rows are deleted and not
truncated, so readers never wait, and see the old rows until the commit.
"""

import io
from typing import TYPE_CHECKING, Any

from suchlike.core.errors import InputError
from suchlike.core.urls import Url
from suchlike.data import connections
from suchlike.data.sinks.rows import Rows, declared, quoted

if TYPE_CHECKING:
    from psycopg import Connection

_NAME_BYTES = 63  # PostgreSQL cuts a longer name short, which could make it another table's
_COPY_ROWS = 100_000
_COLUMNS = "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass(%s)"


def check(url: Url, table: str | None) -> None:
    with connections.postgres(url, f"write to {url}") as connection:
        if table is not None:
            _qualified(connection, table)


def write(rows: Rows, url: Url) -> None:
    with connections.postgres(url, f"write the table {rows.table!r} in {url}") as connection:
        # Exports take turns, also where the table does not exist yet and cannot be locked.
        connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        connection.execute("SELECT pg_advisory_xact_lock(hashtext('suchlike export'))")
        table = _qualified(connection, rows.table)
        present = [name for (name,) in connection.execute(_COLUMNS, [table])]
        if present:
            missing = rows.missing_from(present)
            rows.check_replaces(connection.execute(f"DELETE FROM {table}").rowcount)
            for cells in missing:
                connection.execute(f"ALTER TABLE {table} ADD COLUMN {declared(cells)}")
        else:
            connection.execute(f"CREATE TABLE {table} ({', '.join(map(declared, rows.frame))})")
        names = ", ".join(map(quoted, rows.frame.columns))
        with connection.cursor().copy(f"COPY {table} ({names}) FROM STDIN (FORMAT csv)") as copy:
            for part in rows.frame.iter_slices(_COPY_ROWS):
                part.write_csv(buffer := io.BytesIO(), include_header=False)
                copy.write(buffer.getbuffer())
        if not present:  # an index is built faster from all the rows at once
            key = ", ".join(map(quoted, rows.key))
            connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({key})")


def _qualified(connection: "Connection[Any]", table: str) -> str:
    """A table's quoted name. What comes before a dot is a schema, if there is one of that name."""
    schema, _, name = table.partition(".")
    known = connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [schema]).rowcount
    parts = [schema, name] if name and known else [table]
    if len(parts[-1].encode()) > _NAME_BYTES:
        raise InputError(f"PostgreSQL allows a table's name {_NAME_BYTES} bytes. Shorten --table.")
    return ".".join(map(quoted, parts))
