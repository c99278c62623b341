"""Joins two catalogues, or two sets of labels."""

from dataclasses import replace
from os import PathLike
from typing import Any

import polars as pl

from suchlike.core.errors import InputError
from suchlike.data import Catalog, Labels, Source
from suchlike.data.dataset import UNKNOWN, columns_holding, labels_frame, positions
from suchlike.data.reading.names import plain
from suchlike.data.reading.table import listed


def merge_catalogs(old: Catalog | None, new: Catalog, source: Source) -> Catalog:
    if old is None:
        return new
    new = replace(new, table=new.table.rename(_respelt(new.table.columns, old.table.columns)))
    new = _completed(new, old, str(source) if isinstance(source, (str, PathLike)) else "The table")
    kept = some_of_catalog(old, ~old.items.is_in(new.items.implode()))
    items = pl.concat([kept.items, new.items])
    try:
        table = pl.concat([kept.table, new.table.select(old.table.columns)], how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"The new catalogue rows hold other types than the model's: {error}"
        ) from None
    titles = pl.concat(
        [
            pl.Series(dtype=pl.String).clear(len(c)) if c.titles is None else c.titles
            for c in (kept, new)
        ]
    )
    order = items.arg_sort()
    return Catalog(items.gather(order), table[order], titles.gather(order))


def _completed(new: Catalog, old: Catalog, name: str) -> Catalog:
    """With the columns that it lacks: the old cells of a listed item, and none for a new one."""
    if extra := [column for column in new.table.columns if column not in old.table.columns]:
        raise InputError(
            f"{name} has columns that the model's catalogue lacks: {listed(extra, len(extra))}. "
            "Leave them out, or run `suchlike fit` again."
        )
    absent = [column for column in old.table.columns if column not in new.table.columns]
    if not absent:
        return new
    ids = columns_holding(old, old.items)
    is_by_position = all(column.isdigit() for column in old.table.columns)
    if is_by_position or (ids and set(ids) <= set(absent)):  # the cells could land anywhere
        needed = absent if is_by_position else ids
        raise InputError(f"{name} needs these columns of the model's catalogue: {listed(needed)}.")
    rows = pl.Series(positions(new.items, old.items)).replace(UNKNOWN, None)
    titles, titled = new.titles, set(columns_holding(old, old.titles))
    # Without the column of titles, the reader may have taken another for it, such as a description.
    if old.titles is not None and (titles is None or (titled and titled <= set(absent))):
        titles = old.titles.gather(rows)
    cells = [old.table[column].gather(rows) for column in absent]
    return replace(new, table=new.table.hstack(cells), titles=titles)


def _respelt(names: list[str], known: list[str]) -> dict[str, str]:
    """The known names for those that differ from them only in case, spaces or punctuation."""
    theirs, ours = (
        {plain(n): n for n in a if n not in b} for a, b in ((names, known), (known, names))
    )
    return {theirs[key]: ours[key] for key in theirs.keys() & ours}


def merge_labels(old: Labels | None, new: Labels) -> Labels | None:
    """A new judgement of a pair replaces the old one, and an empty one withdraws it."""
    frame = pl.concat(
        [labels_frame(each) for each in (old, new) if each is not None], how="diagonal"
    )
    pair = [name for name in frame.columns if name.endswith("item")]
    columns: dict[str, Any] = frame.unique(pair, keep="last", maintain_order=True).to_dict()
    return Labels(**columns).in_force()


def some_of_catalog(catalog: Catalog, keep: pl.Series) -> Catalog:
    titles = None if catalog.titles is None else catalog.titles.filter(keep)
    return Catalog(catalog.items.filter(keep), catalog.table.filter(keep), titles)
