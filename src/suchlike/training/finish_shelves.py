"""The last changes to the stored shelves: items' own labels, and the limit on hubs."""

import polars as pl

from suchlike.core.csr import CSR
from suchlike.data.dataset import UNKNOWN, Dataset, labels_frame, positions
from suchlike.model.format import OWN_LABELS, Tables
from suchlike.recommenders.own_labels import WrongItems, bound
from suchlike.training.hubs import without_hubs


def finish_shelves(dataset: Dataset, tables: Tables, *, is_default: bool) -> None:
    """A measure that the user named keeps its hubs, as its formula says."""
    right = CSR.blank(len(dataset.items), len(dataset.items))
    if dataset.labels is not None:
        right, wrong = _right_and_wrong(labels_frame(dataset.labels), dataset.items["item"])
        tables.shelves = bound(tables.shelves, right, wrong)
        tables.sections[OWN_LABELS] = WrongItems(wrong).pack()
    if is_default:
        tables.shelves = without_hubs(tables.shelves, right)
    if (is_default or dataset.labels) and not len(
        dataset.events
    ):  # so carts are served from shelves
        tables.baskets = tables.shelves


def _right_and_wrong(labels: pl.DataFrame, items: pl.Series) -> tuple[CSR, CSR]:
    """Of a pair's labels the last counts. A triplet is only a comparison, so it binds nothing."""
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

    return table(pairs.filter("is_right")), table(pairs.filter(~pl.col("is_right")))
