"""Logs with several items in a row: listed in one cell, or each in a column of its own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import polars as pl
import polars.selectors as cs

from suchlike.data.parsing import values
from suchlike.data.platforms.reshaping import derived
from suchlike.data.reading import names
from suchlike.data.reading.layout import FileLayout
from suchlike.data.reading.names import find
from suchlike.data.reading.table import LINE, Batch, Table

LISTS = "items|item_ids|products|product_ids|skus"
_UNRATED = ["", "na", "n/a", "nan", "null", "-", "?"]
_TICKS = {"true": "1", "false": "0", "x": "1", "yes": "1", "no": "0"}


def has_lists(table: Table, layout: FileLayout) -> bool:
    """Whether the only column of items has several in a cell, and is no count of them."""
    cells = table.sample[find(table.columns, LISTS) or ""]
    is_listed = cells.dtype == pl.List and not cells.explode(empty_as_null=True).dtype.is_nested()
    is_text = cells.dtype == pl.String and cells.str.contains(r"[\pL|,;]").any()
    is_open = not _is_given(layout, "item") and not names.any_named(table.columns, names.ITEM[:2])
    return is_open and (is_listed or is_text)


def explode_lists(table: Table) -> Table:
    column = find(table.columns, LISTS) or ""
    text = "".join(values.as_text(table.sample[column]).drop_nulls())
    separator = next((mark for mark in "|;" if mark in text), ",")

    def explode(batch: Batch) -> pl.DataFrame:
        lists = pl.Series(values.as_lists(batch.frame[column], separator), dtype=pl.List(pl.String))
        return batch.frame.with_columns(item=lists).drop(column).explode("item", empty_as_null=True)

    return derived(table, [column], explode)


def is_wide(table: Table, layout: FileLayout) -> bool:
    """Whether each row is another user's, and most other columns hold ratings or ticks."""
    if table.sample.is_empty() or _is_given(layout, "item", "value", "basket"):
        return False
    user, given = _user_column(table), str(layout.columns()["user"])
    is_user = (
        names.any_named([user], names.USER) or names.plain(user) == "name" or given in ("1", user)
    )
    others = [column for column in table.columns if column != user]
    familiar = sum(names.plain(column) in names.KNOWN for column in others)
    if not is_user or names.any_named(others, names.ITEM) or 2 * familiar >= len(others):
        return False
    items = _rated_columns(table)
    has_gaps = bool(items) and _ratings(table.sample, items).has_nulls()
    least = max(2, 0.6 * len(others)) if has_gaps else max(3, len(others))
    return len(items) >= least and table.sample[user].is_unique().all()


def unpivot_ratings(table: Table) -> Table:
    items = _rated_columns(table)
    sample = _ratings(table.sample, items)
    is_ticked = sample.drop_nulls().str.contains(r"^[01](\.0)?$").all()
    zero_is_unrated = is_ticked or not sample.has_nulls()

    def unpivot(batch: Batch) -> pl.DataFrame:
        ratings = _ratings(batch.frame, items).alias("rating")
        is_unrated = ratings.str.contains(r"^0([.,]0*)?$") & zero_is_unrated
        cells, height = (ratings.is_not_null() & ~is_unrated).arg_true(), max(len(batch.frame), 1)
        frame = batch.frame.drop(items)[cells % height].with_columns(
            ratings.gather(cells), item=pl.Series(items).gather(cells // height)
        )
        return frame.sort(LINE, maintain_order=True).drop(["rating"] * is_ticked)

    roles = {"user": [_user_column(table)], "item": ["item"]}
    return replace(derived(table, items, unpivot), roles=roles)


def _user_column(table: Table) -> str:
    return next((c for c in table.columns if names.any_named([c], names.USER)), table.columns[0])


def _rated_columns(table: Table) -> list[str]:
    """The columns whose cells are mostly on a scale: to 10, or to 100 if some cells are empty."""
    user = _user_column(table)
    simple = table.sample.select(cs.numeric() | cs.string() | cs.by_dtype(pl.Boolean, pl.Null))
    columns = [name for name in simple.columns if name != user and names.plain(name) != "age"]
    if not columns:
        return []
    text = _ratings(simple, columns)
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    on_scale = (numbers.abs() <= (100 if text.has_nulls() else 10)).fill_null(False)
    fitting, filled = (
        marks.to_numpy().reshape(len(columns), -1).sum(axis=1)
        for marks in (on_scale, text.is_not_null())
    )
    return list(compress(columns, 2 * fitting >= filled))


def _ratings(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """The cells as text, one column after another, with null for no rating."""
    cells = pl.concat([frame[column].cast(pl.String) for column in columns], rechunk=True)
    return cells.str.to_lowercase().replace(_UNRATED, None).replace(_TICKS)


def _is_given(layout: FileLayout, *roles: str) -> bool:
    return any(layout.columns()[role] is not None for role in roles)
