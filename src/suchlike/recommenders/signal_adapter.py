"""Any `Signal` as a recommender and as a feature source, for queries of one item each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers, spaced
from suchlike.engine import Signal
from suchlike.recommenders.features.names import VALUE
from suchlike.recommenders.lookup import SingleSignal
from suchlike.recommenders.protocols import Features, Mask, Scores
from suchlike.recommenders.query import Query


@dataclass(frozen=True, eq=False)
class SignalAdapter(SingleSignal):
    name: str
    signal: Signal
    row_of: Integers  # each item's number in the signal, or -1 if the signal lacks it
    for_records: Callable[[Query], Signal] | None = None  # the signal, with those as its queries

    @classmethod
    def of_first(cls, name: str, signal: Signal, count: int, size: int) -> Self:
        """For a signal that knows the first `count` of `size` items."""
        return cls(name, signal, np.pad(np.arange(count), (0, size - count), constant_values=-1))

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        (signal, rows), item_of, size = self._asking(query), self.item_of, len(self.row_of)
        known = rows >= 0
        asked = rows[known]
        # The engine can halve its work when it knows that every item asks.
        is_all = len(asked) == len(item_of) and np.array_equal(asked, np.arange(len(asked)))
        mask = None if allowed is None else allowed[item_of]
        found = signal.top_k(min(k, len(item_of)), None if is_all else asked, mask, threads)
        found = CSR(found.indptr, item_of.take(found.indices), found.values, size)
        return found if len(asked) == len(rows) else spaced(found, known, size)

    def score(self, query: Query, pairs: CSR, threads: int = 1) -> Scores:
        signal, rows = self._asking(query)
        asked, others = rows.repeat(pairs.sizes()), self.row_of[pairs.indices]
        if (known := (asked >= 0) & (others >= 0)).all():
            return signal.score(asked, others, threads)
        scores = np.full(len(asked), np.nan, np.float32)
        scores[known] = signal.score(asked[known], others[known], threads)
        return scores

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterable[CSR]:
        return [self.top_k(query, depth, allowed, threads)]

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        return {(self.name, VALUE): self.score(query, pairs, threads)}

    @cached_property
    def item_of(self) -> NDArray[np.int32]:
        items = np.flatnonzero(self.row_of >= 0)
        item_of = np.empty(len(items), np.int32)
        item_of[self.row_of[items]] = items
        return item_of

    def _asking(self, query: Query) -> tuple[Signal, Integers]:
        """The signal to ask, and each query's number in it."""
        if query.records is None:
            return self.signal, self.row_of[query.items]
        if self.for_records is None:
            return self.signal, query.items
        return self.for_records(query), np.arange(len(query))
