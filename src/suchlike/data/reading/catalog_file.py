"""Reads a catalogue: one row for each item."""

from typing import Any

import polars as pl

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.data.catalog import Catalog, grouping
from suchlike.data.parsing.cells import mangled_id_notes, read_ids, read_titles
from suchlike.data.platforms.registry import catalog_platform
from suchlike.data.reading import names
from suchlike.data.reading.columns import catalog_roles
from suchlike.data.reading.layout import CatalogLayout, Source
from suchlike.data.reading.sources import open_tables, own_names
from suchlike.data.reading.table import Table, counted, listed, unreadable, without_blanks


def read_catalog(source: Source, **overrides: Any) -> Catalog:
    """Reads files, a folder, "-" or a frame. `overrides` are CatalogLayout's fields."""
    layout = CatalogLayout.of(**overrides)
    tables = open_tables(source, layout)
    roles = catalog_roles(tables[0], layout)
    item, title = roles.chosen["item"], roles.chosen.get("title")
    with progress.task("Reading the catalogue"):
        rows = _all_rows(tables, item, title)
    if (platform := catalog_platform(rows.columns)) and platform.merge_variants:
        rows = platform.merge_variants(rows, item)
    elif (group := grouping(rows.columns)) and group != item and rows.schema[group] == pl.String:
        is_parent = rows[item].is_in(rows[group].drop_nulls().implode()).fill_null(False)
        rows = rows.with_columns(rows[group].fill_null(rows[item].set(~is_parent, None)))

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


def _all_rows(tables: list[Table], item: str, title: str | None) -> pl.DataFrame:
    """The rows that are not blank, under the first table's names."""
    frames = []
    for table in tables:
        own = dict(zip(own_names(table, tables[0].columns), tables[0].columns, strict=True))
        own_item, own_title = own_names(table, [item, title or item])
        for batch in table.batches(list({own_item, own_title}), rest=True):
            frame = batch.frame.with_columns(read_titles(batch, own_title).alias(own_title))
            frame = frame.with_columns(read_ids(batch, own_item).alias(own_item))
            if title and not table.roles:  # a platform leaves its variants untitled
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
