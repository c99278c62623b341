"""An item's own labels bind its shelf: right items go first, and wrong ones are never listed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from suchlike.core.csr import CSR, rows_of
from suchlike.core.storage.sections import Arrays, Packed
from suchlike.core.storage.stored_csr import pack_csr
from suchlike.recommenders.protocols import Mask, Recommender, Scores
from suchlike.recommenders.query import Query


def bound(shelves: CSR, right: CSR, wrong: CSR) -> CSR:
    """The shelves under the labels. `right` has priorities as values; ties keep the shelf's order.

    The right items score just above the best of the shelf.
    """
    from suchlike.engine.lists import look_up

    size = len(right)
    shelves = shelves.with_width(size).padded(size).without(wrong)
    positions = shelves.with_values(shelves.position_of_entries().astype(np.float32))
    places = look_up(positions, right, np.inf, 1)
    best, rows = np.ones(size, np.float32), right.row_of_entries()
    best[shelves.sizes() > 0] = shelves.head(1).values_or_ones()
    first = right.indices[np.lexsort((places, -right.values_or_ones(), rows))]
    steps = (right.sizes()[rows] - right.position_of_entries()).astype(np.float32)
    scores = best[rows] + 2 * steps * np.spacing(abs(best[rows]))
    rest = shelves.without(right)
    starts = rest.indptr[rows]
    return CSR.from_sizes(
        rest.sizes() + right.sizes(),
        np.insert(rest.indices, starts, first),
        np.insert(rest.values_or_ones(), starts, scores),
        size,
    )


@dataclass(frozen=True, eq=False)
class WrongItems:
    """For each item, those that its labels bar from its shelf."""

    table: CSR

    def pack(self) -> Packed:
        return {}, pack_csr("wrong", self.table.with_values(None))

    @classmethod
    def unpack(cls, meta: Any, arrays: Arrays, size: int) -> Self:
        return cls(arrays.csr("wrong", size, size))

    def of(self, query: Query) -> CSR:
        return rows_of(self.table, query.items)


@dataclass(frozen=True, eq=False)
class WithoutWrongItems:
    """A search beyond the stored shelves, which already hold every right item."""

    inner: Recommender
    wrong: WrongItems

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        wrong = self.wrong.of(query)
        found = self.inner.top_k(query, k + int(wrong.sizes().max(initial=0)), allowed, threads)
        return found.without(wrong).head(k)

    def score(self, query: Query, pairs: CSR, threads: int = 1) -> Scores:
        return self.inner.score(query, pairs, threads)

    def explain(self, query: Query, pairs: CSR, allowed: Mask | None = None) -> dict[str, Scores]:
        return self.inner.explain(query, pairs, allowed)
