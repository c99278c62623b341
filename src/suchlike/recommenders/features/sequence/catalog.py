"""The catalogue's neighbours of a query's items. New items are among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR
from suchlike.recommenders.features.history.kernels.sums import Vector, best_sums, sums_at
from suchlike.recommenders.features.names import CATALOG
from suchlike.recommenders.features.sequence.profiles import FAST, LAST, SLOW, TIMED, Profiler
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query

_MAX_ITEMS = 60  # of a query, the newest
_WAYS = {"last step": LAST, "last few steps": FAST, "all steps": SLOW, "latest time": TIMED}
KEYS = [(CATALOG, name) for name in (*_WAYS, "largest", "count")]


@dataclass(frozen=True, eq=False)
class CatalogSource:
    profiler: Profiler
    table: CSR
    degrees: Vector  # of the items

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterator[CSR]:
        own = self.profiler(query).weighted()
        scale = self._scale if allowed is None else self._scale * allowed
        yield best_sums(own.head(_MAX_ITEMS), self.table, scale, depth, own)

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        own, weights, *_ = self.profiler(query)
        is_kept = own.position_of_entries() < _MAX_ITEMS
        ways = [weights[:-1, way][is_kept] for way in _WAYS.values()]
        sums, largest, counts = sums_at(own.head(_MAX_ITEMS), ways, self.table, pairs)
        return dict(zip(KEYS, [*sums, largest, counts], strict=True))

    @cached_property
    def _scale(self) -> Vector:
        """Of two that read alike, the one that sells is the likelier."""
        return (self.degrees + 10) ** np.float32(0.4)
