"""Re-scores any signal by mutual rank: 1/√(rank of j for i × rank of i for j).

A bestseller stands high on every list, but few of those items stand high on its own, so this
keeps hubs off the shelves and puts every shelf on one scale.
"""

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.engine import Signal
from suchlike.engine.lists import look_up, rerank
from suchlike.engine.postings import transpose

DEPTH = 300  # of the lists that are re-scored; any lower rank counts as DEPTH + 1


def ranks_in(lists: CSR) -> CSR:
    """The lists, with each entry's rank, from 1, as its value."""
    return lists.with_values(np.add(lists.position_of_entries(), 1, dtype=np.float32))


def mutual_ranks(lists: CSR, threads: int | None, returned: CSR | None = None) -> CSR:
    """Each list, with mutual-rank scores but in its old order.

    If these are not every object's lists, `returned` has each one's rank on the others' lists.
    """
    ranks = ranks_in(lists)
    returned = transpose(ranks, threads) if returned is None else returned
    scores = look_up(returned, ranks, DEPTH + 1, threads)
    scores *= ranks.values_or_ones()
    return lists.with_values(np.reciprocal(np.sqrt(scores, out=scores), out=scores))


def filled(best: CSR, short: Integers, plain: CSR) -> CSR:
    """Extend the `short` rows of `best` with the entries of `plain` that lie past DEPTH."""
    past = plain.where(plain.position_of_entries() >= best.sizes()[short].repeat(plain.sizes()))
    rows = np.append(best.row_of_entries(), short[past.row_of_entries()])
    order = np.argsort(rows, kind="stable")
    scores = np.append(best.values_or_ones(), np.full(len(past.indices), 1 / (DEPTH + 2)))
    sizes = np.bincount(rows, minlength=len(best))
    return CSR.from_sizes(
        sizes, np.append(best.indices, past.indices)[order], scores[order], best.width
    )


class MutualRank:
    def __init__(self, signal: Signal, popularity: Integers) -> None:
        self._signal, self._popularity = signal, popularity
        self._table: CSR | None = None

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: NDArray[np.bool_] | None = None,
        threads: int | None = None,
    ) -> CSR:
        table = self._rescored(threads)
        lists = table if queries is None else table.take(queries)
        lists = lists if allowed is None else lists.where(allowed[lists.indices])
        best = rerank(lists, k, self._popularity, threads)
        asked = np.arange(len(table)) if queries is None else queries
        short = np.flatnonzero((best.sizes() < k) & (table.sizes()[asked] == DEPTH))
        if not len(short):
            return best
        return filled(best, short, self._signal.top_k(k, asked[short], allowed, threads))

    def score(
        self, queries: Integers, candidates: Integers, threads: int | None = None
    ) -> NDArray[np.float32]:
        """NaN for a candidate that is not on the query's list."""
        table, by_query = self._rescored(threads), np.argsort(queries, kind="stable")
        sizes = np.bincount(queries, minlength=len(table))
        pairs = CSR.from_sizes(sizes, candidates[by_query], None, table.width)
        scores = np.empty(len(queries), np.float32)
        scores[by_query] = look_up(table, pairs, np.nan, threads)
        return scores

    def _rescored(self, threads: int | None) -> CSR:
        if self._table is None:
            self._table = mutual_ranks(self._signal.top_k(DEPTH, threads=threads), threads)
        return self._table
