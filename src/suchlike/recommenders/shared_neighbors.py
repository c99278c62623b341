"""Re-ranks shelves by the neighbours that two items share, as in Jarvis–Patrick clustering.

One signal can make two items look alike by chance. It seldom gives them the same neighbours too.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR
from suchlike.engine.lists import rerank
from suchlike.engine.pairs import dot_products
from suchlike.recommenders.protocols import Scores
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.recommender import TwoStage

NEIGHBORS = 15


@dataclass(frozen=True, eq=False)
class SharedNeighbors:
    table: CSR  # each item's NEIGHBORS before the re-ranking
    weight: float  # of their cosine, in the log-odds of the score
    discounts: Scores | None = None  # of each item's cosines, when it is the query

    def mixed(self, scores: Scores, cosines: Scores) -> Scores:
        raised = scores * np.exp(self.weight * cosines, dtype=np.float64)
        return np.asarray(raised / (raised + (1 - scores)), np.float32)

    def cosines(self, query: Query, pairs: CSR) -> Scores:
        items, others = query.items.repeat(pairs.sizes()), pairs.indices
        cosines = dot_products(self._units, self._units, items, others)
        return cosines if self.discounts is None else cosines * self.discounts[items]

    @cached_property
    def _units(self) -> CSR:
        """The items that each one lists or is listed by, weighted by rank, at unit length."""
        lists = self.table.with_values(1 / (self.table.position_of_entries() + 3))
        listers = rerank(lists.transposed(), 4 * NEIGHBORS, np.zeros(len(lists), np.int8), 1)
        both = lists.plus(listers)
        rows, values = both.row_of_entries(), both.values_or_ones()
        return both.with_values(values / np.sqrt(np.bincount(rows, values**2))[rows])


@dataclass(frozen=True, kw_only=True, eq=False)
class WithSharedNeighbors(TwoStage):
    """A record is on no shelf, so it keeps its first ranking."""

    shared: SharedNeighbors

    def _score(self, query: Query, pairs: CSR, threads: int) -> Scores:
        scores = super()._score(query, pairs, threads)
        if query.records is not None:
            return scores
        return self.shared.mixed(scores, self.shared.cosines(query, pairs))
