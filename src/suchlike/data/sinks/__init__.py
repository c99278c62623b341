"""Writes a table of results to a file or a database, whole or not at all.

Each writer is imported on first use, so that importing this package does not import polars.
"""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.core.storage import check_writable, is_archive

if TYPE_CHECKING:
    import polars as pl

Destination = str | PathLike[str]

_SQLITE = (".db", ".sqlite", ".sqlite3")


def check(
    destination: Destination, *, table: str | None = None, inputs: Iterable[str] = ()
) -> None:
    """Refuse a destination that cannot be written, before the work of filling it.

    `table` is the name that the user gave, if any, and `inputs` are files that the rules read.
    """
    from suchlike.data.sinks.files import FORMATS

    path = Path(destination)
    suffix = path.suffix.lower()
    check_writable(path)
    if any(Path(file).resolve() == path.resolve() for file in inputs):
        raise InputError(f"A rule reads {path}, so it stays. Export to another name.")
    if is_archive(path):
        raise InputError(f"{path} is a model, and an export never overwrites one.")
    if suffix not in (*FORMATS, *_SQLITE):
        known = ", ".join((*FORMATS, *_SQLITE))
        raise InputError(f"Cannot tell which format to give {path}. End its name with: {known}.")
    if table is not None and suffix not in _SQLITE:
        raise InputError(f"--table names a table of a SQLite database (.db), which {path} is not.")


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

    path = Path(destination)
    with progress.task(f"Writing {path.name}"):
        if path.suffix.lower() in _SQLITE:
            sqlite.write(Rows(frame, table, key, force), path, private=private)
        else:
            files.write_file(frame, path, private=private, words=words)
