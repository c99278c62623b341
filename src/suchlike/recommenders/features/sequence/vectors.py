"""How near a candidate lies to a query's items in a low-rank model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, load, store
from suchlike.core.csr import CSR
from suchlike.recommenders.features.history.kernels.products import BANDS, closeness
from suchlike.recommenders.features.names import LOW_RANK
from suchlike.recommenders.features.sequence.profiles import OF_ITEMS, SLOW, WIDTH, Matrix, Profiler
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query

# Summed cosines under the first three weightings of a query's items; then its history after a
# low-pass filter, at half the rank and at all of it.
_NAMES = *(f"cosine, {way}" for way in OF_ITEMS[:3]), "coarse", "fine"
_KEYS = [(LOW_RANK, name) for name in _NAMES]
_LANES = 16
_MAX_COMPARED = 64  # of a user's items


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
        found = np.zeros((len(pairs.indices), len(_KEYS)), np.float32)
        asked = own.indptr, own.indices, weights, is_private | self.is_public
        scratch = np.empty(4 * self.vectors.shape[1], np.float32)
        _products(self.vectors, self._scales, *asked, pairs.indptr, pairs.indices, scratch, found)
        return dict(zip(_KEYS, found.T, strict=True))

    @cached_property
    def _scales(self) -> Matrix:
        """For each item, 1 over its vector's length, and the root of its degree."""
        squares = np.einsum("ij,ij->i", self.vectors, self.vectors) + 1e-8
        return np.stack([squares**-0.5, np.sqrt(self.degrees.clip(min=1))], axis=1)


@dataclass(frozen=True, eq=False)
class DensitySource:
    """How thickly a known user's items lie around a candidate, which a sum of vectors blurs."""

    profiler: Profiler
    vectors: Matrix

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterable[CSR]:
        return ()

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        own, _, _, is_private, _ = self.profiler(query)
        own = own if is_private.all() else own.where(is_private.repeat(own.sizes()))
        found = closeness(own.head(_MAX_COMPARED), self.vectors, self._inverse_norms, pairs)
        names = "nearest cosine", "wide density", "narrow density"
        return {(LOW_RANK, name): values for name, values in zip(names, found, strict=True)}

    @cached_property
    def _inverse_norms(self) -> Matrix:
        band = self.vectors[:, : self.vectors.shape[1] // BANDS]
        return np.asarray((np.einsum("ij,ij->i", band, band) + 1e-8) ** -0.5)


@kernel
def _products(
    vectors: Matrix,
    scales: Matrix,
    indptr: NDArray[Any],
    items: NDArray[Any],
    weights: Matrix,
    may_ask: Mask,
    pairs_indptr: NDArray[Any],
    pairs: NDArray[Any],
    scratch: Matrix,
    found: Matrix,
) -> None:
    rank, sums = vectors.shape[1], at(scratch, 0)
    zeros = simd.filled(0, np.float32, _LANES)
    for query in range(len(may_ask)):
        if not may_ask[query]:
            continue
        for i in range(0, 4 * rank, _LANES):
            store(sums, i, zeros)
        for entry in range(indptr[query], indptr[query + 1]):
            item, ways = items[entry], at(weights, entry * WIDTH)
            vector = at(vectors, item * rank)
            for way in range(4):
                weight = ways[way] * scales[item, 0] if way < 3 else ways[SLOW] / scales[item, 1]
                own = at(sums, way * rank)
                for i in range(0, rank, _LANES):
                    store(own, i, load(own, i, _LANES) + load(vector, i, _LANES) * weight)
        for pair in range(pairs_indptr[query], pairs_indptr[query + 1]):
            item, result = pairs[pair], at(found, 5 * pair)
            vector, last, fast, slow, filtered = (
                at(vectors, item * rank),
                zeros,
                zeros,
                zeros,
                zeros,
            )
            for i in range(0, rank, _LANES):
                if 2 * i == rank:
                    result[3] = simd.total(filtered) * scales[item, 1]
                part = load(vector, i, _LANES)
                last = last + part * load(sums, i, _LANES)
                fast = fast + part * load(sums, rank + i, _LANES)
                slow = slow + part * load(sums, 2 * rank + i, _LANES)
                filtered = filtered + part * load(sums, 3 * rank + i, _LANES)
            result[0] = simd.total(last) * scales[item, 0]
            result[1] = simd.total(fast) * scales[item, 0]
            result[2] = simd.total(slow) * scales[item, 0]
            result[4] = simd.total(filtered) * scales[item, 1]
