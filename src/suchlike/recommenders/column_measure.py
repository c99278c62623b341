"""Shelves by a measure of single values, on one column of the catalogue."""

import polars as pl

from suchlike.core.errors import InputError, suggestion
from suchlike.data.dataset import UNKNOWN, Dataset
from suchlike.measures import lin
from suchlike.recommenders.signal_adapter import SignalAdapter


def column_measure(dataset: Dataset, measure: str, column: str) -> SignalAdapter:
    if dataset.catalog is None or dataset.catalog_row is None:
        raise InputError(f"{measure} compares a column of a catalogue. Give one with --catalog.")
    table = dataset.catalog.table
    if column not in table.columns:
        hint = suggestion(column, table.columns)
        raise InputError(f"The catalogue has no column {column!r}.{hint}")
    cells = table[column].gather(pl.Series(dataset.catalog_row).replace(UNKNOWN, None))
    if measure == "lin_ordinal" and (numbers := cells.cast(pl.Float64, strict=False)).count():
        cells = numbers
    users = dataset.events.by_user().with_width(len(cells)).column_sizes()
    signal = lin.BY_NAME[measure](cells.to_list(), users)
    return SignalAdapter.of_first(column, signal, len(cells), len(cells))
