"""How near a candidate lies to a query's items in a low-rank model, or by an FM's vectors."""

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inlined, inner
from suchlike.core.compiled.simd import Lanes, Pointer, at, load, store
from suchlike.recommenders.features.names import FACTORS, LOW_RANK
from suchlike.recommenders.features.sequence.profiles import (
    OF_ITEMS,
    SLOW,
    Matrix,
    Profile,
    weights_of,
)
from suchlike.recommenders.features.sequence.work import Pairs, row_of

Vectors = NDArray[np.uint16]  # a row for each item, as bfloat16

# Summed cosines under the first three weightings of a query's items; then its history after a
# low-pass filter, at half the rank and at all of it.
_NAMES = *(f"cosine, {way}" for way in OF_ITEMS[:3]), "coarse", "fine"
KEYS = [(LOW_RANK, name) for name in _NAMES]
FACTOR_KEYS = [(FACTORS, name) for name in _NAMES]
DENSITY_KEYS = [(LOW_RANK, name) for name in ("nearest cosine", "wide density", "narrow density")]
_LANES = 16
_MAX_COMPARED = 64  # of a user's items
_AHEAD = 3  # vectors, which are fetched while another is read


def scratch_size(rank: int) -> int:
    return max((_MAX_COMPARED + 1) * rank // 2, _LANES)


@inner
def features(
    vectors: Vectors, degrees: Matrix, profile: Profile, sums: Pointer, pairs: Pairs
) -> None:
    rank, zeros = vectors.shape[1], simd.filled(0, np.float32, _LANES)
    for i in range(0, 4 * rank, _LANES):
        store(sums, i, zeros)
    for place in range(len(profile.items)):
        vector, ways = _fetched(vectors, profile.items, place), weights_of(profile, place)
        unit, root = _inverse_norm(vector, rank), _root(degrees[profile.items[place]])
        for way in range(4):
            own, weight = at(sums, way * rank), ways[way] * unit if way < 3 else ways[SLOW] / root
            for i in range(0, rank, _LANES):
                store(own, i, load(own, i, _LANES) + _floats(vector, i) * weight)
    for place in range(len(pairs.items)):
        vector, result = _fetched(vectors, pairs.items, place), row_of(pairs, place)
        last = fast = slow = filtered = squares = zeros
        root = _root(degrees[pairs.items[place]])
        for i in range(0, rank, _LANES):
            if 2 * i == rank:
                result[3] = simd.total(filtered) * root
            part = _floats(vector, i)
            last = last + part * load(sums, i, _LANES)
            fast = fast + part * load(sums, rank + i, _LANES)
            slow = slow + part * load(sums, 2 * rank + i, _LANES)
            filtered = filtered + part * load(sums, 3 * rank + i, _LANES)
            squares = squares + part * part
        unit = _inverse_root(squares)
        result[0], result[1] = simd.total(last) * unit, simd.total(fast) * unit
        result[2], result[4] = simd.total(slow) * unit, simd.total(filtered) * root


@inner
def densities(vectors: Vectors, profile: Profile, scratch: Pointer, pairs: Pairs) -> None:
    """How thickly a user's items lie around a candidate, which a sum of vectors blurs.

    With c the cosines by half the rank, or 0 where they are negative: the largest c, Σ c² and Σ c⁸.
    A block of the user's items lies across the lanes, so that a cosine needs no reduction.
    """
    rank, length, count = vectors.shape[1], vectors.shape[1] // 2, len(profile.items)
    count, blocks = min(count, _MAX_COMPARED), at(scratch, length)
    zeros = simd.filled(0, np.float32, _LANES)
    for i in range(0, -(-count // _LANES) * _LANES * length, _LANES):
        store(blocks, i, zeros)
    for place in range(count):
        _to_unit(at(vectors, profile.items[place] * rank), length, scratch)
        lane = at(blocks, place // _LANES * _LANES * length + place % _LANES)
        for i in range(length):
            lane[i * _LANES] = scratch[i]
    for place in range(len(pairs.items)):
        _to_unit(at(vectors, pairs.items[place] * rank), length, scratch)
        nearest = wide = narrow = zeros
        for first in range(0, count, _LANES):
            block, a, b, c, d = at(blocks, first * length), zeros, zeros, zeros, zeros
            for i in range(0, length, 4):  # four sums, so that none waits for its last addition
                a = a + load(block, i * _LANES, _LANES) * scratch[i]
                b = b + load(block, (i + 1) * _LANES, _LANES) * scratch[i + 1]
                c = c + load(block, (i + 2) * _LANES, _LANES) * scratch[i + 2]
                d = d + load(block, (i + 3) * _LANES, _LANES) * scratch[i + 3]
            cosines = simd.larger(a + b + (c + d), zeros)
            squares = cosines * cosines
            fourths = squares * squares
            nearest, wide = simd.larger(nearest, cosines), wide + squares
            narrow = narrow + fourths * fourths
        result = row_of(pairs, place)
        result[0], result[1] = simd.largest(nearest), simd.total(wide)
        result[2] = simd.total(narrow)


@inlined
def _fetched(vectors: Vectors, items: NDArray[np.int32], place: int) -> Pointer:
    rank = vectors.shape[1]
    ahead = at(vectors, items[min(place + _AHEAD, len(items) - 1)] * rank)
    for i in range(0, rank, 32):
        simd.prefetch(at(ahead, i))
    return at(vectors, items[place] * rank)


@inlined
def _floats(vector: Pointer, start: int) -> Lanes:
    return simd.reinterpret(simd.convert(load(vector, start, _LANES), np.uint32) << 16, np.float32)


@inlined
def _to_unit(vector: Pointer, length: int, into: Pointer) -> None:
    unit = _inverse_norm(vector, length)
    for i in range(0, length, _LANES):
        store(into, i, _floats(vector, i) * unit)


@inlined
def _inverse_norm(vector: Pointer, length: int) -> np.float32:
    squares = simd.filled(0, np.float32, _LANES)
    for i in range(0, length, _LANES):
        squares = squares + _floats(vector, i) * _floats(vector, i)
    return _inverse_root(squares)


@inlined
def _inverse_root(squares: Lanes) -> np.float32:
    return np.float32(np.float32(1) / np.sqrt(simd.total(squares) + np.float32(1e-8)))


@inlined
def _root(degree: np.float32) -> np.float32:
    return np.float32(np.sqrt(max(degree, np.float32(1))))
