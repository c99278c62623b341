"""The combined similarity: columns and events under their default weights, with no labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR, rows_of
from suchlike.recommenders.features.names import COMBINED, VALUE
from suchlike.recommenders.protocols import Features, Mask, Scores
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.recommender import TwoStage

NEAREST = 50
_USUAL = 20  # of the nearest, whose mean score is what is usual for an item


@dataclass(frozen=True, eq=False)
class CombinedFeatures:
    """A pair's combined similarity, alone and against what is usual for its two items."""

    recommender: TwoStage
    table: CSR  # each item's nearest by that recommender

    def nearest(self, query: Query) -> CSR:
        if query.records is None:
            return rows_of(self.table, query.items)
        return query.cached(self, lambda: self.recommender.top_k(query, self._depth))

    @cached_property
    def _depth(self) -> int:
        return int(self.table.sizes().max(initial=_USUAL))

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterable[CSR]:
        return ()

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        if not self.recommender.scorer.weights:
            return {}
        score = self.recommender.scorer.total(earlier, threads)
        own = _mean_scores(self.nearest(query)).repeat(pairs.sizes())
        distinct, places = np.unique(pairs.indices, return_inverse=True)
        other = _mean_scores(self.table.take(distinct))[places]
        return {
            (COMBINED, VALUE): score,
            (COMBINED, "for the query"): score - own,
            (COMBINED, "for both"): score - (own + other) / 2,
        }


def _mean_scores(nearest: CSR) -> Scores:
    nearest = nearest.head(_USUAL)
    totals = np.bincount(nearest.row_of_entries(), nearest.values_or_ones(), len(nearest))
    return (totals / _USUAL).astype(np.float32)
