"""A shelf's lists as a polars frame."""

from collections.abc import Sequence

import polars as pl

from suchlike.core.csr import CSR
from suchlike.core.storage import Texts
from suchlike.model.match import Reason
from suchlike.model.shelves import Shelf


def of_lists(
    shelf: Shelf, queries: pl.Series | None, answers: pl.Series, lists: CSR
) -> pl.DataFrame:
    """`queries` and `answers` are the ids of the lists' rows and columns."""
    columns = [] if queries is None else [queries.gather(lists.row_of_entries())]
    columns += [
        pl.Series(lists.position_of_entries() + 1, dtype=pl.Int32),
        answers.gather(lists.indices),
        pl.Series(lists.values_or_ones()),
    ]
    return pl.DataFrame(dict(zip(shelf.columns, columns, strict=True)))


def with_titles(
    frame: pl.DataFrame, shelf: Shelf, titles: Texts | None, lists: CSR
) -> pl.DataFrame:
    """With `title` for the column `item`, and `similar_title` for `similar_item`."""
    numbers = {shelf.columns[0]: lists.row_of_entries(), shelf.columns[-2]: lists.indices}
    texts = None if titles is None else titles.to_series().replace("", None)
    return frame.with_columns(
        (pl.lit(None, pl.String) if texts is None else texts.gather(items)).alias(
            name.replace("item", "title")
        )
        for name, items in numbers.items()
        if name.endswith("item")
    )


def with_reasons(frame: pl.DataFrame, reasons: Sequence[Reason]) -> pl.DataFrame:
    return frame.with_columns(
        source=pl.Series([reason.source for reason in reasons], dtype=pl.String),
        reason=pl.Series([reason.text for reason in reasons], dtype=pl.String),
    )
