"""Applies each item's own labels to its stored shelf."""

import polars as pl

from suchlike.core.csr import CSR
from suchlike.data.dataset import UNKNOWN, Dataset, labels_frame, positions
from suchlike.model.format import OWN_LABELS, Tables
from suchlike.recommenders.own_labels import WrongItems, bound


def bind_shelves(dataset: Dataset, tables: Tables) -> None:
    """Of a pair's labels the last counts. A triplet is only a comparison, so it binds nothing."""
    if dataset.labels is None:
        return
    items, labels = dataset.items["item"], labels_frame(dataset.labels)
    absent = {"rank", "label", "less_similar_item"} - {*labels.columns}
    pairs = (
        labels.with_columns(
            **dict.fromkeys(absent, pl.lit(None, pl.Float32)),
            query=positions(labels["item"], items),
            other=positions(labels["similar_item"], items),
        )
        .filter(
            pl.col("less_similar_item").is_null(),
            pl.min_horizontal("query", "other") != UNKNOWN,
            pl.col("query") != pl.col("other"),
        )
        .unique(["query", "other"], keep="last")
        .sort("query", "other")
    )
    # A mark has a label and no rank, and so goes before a long list of plain pairs.
    label, rank = pl.col("label"), pl.col("rank").fill_null(-float("inf"))
    order = pl.struct(grade=label.fill_null(1), is_marked=label.is_not_null(), rank=-rank)
    pairs = pairs.with_columns(priority=order.rank("dense"), is_right=label.fill_null(1) > 0)

    def table(rows: pl.DataFrame) -> CSR:
        indptr = rows["query"].to_numpy().searchsorted(range(len(items) + 1))
        columns = rows["other"].to_numpy(), rows["priority"].to_numpy()
        return CSR.from_sizes(indptr[1:] - indptr[:-1], *columns, len(items))

    right, wrong = table(pairs.filter("is_right")), table(pairs.filter(~pl.col("is_right")))
    tables.shelves = bound(tables.shelves, right, wrong)
    if not len(dataset.events):  # so recommendations come from the shelves
        tables.baskets = tables.shelves
    tables.sections[OWN_LABELS] = WrongItems(wrong).pack()
