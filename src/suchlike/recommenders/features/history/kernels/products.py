"""Products of item vectors. BLAS would round them differently for one person than for many."""

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import aligned_zeros, kernel
from suchlike.core.compiled.simd import at, load, store
from suchlike.core.csr import CSR
from suchlike.recommenders.features.history.kernels.sums import Sparse

Matrix = NDArray[np.float32]

LANES = 32
BANDS = 2  # a vector is this many equal bands, each a multiple of LANES long


def band_products(weights: CSR, vectors: Matrix, pairs: CSR) -> Matrix:
    """For each band and pair, the column's vector times the row's weighted sum of vectors."""
    found = np.empty((len(pairs.indices), BANDS), np.float32)
    scratch = aligned_zeros(vectors.shape[1], np.float32)
    _band_products(Sparse.of(weights), vectors, Sparse.of(pairs), scratch, found)
    return found.T


def closeness(own: CSR, vectors: Matrix, inverse_norms: Matrix, pairs: CSR) -> Matrix:
    """How near each pair's column lies to its row's items, by the first band.

    With c the cosines, or 0 where they are negative: the largest c, Σ c² and Σ c⁸.
    """
    found, length = np.zeros((len(pairs.indices), 3), np.float32), vectors.shape[1] // BANDS
    scratch = aligned_zeros(length * LANES, np.float32)
    _closeness(Sparse.of(own), vectors, length, inverse_norms, Sparse.of(pairs), scratch, found)
    return found.T


@kernel
def _band_products(
    weights: Sparse, vectors: Matrix, pairs: Sparse, scratch: Matrix, found: Matrix
) -> None:
    rank = vectors.shape[1]
    profile, band_size = at(scratch, 0), rank // BANDS
    for row in range(len(weights.indptr) - 1):
        for i in range(rank):
            profile[i] = 0
        for entry in range(weights.indptr[row], weights.indptr[row + 1]):
            vector = at(vectors, weights.indices[entry] * rank)
            weight = weights.values[entry * weights.step]
            for i in range(0, rank, LANES):
                store(profile, i, load(profile, i, LANES) + load(vector, i, LANES) * weight)
        for pair in range(pairs.indptr[row], pairs.indptr[row + 1]):
            vector = at(vectors, pairs.indices[pair] * rank)
            for band in range(BANDS):
                total = simd.filled(0, np.float32, LANES)
                for i in range(band * band_size, (band + 1) * band_size, LANES):
                    total = total + load(profile, i, LANES) * load(vector, i, LANES)
                at(found, pair * BANDS)[band] = simd.total(total)


@kernel
def _closeness(
    own: Sparse,
    vectors: Matrix,
    length: int,
    inverse_norms: Matrix,
    pairs: Sparse,
    scratch: Matrix,
    found: Matrix,
) -> None:
    """A block of the row's items lies across the lanes, so that a cosine needs no reduction."""
    rank, block = vectors.shape[1], at(scratch, 0)
    zeros = simd.filled(0, np.float32, LANES)
    for row in range(len(own.indptr) - 1):
        for first in range(own.indptr[row], own.indptr[row + 1], LANES):
            for i in range(length):
                store(block, i * LANES, zeros)
            for lane in range(min(LANES, own.indptr[row + 1] - first)):
                item = own.indices[first + lane]
                vector, scale = at(vectors, item * rank), inverse_norms[item]
                for i in range(length):
                    block[i * LANES + lane] = vector[i] * scale
            for pair in range(pairs.indptr[row], pairs.indptr[row + 1]):
                item, total = pairs.indices[pair], zeros
                vector, result = at(vectors, item * rank), at(found, pair * 3)
                for i in range(length):
                    total = total + load(block, i * LANES, LANES) * vector[i]
                cosines = simd.larger(total * inverse_norms[item], zeros)
                squares = cosines * cosines
                fourths = squares * squares
                result[0] = max(result[0], simd.largest(cosines))
                result[1] += simd.total(squares)
                result[2] += simd.total(fourths * fourths)
