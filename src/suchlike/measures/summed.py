"""The signal of a measure that is a formula of sums, which is most of them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from suchlike.engine import Score, Search
from suchlike.engine.pairs import score_pairs
from suchlike.rows import Integers, Rows


class Summed:
    def __init__(self, rows: Rows, formula: Score) -> None:
        self.rows, self.formula = rows, formula

    @cached_property
    def _search(self) -> Search:
        return Search(self.rows, self.rows, [self.formula])

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: NDArray[np.bool_] | None = None,
        threads: int | None = None,
    ) -> Rows:
        search = self._search
        if allowed is not None:
            search = Search(self.rows, self.rows, [self.formula], allowed=allowed)
        return search.top_k(k, queries, exclude=_themselves(self.rows, queries), threads=threads)[0]

    def score(
        self, queries: Integers, candidates: Integers, threads: int | None = None
    ) -> NDArray[np.float32]:
        return score_pairs(self.rows, self.rows, self.formula, queries, candidates, threads)


def top_k_of_each(
    signals: Sequence[Summed], k: int, queries: Integers | None, threads: int | None
) -> list[Rows]:
    """The lists of several signals on the same objects, from one pass over each distinct sum."""
    rows = signals[0].rows
    search = Search(rows, rows, [signal.formula for signal in signals])
    return search.top_k(k, queries, exclude=_themselves(rows, queries), threads=threads)


def _themselves(rows: Rows, queries: Integers | None) -> Rows:
    queries = np.arange(len(rows)) if queries is None else queries
    return Rows(np.arange(len(queries) + 1), queries.astype(np.int32), None, len(rows))
