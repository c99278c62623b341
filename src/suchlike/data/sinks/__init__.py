"""Writes a table of results to a file, a database or S3, whole or not at all.

Each writer is imported on first use, so that importing this package does not import polars.
"""

from collections.abc import Iterable, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.core.storage import check_writable, is_archive
from suchlike.core.urls import Url, as_url, shown, unsupported
from suchlike.data import connections

if TYPE_CHECKING:
    import polars as pl

Destination = str | PathLike[str]

_SQLITE = (".db", ".sqlite", ".sqlite3")
_SERVERS = {"PostgreSQL": "postgres", "Redis": "redis"}


def check(
    destination: Destination, *, table: str | None = None, inputs: Iterable[str] = ()
) -> None:
    """Refuse a destination that cannot be written, before the work of filling it.

    `table` is the name that the user gave, if any, and `inputs` are files that the rules read.
    """
    from suchlike.data.sinks.files import FORMATS

    url = as_url(destination)
    if url and url.service in _SERVERS:
        _server(url).check(url, table)
        return
    if url and url.service != "S3":
        raise unsupported(url, "write to", "postgresql://, redis:// or s3://")
    path, name = Path(shown(destination)), shown(destination)
    if url:
        with connections.s3(url, f"write {url}"):
            pass  # a role that may only write can ask nothing more
    else:
        check_writable(path)
        if any(Path(file).resolve() == path.resolve() for file in inputs):
            raise InputError(f"A rule reads {path}, so it stays. Export to another name.")
        if is_archive(path):
            raise InputError(f"{path} is a model, and an export never overwrites one.")
    suffix, known = path.suffix.lower(), (*FORMATS, *(() if url else _SQLITE))
    if suffix not in known:
        endings = ", ".join(known)
        raise InputError(f"Cannot tell which format to give {name}. End its name with: {endings}.")
    if table is not None and suffix not in _SQLITE:
        raise InputError(f"--table is for PostgreSQL, Redis and SQLite (.db), not for {name}.")


def write(
    frame: "pl.DataFrame",
    destination: Destination,
    *,
    table: str,
    key: Sequence[str],
    private: bool,
    words: Sequence[str] = (),
    force: bool = False,
) -> None:
    """Replace a file, or `table` in a database, with the frame.

    `key` is the columns that identify a row, ending with the rank. Only its owner can read a
    `private` file. Text is taken for ids, which stay exact, except in the columns `words`, which
    a CSV file may escape. `force` replaces a table even with far fewer rows than it has.
    """
    from suchlike.data.sinks import files, sqlite
    from suchlike.data.sinks.rows import Rows

    url, path = as_url(destination), Path(destination)
    rows = Rows(frame, table, key, force)
    with progress.task(f"Writing {url or path.name}"):
        if url and url.service == "S3":
            files.upload(frame, url, words)
        elif url:
            _server(url).write(rows, url)
        elif path.suffix.lower() in _SQLITE:
            sqlite.write(rows, path, private=private)
        else:
            files.write_file(frame, path, private=private, words=words)


def _server(url: Url) -> ModuleType:
    """The module with `check` and `write` for that kind of server."""
    return import_module(f"{__name__}.{_SERVERS[str(url.service)]}")
