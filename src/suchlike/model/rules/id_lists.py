"""Reads a file of item ids, such as what is in stock."""

import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.data import names
from suchlike.data.cells import read_text
from suchlike.data.formats.files import find_files, text_blocks
from suchlike.data.layout import FileLayout
from suchlike.data.sources import open_tables
from suchlike.data.table import Table, listed

_COMMENT = r"(^|\s+)#(\s.*|$)"
_MARKS = r'[,;|\t"]'


def listed_in(path: Path, items: pl.Series, *, allows: bool) -> NDArray[np.bool_]:
    """Which items a file names: a list of ids, or any table that a catalogue can be.

    Ids that the model does not know are passed over, since stock is newer than a fit. Those that
    it knows settle how the file is read.
    """
    path.stat()  # the caller explains a missing file
    ids = _as_list(path, items)
    if ids is None:
        ids = pl.concat(_id_column(table, items) for table in _tables(path))
    found = items.is_in(ids.implode()).to_numpy()
    if allows and not found.any():
        theirs, ours = (listed(some.head(3).to_list()) for some in (ids, items))
        examples = f" It has {theirs}, and the model {ours}."
        raise InputError(f"{path} allows no item that the model knows.{examples * bool(len(ids))}")
    return found


def _as_list(path: Path, items: pl.Series) -> pl.Series | None:
    """One id a line, or all on one line or in a JSON array. None for what may be a table."""
    try:
        blocks = [b for file in find_files([path]) for b in text_blocks(file, FileLayout(), [])]
    except InputError:
        return None  # not text
    text = b"".join(blocks).decode()
    with suppress(ValueError, RecursionError):
        entries = json.loads(text, parse_int=str, parse_float=str)
        if isinstance(entries, list) and all(isinstance(entry, str) for entry in entries):
            return pl.Series(entries, dtype=pl.String)
    lines = pl.Series(text.split("\n")).str.strip_chars()
    is_known = lines.is_in(items.implode())
    lines = lines.zip_with(is_known, lines.str.replace(_COMMENT, ""))
    lines, others = lines.filter(lines != ""), lines.filter(~is_known)
    if lines.is_empty() or (_known(lines, items) and not others.str.contains(_MARKS).any()):
        return lines
    if len(lines) > 1 or re.search(r"[{\0]", lines[0]):
        return None
    entry = r'"[^"]*"|[^,;|\t" ][^,;|\t]*' if re.search(_MARKS, lines[0]) else r"\S+"
    return lines.str.extract_all(entry).explode().str.strip_chars('" ').drop_nulls()


def _tables(path: Path) -> list[Table]:
    try:
        return open_tables(path, FileLayout())
    except InputError:
        return open_tables(path, FileLayout(header=False))


def _id_column(table: Table, items: pl.Series) -> pl.Series:
    """Of the columns that are named like ids, that with the most known ones; or else the first."""
    named = [c for tier in names.CATALOG_ITEM for c in table.columns if names.plain(c) in tier]
    flat = table.sample.select(~cs.nested()).columns or table.columns
    # What was taken for a header may be the first id, unless it is the number of an unnamed column.
    tops = {name: [name] * (not named and not name.isdigit()) for name in named or flat}
    columns = {name: pl.Series(top, dtype=pl.String) for name, top in tops.items()}
    for batch in table.batches(list(columns)):
        for name, ids in columns.items():
            ids.append(read_text(batch, name).drop_nulls())
    best = max(columns, key=lambda name: _known(columns[name], items))
    if not named and best != table.columns[0]:
        raise InputError(
            f"{table.name} has ids in {table.describe(best)}, which is not the first. "
            "Give it a header in which their column is named 'item'."
        )
    return columns[best]


def _known(ids: pl.Series, items: pl.Series) -> int:
    return int(items.is_in(ids.implode()).sum())
