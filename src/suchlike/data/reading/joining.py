"""Gives a log the catalogue's ids, where it names items by a variant's SKU or only by title."""

from collections.abc import Collection
from dataclasses import replace
from itertools import product

import polars as pl
import polars.selectors as cs

from suchlike.data.catalog import Catalog
from suchlike.data.events import Events
from suchlike.data.platforms.products import OPTION, SKU
from suchlike.data.platforms.registry import catalog_platform
from suchlike.data.reading.names import find
from suchlike.data.reading.table import counted


def with_catalog_ids(events: Events, catalog: Catalog | None) -> Events:
    if catalog is None or (ids := catalog_ids(events.items, events.titles, catalog)) is None:
        return events
    items, number = ids.unique().sort(), (ids.rank("dense") - 1).cast(pl.Int32)
    titles = events.titles
    if titles is not None:
        titles = titles.gather(number.arg_unique()).gather(
            number.unique(maintain_order=True).arg_sort()
        )
    count = counted(int((ids != events.items).sum()), "item")
    notes = (*events.notes, f"Found {count} in the catalogue by SKU or title.")
    return replace(
        events, items=items, item=number.to_numpy()[events.item], titles=titles, notes=notes
    )


def catalog_ids(ids: pl.Series, titles: pl.Series | None, catalog: Catalog) -> pl.Series | None:
    """The catalogue's id for each of a log's, or else the log's own. None if all stay the same."""
    platform = catalog_platform(catalog.table.columns)
    is_listed = ids.is_in(catalog.items.implode())
    if is_listed.all() or not (platform or (titles is not None and (titles == ids).any())):
        return None
    found = ids.set(~is_listed, None)
    for pattern in platform.keys if platform else ():
        if column := find(catalog.table.columns, pattern):
            keys = catalog.table[column].cast(pl.String).str.split("|")
            by_key = _look_up(ids, keys, catalog)
            if by_key.count() <= is_listed.sum():  # the log has the right ids, and numbers collide
                by_key = by_key.set(ids.str.contains(r"^\d+$"), None)
            found = found.fill_null(by_key)
    if catalog.titles is not None:
        named = ids.set(~ids.str.contains(r"\pL"), None) if titles is None else titles
        if not platform:
            named = named.set((named != ids).fill_null(True), None)
        named, keys = _folded(named), _folded(catalog.titles)
        for _ in range(3):  # a variant is its product's title, " - ", and its options
            found = found.fill_null(_look_up(named, keys.str.split("\0"), catalog))
            named = named.str.extract(r"^(.+) [-–] .+$")
    found = found.fill_null(ids)
    return None if found.equals(ids) else found


def skus(catalog: Catalog | None) -> pl.DataFrame:
    """Each `sku` that is no id in a platform's catalogue, with its `item`."""
    found = pl.DataFrame(schema={"sku": pl.String, "item": pl.String})
    if catalog is None or not catalog_platform(catalog.table.columns):
        return found
    if column := find(catalog.table.columns, SKU):
        keys = catalog.table[column].cast(pl.String).str.split("|")
        found = pl.DataFrame({"sku": keys, "item": catalog.items})
        found = found.explode("sku", empty_as_null=True)
    return found.filter(~pl.col("sku").is_in(catalog.items.implode()))


def other_names(catalog: Catalog | None, items: Collection[str]) -> set[str]:
    """The SKUs and titles by which a platform's orders may name these items."""
    found = {*skus(catalog).filter(pl.col("item").is_in([*items]))["sku"]}
    if (
        catalog is not None
        and catalog.titles is not None
        and catalog_platform(catalog.table.columns)
    ):
        rows = catalog.table.select(cs.matches(f"^{OPTION}$"), catalog.titles).cast(pl.String)
        for *cells, title in rows.filter(catalog.items.is_in([*items])).drop_nulls("title").rows():
            options = product(*(cell.split("|") for cell in cells if cell))
            found |= {title, *(f"{title} - {' / '.join(each)}" for each in options if each)}
    return found


def _look_up(wanted: pl.Series, keys: pl.Series, catalog: Catalog) -> pl.Series:
    """The item whose list of `keys` holds each wanted one; null unless one product has it."""
    group = catalog.items
    if column := catalog.variant_of:
        group = catalog.table[column].cast(pl.String).fill_null(catalog.items)
    known = pl.DataFrame({"key": keys, "item": catalog.items, "product": group})
    known = known.explode("key", empty_as_null=True).sort(
        pl.col("item") != pl.col("product"), "item"
    )
    known = known.unique(["key", "product"], keep="first").unique("key", keep="none")
    return wanted.to_frame("key").join(known, on="key", how="left", maintain_order="left")["item"]


def _folded(titles: pl.Series) -> pl.Series:
    return titles.str.to_lowercase().str.replace_all(r"\s+", " ")
