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
from suchlike.core.storage.ids import twins_among
from suchlike.data.catalog import Catalog
from suchlike.data.formats.files import find_files, text_blocks
from suchlike.data.parsing import values
from suchlike.data.parsing.cells import read_text
from suchlike.data.platforms.products import HANDLE
from suchlike.data.reading import names
from suchlike.data.reading.joining import skus
from suchlike.data.reading.layout import FileLayout
from suchlike.data.reading.sources import open_tables
from suchlike.data.reading.table import Batch, Table, listed
from suchlike.model.rules import stock

_COMMENT = r"(^|\s+)#(\s.*|$)"
_MARKS = r'[,;|\t"]'


def listed_in(
    path: Path, items: pl.Series, *, allows: bool, catalog: Catalog | None = None
) -> NDArray[np.bool_]:
    """Which items a file allows or excludes: a list of ids, or any table that a catalogue can be.

    Ids that the model does not know are passed over, since stock is newer than a fit. Those that
    it knows settle how the file is read. A variant's SKU in the `catalog` stands for its product,
    and a parent that is excluded takes its variants with it.
    """
    variants = skus(catalog).filter(~pl.col("sku").is_in(items.implode()))
    counted = _counted(path, pl.concat([items, variants["sku"]]), allows).implode()
    products = variants.filter(pl.col("sku").is_in(counted))["item"]
    if not allows and catalog is not None and (column := catalog.variant_of):
        parents = catalog.table[column].cast(pl.String)
        is_recalled = (parents == catalog.items) & parents.is_in(counted)
        family = catalog.items.filter(parents.is_in(parents.filter(is_recalled).implode()))
        products = pl.concat([products, family])
    return (items.is_in(counted) | items.is_in(products.implode())).to_numpy()


def _counted(path: Path, items: pl.Series, allows: bool) -> pl.Series:
    path.stat()  # the caller explains a missing file
    text = _text(path)
    if text is not None and (plain := _as_list(text, items)) is not None:
        ids, counted = plain, plain
    else:
        parts = [_rows(table, items, allows) for table in _tables(path, text, items)]
        ids, counted = (pl.concat(column) for column in zip(*parts, strict=True))
    _refuse_misspelt(path, ids, items)
    if allows and not _known(ids, items):
        theirs, ours = (listed(some.head(3).to_list()) for some in (ids, items))
        examples = f" It has {theirs}, and the model {ours}."
        raise InputError(f"{path} allows no item that the model knows.{examples * bool(len(ids))}")
    return counted


def _refuse_misspelt(path: Path, ids: pl.Series, items: pl.Series) -> None:
    """An unknown id is no new item if it differs only in spelling from one that the file lacks."""
    if len(unknown := ids.filter(~ids.is_in(items.implode()))):
        twins = twins_among(unknown, items.filter(~items.is_in(ids.implode())))
        for id, twin in twins.items():
            more = f" {len(twins) - 1:,} more differ in the same way." * (len(twins) > 1)
            raise InputError(
                f"{path} has {id!r}, where the model has {twin!r}.{more} Spell them alike: "
                "a spreadsheet keeps an id as it is only in a column of text."
            )


def _text(path: Path) -> str | None:
    try:
        blocks = [b for file in find_files([path]) for b in text_blocks(file, FileLayout(), [])]
    except InputError:
        return None
    return b"".join(blocks).decode()


def _json(text: str) -> object:
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None


def _as_list(text: str, items: pl.Series) -> pl.Series | None:
    """One id a line, or all on one line or in a JSON array. None for what may be a table."""
    if isinstance(entries := _json(text), list) and all(isinstance(id, str) for id in entries):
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


def _tables(path: Path, text: str | None, items: pl.Series) -> list[Table]:
    if isinstance(counts := _json(text or ""), dict):  # such as {"007": 5}
        pairs = [(id, str(count)) for id, count in counts.items()]
        frame = pl.DataFrame(pairs, {"item": pl.String, "stock": pl.String}, orient="row")
        if _known(frame["item"], items):
            return open_tables(frame, FileLayout())
    # A first row that starts with a known id is no header, unless it also names the ids.
    with suppress(InputError):
        tables = open_tables(path, FileLayout())
        first = tables[0]
        starts_with_id = _known(pl.Series(first.columns[:1]), items)
        if not (first.has_header and starts_with_id and first.columns[1:]) or _named_ids(first):
            return tables
    return open_tables(path, FileLayout(header=False))


def _named_ids(table: Table) -> list[str]:
    named = [c for tier in names.CATALOG_ITEM for c in table.columns if names.plain(c) in tier]
    return [name for name in named if names.plain(name) != "stock"]  # here, that is a count


def _rows(table: Table, items: pl.Series, allows: bool) -> tuple[pl.Series, pl.Series]:
    """All of a table's ids, and those whose other cells do not say otherwise.

    Of the columns that are named like ids, the ids are in that with the most known ones.
    """
    named = _named_ids(table)
    flat = [*dict.fromkeys(named + table.sample.select(~cs.nested()).columns)] or table.columns
    parts = [pl.DataFrame(schema=dict.fromkeys(flat, pl.String))]
    for batch in table.batches(flat):
        parts.append(pl.DataFrame({name: _cells(batch, name, named or flat) for name in flat}))
    rows = pl.concat(parts)
    # What was taken for a header may be the first id, unless it is the number of an unnamed column.
    tops = {
        name: pl.Series([name] * (not named and not name.isdigit()), dtype=pl.String)
        for name in named or flat
    }
    best = max(tops, key=lambda name: _known(pl.concat([tops[name], rows[name]]), items))
    if not named and best != table.columns[0]:
        raise InputError(
            f"{table.name} has ids in {table.describe(best)}, which is not the first. "
            "Give it a header in which their column is named 'item'."
        )
    ids = rows[best]
    if (handle := names.find(flat, HANDLE)) and (option := names.find(flat, "Option1 Value")):
        # A variant may have no SKU. A row with no option either is only one more picture.
        ids = ids.fill_null(rows[handle].set(rows[option].is_null(), None))
    counted = ids
    if (others := rows.drop({best, *named})).width and len(ids):
        counted = ids.filter(
            stock.on_sale(others, table.name, has_header=table.has_header)
            if allows
            else stock.withdrawn(others)
        )
    return pl.concat([tops[best], ids]).drop_nulls(), pl.concat([tops[best], counted]).drop_nulls()


def _cells(batch: Batch, name: str, id_columns: list[str]) -> pl.Series:
    return read_text(batch, name) if name in id_columns else values.as_text(batch.frame[name])


def _known(ids: pl.Series, items: pl.Series) -> int:
    return int(items.is_in(ids.implode()).sum())
