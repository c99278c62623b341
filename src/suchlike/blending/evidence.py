"""What a blend is made from, and the terms that its parts share.

A *pool* is `CSR` with a row of candidates for each query. Features follow its entries.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from suchlike.content import CatalogSignals
from suchlike.core.csr import CSR, Integers
from suchlike.measures import MeasureConfig

Mask = NDArray[np.bool_]
Scores = NDArray[np.float32]
Key = tuple[str, str]  # a feature: its signal, and an aspect of that such as "rank"
Features = dict[Key, Scores]  # one value for each pair; NaN is missing

EVENTS, FACTORS, POPULARITY = "events", "factor vectors", "popularity"
LABELS, RULE = "labels", "overall likeness"
NOT_COLUMNS = EVENTS, FACTORS, POPULARITY, LABELS, RULE
VALUE = "value"  # the aspect that stands for the whole signal


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """Items are numbered from 0 to `size`; those with events come first."""

    size: int
    rows: CSR | None = None  # users, or baskets, by the first `rows.width` items
    owners: NDArray[np.int32] | None = None  # of baskets
    are_ratings: bool = False
    similarity: MeasureConfig | None = None  # the measure on events
    columns: CatalogSignals | None = None
    catalog_row: NDArray[np.int32] | None = None  # each item's row in the catalogue, or -1
    labels: CSR | None = None  # items by items: above 0 is alike, and 0 is judged not alike

    @cached_property
    def popularity(self) -> NDArray[np.int64]:
        taken = np.zeros(0, np.int32) if self.rows is None else self.rows.indices
        return np.bincount(taken, minlength=self.size)

    @property
    def has_labels(self) -> bool:
        return self.labels is not None and bool((self.labels.values_or_ones() > 0).any())

    def queries(self, items: Integers | None = None) -> "Queries":
        items = np.arange(self.size) if items is None else np.asarray(items)
        if len(items) and not 0 <= items.min() <= items.max() < self.size:
            raise IndexError(f"Items are numbered from 0 to {self.size - 1}.")
        rows = np.full(len(items), -1) if self.catalog_row is None else self.catalog_row[items]
        return Queries(items, rows, self.columns)


@dataclass(frozen=True, eq=False)
class Queries:
    """Items, or records from outside the catalogue."""

    items: Integers  # -1 for a record
    rows: Integers  # as `columns` numbers its queries; -1 for an item that it lacks
    columns: CatalogSignals | None
    near: CSR | None = None  # for records, what `Labelled.near` is for items

    def __len__(self) -> int:
        return len(self.items)

    def take(self, places: Integers) -> Self:
        near = None if self.near is None else self.near.take(places)
        return replace(self, items=self.items[places], rows=self.rows[places], near=near)


def among(lists: CSR, allowed: Mask | None) -> CSR:
    return lists if allowed is None else lists.where(allowed[lists.indices])
