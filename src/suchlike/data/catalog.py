"""Reads a catalogue: one row for each item."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.data import names
from suchlike.data.cells import mangled_id_notes, read_ids, read_titles
from suchlike.data.columns import Roles
from suchlike.data.layout import CatalogLayout, Source
from suchlike.data.sources import open_tables, own_names
from suchlike.data.table import Table, counted, listed, unreadable, without_blanks


@dataclass(frozen=True, eq=False)
class Catalog:
    items: pl.Series  # distinct ids, sorted as text
    table: pl.DataFrame  # every column, aligned with items
    titles: pl.Series | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.items)


def read_catalog(source: Source, **overrides: Any) -> Catalog:
    """Reads files, a folder, "-" or a frame. `overrides` are CatalogLayout's fields."""
    layout = CatalogLayout.of(**overrides)
    tables = open_tables(source, layout)
    roles = _catalog_roles(tables[0], layout)
    item, title = roles.chosen["item"], roles.chosen.get("title")
    with progress.task("Reading the catalogue"):
        rows = _all_rows(tables, item, title)

    named = rows.drop_nulls(item)
    if named.is_empty():
        raise InputError(f"{tables[0].name} holds no items.")
    table = named.filter(named[item].is_last_distinct()).sort(item)
    notes = [f"Read {counted(len(table), 'item')} from the catalogue."]
    notes += dict.fromkeys(note for each in tables for note in each.notes)
    notes.append(roles.note())
    if skipped := len(rows) - len(named):
        notes.append(f"Skipped {counted(skipped, 'row')} with no item id.")
    if repeated := named[item].filter(named[item].is_duplicated()).unique().sort().to_list():
        count = counted(len(repeated), "repeated id")
        notes.append(f"Kept the last row of {count}: {listed(repeated, 3)}.")
    notes += mangled_id_notes(table[item])
    titles = table[title].rename("title") if title else None
    return Catalog(table[item].rename("item"), table, titles, tuple(notes))


def _catalog_roles(table: Table, layout: CatalogLayout) -> Roles:
    roles = Roles(table, layout)
    if table.has_header:
        roles.guess("item", names.CATALOG_ITEM)
        roles.guess("title", names.CATALOG_TITLE, ask=False)
    else:
        roles.take_next("item")
        text = table.sample.select(roles.free()).select(pl.col(pl.String))
        worded = [cells.name for cells in text if cells.str.contains(r"\pL").any()]
        if worded and roles.is_open("title"):
            roles.chosen["title"] = worded[0]
    roles.require("item")
    return roles


def _all_rows(tables: list[Table], item: str, title: str | None) -> pl.DataFrame:
    """The rows that are not blank, under the first table's names."""
    frames = []
    for table in tables:
        own = dict(zip(own_names(table, tables[0].columns), tables[0].columns, strict=True))
        own_item, own_title = own_names(table, [item, title or item])
        for batch in table.batches(list({own_item, own_title}), rest=True):
            frame = batch.frame.with_columns(read_titles(batch, own_title).alias(own_title))
            frame = frame.with_columns(read_ids(batch, own_item).alias(own_item))
            if title:
                is_total = frame[own_item].str.contains(f"(?i)^({names.TOTAL})$")
                fault = "has no title, and could be a total. Delete the row, or give it a title."
                batch.refuse(own_item, is_total & frame[own_title].is_null(), fault)
            frame = without_blanks(frame)
            frames.append(frame.rename(own, strict=False))
    if not frames:
        raise InputError(f"{tables[0].name} holds no items.")
    try:
        return pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise unreadable(tables[0].name, error) from error
