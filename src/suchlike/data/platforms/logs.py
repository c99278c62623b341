"""Reshapes logs into one row for each event, a batch at a time."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from suchlike.data import names, values
from suchlike.data.cells import read_ids
from suchlike.data.layout import FileLayout
from suchlike.data.names import find
from suchlike.data.table import LINE, Batch, Table

LISTS = "items|item_ids|products|product_ids|skus"
_OF_LINE = r"(?i)^(line ?item|item|product|sku|quantity)"  # columns that are not the whole order's
_LINE_ITEM = re.compile(r"(?i)product item (\d+) (\w+)|line_item_(\d+)")
_IMPRESSIONS = ["view_item_list", "view_promotion", "view_search_results"]
_UNRATED = ["", "na", "n/a", "nan", "null", "-", "?"]
_TICKS = {"true": "1", "false": "0", "x": "1", "yes": "1", "no": "0"}


def derived(table: Table, inputs: Sequence[str], change: Callable[[Batch], pl.DataFrame]) -> Table:
    """The table with `change` made to each batch, which has the `inputs` and LINE at least."""

    def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
        own = dict.fromkeys([*inputs, *(column for column in columns if column in table.columns)])
        for batch in table.batches(list(own), rest=rest):
            yield change(batch) if rest else change(batch).select(*columns, LINE)

    absent = {name: pl.lit(None, pl.String) for name in inputs if name not in table.columns}
    sample = change(Batch(table, table.sample.with_columns(**absent).with_row_index(LINE, 1)))
    return replace(table, sample=sample.drop(LINE), read=read, split=None, likely_rows=0)


def fill_orders(table: Table, pattern: str) -> Table:
    """Copies an order's own cells from its first line to the rest."""
    order = find(table.columns, pattern) or pattern

    def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
        last = pl.DataFrame()  # an order may go on in the next batch
        for batch in table.batches(list(dict.fromkeys([order, *columns])), rest=rest):
            frame = batch.frame.with_columns(pl.col(pl.String).replace("", None))
            frame = frame.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
            frame = pl.concat([last, frame], how="diagonal_relaxed")
            frame = frame.with_columns(frame[order].forward_fill())
            shared = [name for name in frame.columns if not re.match(_OF_LINE, name)]
            frame = frame.with_columns(pl.selectors.by_name(shared).forward_fill().over(order))
            yield frame[len(last) :]
            last = frame.tail(1)

    return replace(table, read=read, split=None)


def fill_from(table: Table, fallbacks: Mapping[str, str]) -> Table:
    """Fills empty ids from other columns. The sample keeps its gaps, for choosing a column."""
    found = ((find(table.columns, a), find(table.columns, b)) for a, b in fallbacks.items())
    pairs = {column: other for column, other in found if column and other}

    def fill(batch: Batch) -> pl.DataFrame:
        filled = (read_ids(batch, a).fill_null(read_ids(batch, b)) for a, b in pairs.items())
        return batch.frame.with_columns(filled)

    return replace(derived(table, [*pairs, *pairs.values()], fill), sample=table.sample)


def unpivot_line_items(table: Table) -> Table:
    """Reads "Product Item 1 SKU" and the like, or cells such as "name:Mug|sku:M1|quantity:2"."""
    numbered = {c: found for c in table.columns if (found := _LINE_ITEM.fullmatch(c))}
    numbers = dict.fromkeys(found[1] or found[3] for found in numbered.values())

    def field(batch: Batch, number: str, name: str) -> pl.Series:
        if column := find(list(numbered), f"Product Item {number} {name}"):
            return read_ids(batch, column)
        if column := find(list(numbered), f"line_item_{number}"):
            return read_ids(batch, column).str.extract(rf"(?:^|\|){name}:([^|]+)")
        return pl.Series(dtype=pl.String).clear(len(batch.frame))

    def unpivot(batch: Batch) -> pl.DataFrame:
        lines = (
            batch.frame.drop(list(numbered))
            .with_columns(
                field(batch, n, f).alias(f"item_{f}") for f in ("sku", "name", "quantity")
            )
            .filter(pl.coalesce("item_sku", "item_name").is_not_null())
            for n in numbers
        )
        frame = pl.concat(lines).sort(LINE, maintain_order=True)
        return frame.with_columns(pl.col("item_quantity").fill_null("1"))

    return derived(table, list(numbered), unpivot)


def flatten_analytics(table: Table) -> Table:
    """Gives nested and flat exports the same columns. BigQuery's JSON omits those that are null."""
    flat = {
        "event_name": "event_name",
        "user_id": "user_id",
        "user_pseudo_id": "user_pseudo_id",
        "item_id": "item_id|items.item_id",
        "item_name": "item_name|items.item_name",
        "transaction_id": "transaction_id|ecommerce.transaction_id",
        "ga_session_id": "ga_session_id|session_id",
    }
    nested = {
        "items": pl.List(pl.Struct({"item_id": pl.String, "item_name": pl.String})),
        "ecommerce": pl.Struct({"transaction_id": pl.String}),
        "event_params": pl.List(
            pl.Struct({"key": pl.String, "value": pl.Struct({"int_value": pl.String})})
        ),
    }
    own = {name: find(table.columns, flat.get(name, name)) for name in (*flat, *nested)}
    if table.has_optional_keys:
        own = {name: column or name for name, column in own.items()}

    def unnested(batch: Batch, name: str) -> pl.Series:
        cells = batch.frame[column] if (column := own[name]) else batch.frame[LINE].clear(0)
        if cells.null_count() == len(cells):
            return pl.Series(name, dtype=nested[name]).clear(len(batch.frame))
        if cells.dtype != pl.String:
            return cells.cast(nested[name], strict=False).alias(name)
        return cells.replace("", None).str.json_decode(nested[name]).alias(name)

    def flatten(batch: Batch) -> pl.DataFrame:
        frame = batch.frame.with_columns(
            *(read_ids(batch, c).alias(n) if (c := own[n]) else _nothing(n) for n in flat),
            *(unnested(batch, name) for name in nested),
        )
        frame = frame.filter(~pl.col("event_name").is_in(_IMPRESSIONS).fill_null(False))
        param = pl.element().filter(pl.element().struct["key"] == "ga_session_id")
        session = pl.col("event_params").list.eval(param.struct["value"].struct["int_value"])
        frame = frame.with_columns(pl.col("ga_session_id").fill_null(session.list.first()))
        frame = frame.explode("items", empty_as_null=True).with_columns(
            _if_set("item_id", pl.col("items").struct["item_id"]),
            _if_set("item_name", pl.col("items").struct["item_name"]),
            _if_set("transaction_id", pl.col("ecommerce").struct["transaction_id"]),
            user_id=pl.coalesce(_if_set("user_id"), "user_pseudo_id"),
            # A session's id is the second at which it began, and so is unique only to its device.
            ga_session_id=pl.concat_str("user_pseudo_id", "ga_session_id", separator="."),
        )
        frame = frame.filter(pl.coalesce("item_id", "item_name").is_not_null())
        return frame.drop(*nested, *{c for n, c in own.items() if c and c != n})

    return derived(table, [column for column in own.values() if column], flatten)


def _nothing(name: str) -> pl.Expr:
    return pl.lit(None, pl.String).alias(name)


def _if_set(column: str, *others: pl.Expr) -> pl.Expr:
    return pl.coalesce(column, *others).replace(["(not set)", ""], None)


def has_only_ratings(table: Table, _: FileLayout) -> bool:
    """Whether EVENT_VALUE is a rating. With other types it may be a price or a share watched."""
    types = table.sample[find(table.columns, "EVENT_TYPE") or ""].cast(pl.String)
    return types.str.contains(r"(?i)^(rate|rated|ratings?|review)$").all()


def has_no_user(table: Table, layout: FileLayout) -> bool:
    return not _is_given(layout, "user", "basket") and not _named(table.columns, names.USER)


def has_lists(table: Table, layout: FileLayout) -> bool:
    """Whether the only column of items has several in a cell, and is no count of them."""
    cells = table.sample[find(table.columns, LISTS) or ""]
    is_listed = cells.dtype == pl.List and not cells.explode(empty_as_null=True).dtype.is_nested()
    is_text = cells.dtype == pl.String and cells.str.contains(r"[\pL|,;]").any()
    is_open = not _is_given(layout, "item") and not _named(table.columns, names.ITEM[:2])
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
    is_user = _named([user], names.USER) or names.plain(user) == "name" or given in ("1", user)
    others = [column for column in table.columns if column != user]
    familiar = sum(names.plain(column) in names.KNOWN for column in others)
    if not is_user or _named(others, names.ITEM[:1]) or 2 * familiar >= len(others):
        return False
    items = _rated_columns(table)
    least = 2 if items and _ratings(Batch(table, table.sample), items).has_nulls() else 3
    return len(items) >= max(least, 0.6 * len(others)) and table.sample[user].is_unique().all()


def unpivot_ratings(table: Table) -> Table:
    items = _rated_columns(table)
    sample = _ratings(Batch(table, table.sample), items)
    is_ticked = sample.drop_nulls().str.contains(r"^[01](\.0)?$").all()
    zero_is_unrated = is_ticked or not sample.has_nulls()

    def unpivot(batch: Batch) -> pl.DataFrame:
        ratings = _ratings(batch, items).alias("rating")
        is_unrated = ratings.str.contains(r"^0([.,]0*)?$") & zero_is_unrated
        cells, height = (ratings.is_not_null() & ~is_unrated).arg_true(), max(len(batch.frame), 1)
        frame = batch.frame.drop(items)[cells % height].with_columns(
            ratings.gather(cells), item=pl.Series(items).gather(cells // height)
        )
        return frame.sort(LINE, maintain_order=True).drop(["rating"] * is_ticked)

    roles = {"user": [_user_column(table)], "item": ["item"]}
    return replace(derived(table, items, unpivot), roles=roles)


def _user_column(table: Table) -> str:
    return next((c for c in table.columns if _named([c], names.USER)), table.columns[0])


def _rated_columns(table: Table) -> list[str]:
    """The columns whose cells are mostly on a scale: to 10, or to 100 if some cells are empty."""
    user, batch = _user_column(table), Batch(table, table.sample)
    cells = {
        name: _ratings(batch, [name])
        for name, type in table.sample.schema.items()
        if name != user and (type.is_numeric() or type in (pl.String, pl.Boolean, pl.Null))
    }
    top = 100 if any(column.has_nulls() for column in cells.values()) else 10

    def is_rated(text: pl.Series) -> bool:
        numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        return 2 * (numbers.abs() <= top).sum() >= text.count()

    return [name for name, text in cells.items() if is_rated(text) and names.plain(name) != "age"]


def _ratings(batch: Batch, columns: Sequence[str]) -> pl.Series:
    """The cells as text, one column after another, with null for no rating."""
    cells = pl.concat([read_ids(batch, column) for column in columns]).str.to_lowercase()
    return cells.replace(_UNRATED, None).replace(_TICKS)


def _named(columns: Sequence[str], tiers: names.Tiers) -> bool:
    return any(names.plain(column) in tier for column in columns for tier in tiers)


def _is_given(layout: FileLayout, *roles: str) -> bool:
    return any(layout.columns()[role] is not None for role in roles)
