"""Reshapes exports of orders into one full row for each line, a batch at a time."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from suchlike.data.parsing.cells import read_ids
from suchlike.data.reading.names import find
from suchlike.data.reading.table import LINE, Batch, Table, unreadable

_OF_LINE = r"(?i)^(line ?item|item|product|sku|quantity)"  # columns that are not the whole order's
_LINE_ITEM = re.compile(r"(?i)product item (\d+) (\w+)|line_item_(\d+)")


def derived(table: Table, inputs: Sequence[str], change: Callable[[Batch], pl.DataFrame]) -> Table:
    """The table with `change` made to each batch, which has the `inputs` and LINE at least."""
    known = set(table.columns)

    def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
        own = dict.fromkeys([*inputs, *(column for column in columns if column in known)])
        for batch in table.batches(list(own), rest=rest):
            yield change(batch) if rest else change(batch).select(*columns, LINE)

    absent = {name: pl.lit(None, pl.String) for name in inputs if name not in known}
    try:
        sample = change(Batch(table, table.sample.with_columns(**absent).with_row_index(LINE, 1)))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise unreadable(table.name, error) from error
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
