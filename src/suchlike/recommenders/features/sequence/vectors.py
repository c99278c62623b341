"""How near a candidate lies to a query's items in a low-rank model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR
from suchlike.recommenders.features.history.kernels.products import band_products
from suchlike.recommenders.features.names import LOW_RANK
from suchlike.recommenders.features.sequence.profiles import FAST, LAST, SLOW, Matrix, Profiler
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query

_WAYS = {"last step": LAST, "last few steps": FAST, "all steps": SLOW}


@dataclass(frozen=True, eq=False)
class VectorSource:
    profiler: Profiler
    vectors: Matrix
    degrees: Matrix  # of the items
    is_public: bool  # whether the vectors rest only on pairs that several people have

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterable[CSR]:
        return ()

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        own, weights, _, is_private, _ = self.profiler(query)
        weights = weights[:-1] * (is_private | self.is_public).repeat(own.sizes())[:, np.newaxis]
        found, norms, roots = Features(), self._inverse_norms, self._roots
        own_norms, their_norms = norms[own.indices], norms[pairs.indices]
        for name, way in _WAYS.items():
            bands = band_products(own.with_values(weights[:, way] * own_norms), self.vectors, pairs)
            found[LOW_RANK, f"cosine, {name}"] = (bands[0] + bands[1]) * their_norms
        filtered = own.with_values(weights[:, SLOW] / roots[own.indices])
        coarse, fine = band_products(filtered, self.vectors, pairs) * roots[pairs.indices]
        return found | {(LOW_RANK, "coarse"): coarse, (LOW_RANK, "fine"): coarse + fine}

    @cached_property
    def _inverse_norms(self) -> Matrix:
        return np.asarray((np.einsum("ij,ij->i", self.vectors, self.vectors) + 1e-8) ** -0.5)

    @cached_property
    def _roots(self) -> Matrix:
        return np.asarray(np.sqrt(self.degrees.clip(min=1)))
