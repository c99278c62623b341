"""Reciprocal rank fusion: a query's candidates are the items that several lists agree on."""

from collections.abc import Iterator

import numpy as np

from suchlike.core.csr import CSR
from suchlike.recommenders.features.history.kernels.ranks import ranks
from suchlike.recommenders.features.history.kernels.sums import sums_at
from suchlike.recommenders.features.history.low_rank import filtered
from suchlike.recommenders.features.history.profiles import Profiles
from suchlike.recommenders.features.history.source import Feature, HistorySource, relative_and_rank
from suchlike.recommenders.features.history.tables import HistoryTables
from suchlike.recommenders.features.names import AGREEMENT
from suchlike.recommenders.query import Query

CANDIDATES = 150
_DAMPING = 20


def fused(tables: HistoryTables, query: Query, lists: list[CSR]) -> CSR:
    """The best candidates, in ascending order, with their fused scores as values."""
    profiles, width = Profiles.of(tables, query), tables.taken.width
    keys = [each.row_of_entries() * np.int64(width) + each.indices for each in lists]
    distinct, places = np.unique(np.concatenate(keys), return_inverse=True)
    votes = np.concatenate([1 / (_DAMPING + 1 + each.position_of_entries()) for each in lists])
    sizes = np.bincount(distinct // width, minlength=len(query))
    totals = np.bincount(places, votes).astype(np.float32)
    pairs = CSR.from_sizes(sizes, distinct % width, totals, query.context.width)
    own = profiles.own.with_values(None)
    if (profiles.users < 0).any():
        # One person's history must not show through: the mutual table's pairs rest on two.
        is_shared = sums_at(own, [], tables.nearest["mutual"], pairs).counts > 0
        pairs = pairs.where(is_shared | (profiles.users >= 0).repeat(pairs.sizes()))
    by_low_rank = ranks(pairs, [filtered(tables, own, pairs)[-1]])[0]
    scores = pairs.values_or_ones() + 1 / (_DAMPING + by_low_rank)
    return pairs.with_values(scores).where(ranks(pairs, [scores])[0] <= CANDIDATES)


class FusionFeatures(HistorySource):
    def describe(self, profiles: Profiles, pairs: CSR) -> Iterator[Feature]:
        yield from relative_and_rank(AGREEMENT, "fused", pairs.values_or_ones())
