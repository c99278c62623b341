"""Whole tables of results, as a frame, a file, or one table of a SQLite database."""

import io
import sqlite3
from collections.abc import Callable
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from suchlike import progress
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError, suggestion
from suchlike.core.storage import check_writable, is_archive, replacing
from suchlike.model import recommendations, shelves
from suchlike.model.contents import Contents
from suchlike.model.result_schema import COLUMNS, FORMULA, What, formula_error
from suchlike.model.rules import CompiledRules

_LISTS: dict[str, Callable[[Contents, int, CompiledRules, int | None], CSR]] = {
    "items": shelves.for_all,
    "users": lambda contents, n, _, threads: contents.scorers.users.top_k(n, threads=threads),
    "recommendations": recommendations.for_everyone,
}
_WRITERS: dict[str, Callable[[pl.DataFrame, BinaryIO], object]] = {
    ".csv": pl.DataFrame.write_csv,
    ".parquet": lambda frame, file: file.write(_parquet(frame)),
    ".jsonl": pl.DataFrame.write_ndjson,
    ".ndjson": pl.DataFrame.write_ndjson,
}
_DATABASES = (".db", ".sqlite", ".sqlite3")
_TABLE_NAMES = {"items": "similar_items", "users": "similar_users"}


def to_frame(
    contents: Contents, what: What, n: int, plan: CompiledRules, threads: int | None
) -> pl.DataFrame:
    check_what(what)
    queries = (contents.items if what == "items" else contents.users).texts.to_series()
    if queries.is_empty():
        raise InputError("These events name no users, only baskets. Export the items instead.")
    answers = contents.items.texts.to_series() if what == "recommendations" else queries
    return frame_of(what, queries, answers, _LISTS[what](contents, n, plan, threads))


def check_what(what: str) -> None:
    if what not in COLUMNS:
        known = ", ".join(COLUMNS)
        raise InputError(f"what must be one of {known}, not {what!r}.{suggestion(what, COLUMNS)}")


def frame_of(what: What, queries: pl.Series, answers: pl.Series, lists: CSR) -> pl.DataFrame:
    columns = (
        queries.gather(lists.row_of_entries()),
        pl.Series(lists.position_of_entries() + 1, dtype=pl.Int32),
        answers.gather(lists.indices),
        pl.Series(lists.values_or_ones()),
    )
    return pl.DataFrame(dict(zip(COLUMNS[what], columns, strict=True)))


def write(frame: pl.DataFrame, path: Path, what: What, table: str | None) -> None:
    suffix = path.suffix.lower()
    private = what != "items"
    with progress.task(f"Writing {path.name}"):
        if suffix in _DATABASES:
            _write_database(frame, path, table or _TABLE_NAMES.get(what, what), private=private)
        else:
            write_table(frame, path, private=private)


def write_table(frame: pl.DataFrame, path: Path, *, private: bool) -> None:
    """In the format that the name's ending gives. All text in the frame counts as ids."""
    if (suffix := path.suffix.lower()) == ".csv":
        _refuse_formulas(frame)
    with replacing(path, private=private) as file:
        _WRITERS[suffix](frame, file)


def check_destination(path: Path, table: str | None, inputs: list[str]) -> None:
    suffix = path.suffix.lower()
    check_writable(path)
    if any(Path(file).resolve() == path.resolve() for file in inputs):
        raise InputError(f"A rule reads {path}, so it stays. Export to another name.")
    if is_archive(path):
        raise InputError(f"{path} is a model, and an export never overwrites one.")
    if suffix not in (*_WRITERS, *_DATABASES):
        known = ", ".join((*_WRITERS, *_DATABASES))
        raise InputError(f"Cannot tell which format to give {path}. End its name with: {known}.")
    if table is not None and suffix not in _DATABASES:
        raise InputError(f"--table names a table of a SQLite database (.db), which {path} is not.")


def _refuse_formulas(frame: pl.DataFrame) -> None:
    for ids in frame.select(pl.col(pl.String)):
        formulas = ids.filter(ids.str.contains(FORMULA))
        if len(formulas):
            raise formula_error(formulas[0], instead="a .parquet, .jsonl or .db file")


def _parquet(frame: pl.DataFrame) -> memoryview:
    """Built in memory, because polars would report a full disk as a fault of its own."""
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getbuffer()


def _write_database(frame: pl.DataFrame, path: Path, table: str, *, private: bool) -> None:
    is_new = not path.exists()
    try:
        if is_new:
            path.touch(0o600 if private else 0o666)
        _replace_table(frame, path, table)
    except BaseException as error:
        if is_new:
            path.unlink(missing_ok=True)
        if isinstance(error, sqlite3.Error):
            raise InputError(f"Cannot write the table {table!r} in {path}: {error}.") from error
        raise


def _replace_table(frame: pl.DataFrame, path: Path, table: str) -> None:
    name = '"' + table.replace('"', '""') + '"'
    query, _, answer, _ = frame.columns
    # By way of text, so that 0.1 does not widen to 0.10000000149.
    frame = frame.with_columns(pl.col("score").cast(pl.String).cast(pl.Float64))
    with closing(sqlite3.connect(path, isolation_level=None)) as database, database:
        database.execute("BEGIN IMMEDIATE")
        database.execute(f"DROP TABLE IF EXISTS {name}")
        database.execute(
            f"CREATE TABLE {name} ({query} TEXT NOT NULL, rank INTEGER NOT NULL, "
            f"{answer} TEXT NOT NULL, score REAL NOT NULL, PRIMARY KEY ({query}, rank)) "
            "WITHOUT ROWID"
        )
        # Many rows to a statement take half the time. The oldest SQLite allows 999 values.
        for part in frame.iter_slices(999 // 4):
            rows = ",".join(["(?, ?, ?, ?)"] * len(part))
            database.execute(f"INSERT INTO {name} VALUES {rows}", [*chain(*part.rows())])
