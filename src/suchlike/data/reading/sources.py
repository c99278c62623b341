"""Opens whatever the user passed as tables that have the same columns."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from suchlike.core import forks
from suchlike.core.errors import InputError
from suchlike.core.urls import as_url, shown, unsupported
from suchlike.data.formats.baskets import baskets_table
from suchlike.data.formats.delimited import delimited_table
from suchlike.data.formats.delta import delta_table, is_delta
from suchlike.data.formats.files import File, find_files, text_blocks, utf8_blocks
from suchlike.data.formats.frames import frame_table, lazy_table
from suchlike.data.formats.json_lines import json_document_table, json_table
from suchlike.data.formats.xml_feed import feed_table
from suchlike.data.platforms.registry import SUFFIXES, recognised
from suchlike.data.reading.layout import FileLayout, Layout, Source
from suchlike.data.reading.names import plain
from suchlike.data.reading.queries import DatabaseQuery
from suchlike.data.reading.table import Table, listed, unreadable

PARQUET, _ARROW_FILE = b"PAR1\x15", b"ARROW1\0"  # how such files start
_ARROW_STREAM = re.compile(rb"(?s)\xff{4}...\0")
_FOREIGN = {
    rb"SQLite format 3\0": "a SQLite database",
    rb"%PDF-": "a PDF document",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"\x1f\x8b": "compressed twice",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"(?i)\s*<(!doctype )?html": "HTML",
}
_SMALL_BYTES = 1 << 16
_XML = re.compile(rb"\s*<(\?xml|!DOCTYPE|rss\b|feed\b)")
# These take in near misses, such as JSON below a comment, which would otherwise pass for CSV.
_JSON_START = rb"\s*+(?:(?:#|//|```).*+\s*+)?"
_JSON_LINES = re.compile(_JSON_START + rb"""\{\s*["'}]""")
_JSON_DOCUMENT = re.compile(
    _JSON_START
    + rb"""(?x:
        \[ \s*+ (?: [\[{"] | -?[\d.]++\s*[],] | \]\s*$ )  # an array
      | \{ [ ]*[\r\n]  # an object on several lines
      | \{ (?= [^\r\n]*+\s*+$ ) [^\[]*+ \[\s*\{  # a lone object around an array of them
    )"""
)


def open_tables(source: Source, layout: FileLayout) -> list[Table]:
    forks.require_polars()
    parts: Sequence[Any] = source if isinstance(source, (list, tuple)) else [source]
    if not parts:
        raise InputError("No files were given.")
    if all(isinstance(part, (str, os.PathLike, DatabaseQuery)) for part in parts):
        if "" in parts:
            raise InputError("A file name is empty.")
        tables = list(_stored_tables(parts, layout))
    else:
        tables = [frame_table(part) for part in parts]
    tables = [recognised(table, layout) for table in tables]
    for table in tables:
        check_columns(table, tables[0])
    return tables


def _stored_tables(places: Sequence[Any], layout: FileLayout) -> Iterator[Table]:
    """The tables of files and folders, and then of queries, Delta tables and objects in S3."""
    others = [p for p in places if isinstance(p, DatabaseQuery) or as_url(p) or is_delta(Path(p))]
    for file in files_of([Path(place) for place in places if place not in others], layout):
        yield file_table(file, layout)
    for place in others:
        if others.count(place) > 1:
            raise InputError(f"{shown(place)} is given twice. Pass it once.")
        if isinstance(place, DatabaseQuery):
            from suchlike.data.formats.databases import query_table

            yield query_table(place)
        elif (url := as_url(place)) is None:
            yield delta_table(str(place))
        elif url.service == "S3":
            from suchlike.data.formats.s3 import s3_tables

            yield from s3_tables(
                url, partial(files_of, layout=layout), partial(file_table, layout=layout)
            )
        else:
            raise unsupported(url, "read", "postgresql://, mysql:// or s3://")


def files_of(paths: Sequence[Path], layout: FileLayout) -> list[File]:
    """The files at some paths; of a RecBole data set, only those that hold the wanted table."""
    files, suffix = list(find_files(paths)), SUFFIXES.get(type(layout))
    is_data_set = suffix and any(file.name.endswith(SUFFIXES[Layout]) for file in files)
    return [file for file in files if is_data_set and file.name.endswith(suffix or "")] or files


def check_columns(table: Table, first: Table) -> None:
    if not table.columns:
        raise InputError(f"{table.name} is empty.")
    if _column_set(table) != _column_set(first):
        raise InputError(
            f"Files read together must have the same columns, but {first.name} has "
            f"{listed(first.columns)} and {table.name} has {listed(table.columns)}."
        )


def own_names(table: Table, names: Iterable[str]) -> list[str]:
    """This table's spelling of some columns of the first table."""
    spelling = {plain(c): c for c in table.columns} | {c: c for c in table.columns}
    return [spelling.get(name) or spelling.get(plain(name), name) for name in names]


def _column_set(table: Table) -> set[str]:
    """The columns that have names: an index or a trailing separator makes no difference."""
    return {plain(c) for c in table.columns if not (table.has_header and c.isdigit())}


def file_table(file: File, layout: FileLayout) -> Table:
    return _table_in(file, layout).with_constants(file.partition())


def _table_in(file: File, layout: FileLayout) -> Table:
    start = file.start()
    if start.startswith((PARQUET, _ARROW_FILE)) or _ARROW_STREAM.match(start):
        return _typed_table(file)
    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        from suchlike.data.formats.excel import excel_table

        return excel_table(file, layout)
    for magic, kind in _FOREIGN.items():
        if re.match(magic, start):
            raise InputError(f"{file.name} is {kind}. Pass CSV, Parquet, JSON Lines or Excel.")

    notes: list[str] = []
    start = next(utf8_blocks(file.skimmed(), layout, notes), b"")
    if _XML.match(start):
        return feed_table(file, layout)
    if _JSON_DOCUMENT.match(start):
        return json_document_table(file, layout, notes)
    is_json = _JSON_LINES.match(start)  # whose keys may first show in any row
    blocks = text_blocks(file if is_json else file.skimmed(), layout, notes)
    first = next(blocks, b"")
    if len(first) < _SMALL_BYTES:  # a last line with no line end comes on its own
        first += next(blocks, b"")
    if is_json:
        return json_table(file, first, layout, notes)
    return baskets_table(file, first, layout, notes) or delimited_table(file, first, layout, notes)


def _typed_table(file: File) -> Table:
    """Opens Parquet or Arrow with polars, or with pyarrow if a column's type defeats polars."""
    start, source = file.start(), file.path or file.whole()
    try:
        if start.startswith(PARQUET):
            frame = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            return lazy_table(file.name, frame, knows_length=True)
        if start.startswith(_ARROW_FILE):
            return lazy_table(file.name, pl.scan_ipc(source, glob=False, hive_partitioning=False))
        return lazy_table(file.name, pl.read_ipc_stream(source).lazy())
    except (InputError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        if not find_spec("pyarrow"):
            fault = error if isinstance(error, InputError) else unreadable(file.name, error)
            raise InputError(f"{fault} If the file is sound, install pyarrow.") from error
    from suchlike.data.formats.arrow import arrow_file_table

    return arrow_file_table(file)
