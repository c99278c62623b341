"""Re-scores any signal by mutual rank: 1/√(rank of j for i × rank of i for j).

A bestseller stands high on every list, but few of those items stand high on its own, so this
keeps hubs off the shelves and puts every shelf on one scale.
"""

import numpy as np
from numpy.typing import NDArray

from suchlike.engine import Signal
from suchlike.engine.lists import look_up, rerank
from suchlike.engine.postings import transpose
from suchlike.rows import Integers, Rows

DEPTH = 300  # of the lists that are re-scored; any lower rank counts as DEPTH + 1


def mutual_ranks(lists: Rows, threads: int | None) -> Rows:
    """Every object's list, with mutual-rank scores but in its old order."""
    ranks = lists.with_values(np.add(lists.position_of_entries(), 1, dtype=np.float32))
    scores = look_up(transpose(ranks, threads), ranks, DEPTH + 1, threads)
    scores *= ranks.values_or_ones()
    return lists.with_values(np.reciprocal(np.sqrt(scores, out=scores), out=scores))


class MutualRank:
    def __init__(self, signal: Signal, popularity: Integers) -> None:
        self._signal, self._popularity = signal, popularity
        self._table: Rows | None = None

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: NDArray[np.bool_] | None = None,
        threads: int | None = None,
    ) -> Rows:
        lists = self._rescored(threads)
        lists = lists if queries is None else lists.take(queries)
        lists = lists if allowed is None else lists.where(allowed[lists.indices])
        return rerank(lists, k, self._popularity, threads)

    def score(
        self, queries: Integers, candidates: Integers, threads: int | None = None
    ) -> NDArray[np.float32]:
        """NaN for a candidate that is not on the query's list."""
        table, by_query = self._rescored(threads), np.argsort(queries, kind="stable")
        sizes = np.bincount(queries, minlength=len(table))
        pairs = Rows.from_sizes(sizes, candidates[by_query], None, table.width)
        scores = np.empty(len(queries), np.float32)
        scores[by_query] = look_up(table, pairs, np.nan, threads)
        return scores

    def _rescored(self, threads: int | None) -> Rows:
        if self._table is None:
            self._table = mutual_ranks(self._signal.top_k(DEPTH, threads=threads), threads)
        return self._table
