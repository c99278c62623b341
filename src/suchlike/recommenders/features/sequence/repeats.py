"""What a query has of a candidate already, and what the query is like."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from suchlike.core.csr import CSR
from suchlike.recommenders.features.names import HISTORY, REPEATS
from suchlike.recommenders.features.sequence.profiles import OF_ITEMS, OF_QUERIES, Profiler
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query

_MAX_PROPOSED = 300  # of a query's items, the newest
_KEYS = [(REPEATS, name) for name in OF_ITEMS]
_QUERY_KEYS = [(HISTORY, name) for name in OF_QUERIES]


@dataclass(frozen=True, eq=False)
class RepeatSource:
    profiler: Profiler

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterator[CSR]:
        if query.repeats:
            own = self.profiler(query).items
            own = own if allowed is None else own.where(allowed[own.indices])
            yield own.head(max(depth, _MAX_PROPOSED))

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        profiles = self.profiler(query)
        own = profiles.of_items[self.profiler.places(query, pairs)]
        asking = np.repeat(profiles.of_queries, pairs.sizes(), axis=0)
        return dict(zip(_KEYS + _QUERY_KEYS, [*own.T, *asking.T], strict=True))
