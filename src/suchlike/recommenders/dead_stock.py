"""How items that have stopped selling come to rank below the others."""

from dataclasses import dataclass

import numpy as np

from suchlike.core.csr import CSR
from suchlike.recommenders.explanation import Explanation
from suchlike.recommenders.protocols import Mask, Recommender, Scores
from suchlike.recommenders.query import Query

_FACTOR = np.float32(0.001)


def demoted(lists: CSR, is_dead: Mask) -> CSR:
    """Each list with its dead items last, at a thousandth of their scores or less."""
    dead = is_dead[lists.indices]
    if not dead.any():
        return lists
    rows, scores = lists.row_of_entries(), lists.values_or_ones()
    lowest = np.full(len(lists), np.inf, np.float32)
    np.minimum.at(lowest, rows[~dead], scores[~dead])
    scores = np.where(dead, np.minimum(scores * _FACTOR, lowest[rows]), scores)
    order = np.argsort(2 * rows.astype(np.int64) + dead, kind="stable")
    return CSR(lists.indptr, lists.indices[order], scores[order], lists.width)


@dataclass(frozen=True, eq=False)
class LiveFirst:
    """A recommender whose dead items follow all its others."""

    inner: Recommender
    is_dead: Mask

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        return self._at_depth(query, k, min(2 * k, len(self.is_dead)), allowed, threads)

    def score(self, query: Query, pairs: CSR, threads: int = 1) -> Scores:
        scores = self.inner.score(query, pairs, threads)
        return np.where(self.is_dead[pairs.indices], scores * _FACTOR, scores)

    def explain(self, query: Query, pairs: CSR, allowed: Mask | None = None) -> dict[str, Scores]:
        return self.inner.explain(query, pairs, allowed)

    def describe(self, query: Query, pairs: CSR) -> list[Explanation | None]:
        describe = getattr(self.inner, "describe", None)
        return describe(query, pairs) if describe else [None] * len(pairs.indices)

    def _at_depth(
        self, query: Query, k: int, depth: int, allowed: Mask | None, threads: int
    ) -> CSR:
        found = self.inner.top_k(query, depth, allowed, threads)
        lists = demoted(found, self.is_dead).head(k)
        if depth >= len(self.is_dead) or not (dead := self.is_dead[lists.indices]).any():
            return lists
        short = np.flatnonzero((lists.where(dead).sizes() > 0) & (found.sizes() >= depth))
        if not len(short):
            return lists
        deeper = min(4 * depth, len(self.is_dead))
        return lists.with_rows(
            short, self._at_depth(query.take(short), k, deeper, allowed, threads)
        )
