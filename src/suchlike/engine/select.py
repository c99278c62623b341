"""Picks the k best of a row of scores, in order.

1. The row is folded into 4k or so running maxima. Any threshold that k of them reach is reached
   by at least k scores, and by few more; bisection finds it.
2. Each score that reaches the threshold is packed with its candidate's number into one key.
3. A sorting network orders the keys, with no branch that depends on them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inner
from suchlike.core.compiled.simd import Lanes, Pointer, at, load, order_pairs, reinterpret, store

LANES = 32  # rows of scores are padded with NaN to a multiple of this
LARGEST = np.finfo(np.float32).max
NUMBER_BITS = 30
MAX_CANDIDATES = 1 << NUMBER_BITS

_SORTED = 16  # keys that are ordered in registers
_BISECTIONS = 12


class Scratch(NamedTuple):
    maxima: NDArray[np.float32]
    keys: NDArray[np.float64]

    @classmethod
    def for_lists_of(cls, k: int) -> "Scratch":
        size = max(_SORTED, 1 << int(k - 1).bit_length())
        return cls(np.empty(4 * size, np.float32), np.empty(2 * size + 2 * LANES))


@inner
def select(
    scores: Pointer,
    numbers: Pointer,
    count: int,
    floor: float,
    k: int,
    scratch: Scratch,
    names: Pointer,
    best_names: Pointer,
    best_scores: Pointer,
) -> int:
    """Write the k best scores from `floor` up, with each `names[number]`. Returns their count.

    Ties go to the lower number. NaN is never chosen, and infinities become finite.
    """
    keys = at(scratch.keys, 0)
    room = len(scratch.keys) - 2 * LANES
    threshold = np.float32(floor)
    if count > k + _SORTED:
        threshold = find_threshold(scores, count, threshold, k, scratch)
    kept, worst = 0, 0.0
    for start in range(0, count, LANES):
        reached = simd.mask_bits(load(scores, start, LANES) >= threshold)
        while reached:
            i = start + simd.lowest_bit(reached)
            reached &= reached - 1
            keys[kept] = key = _pack(scores[i], numbers[i])
            kept += key > worst
            simd.prefetch(at(names, numbers[i]))
        if kept > room:  # many ties at the threshold
            _sort(keys, kept)
            kept, worst = k, keys[k - 1]
            threshold = _unpack(worst)[0]
    _sort(keys, kept)
    kept = min(kept, k)
    for rank in range(kept):
        score, number = _unpack(keys[rank])
        best_scores[rank] = min(max(score, -LARGEST), LARGEST)
        best_names[rank] = names[number]
    return kept


@inner
def find_threshold(
    scores: Pointer, count: int, floor: np.float32, k: int, scratch: Scratch
) -> np.float32:
    """A score that k or a few more of the scores reach, or else the floor."""
    maxima, size = at(scratch.maxima, 0), len(scratch.maxima)
    folded = min(count, size)
    lows = simd.filled(LARGEST, np.float32, LANES)
    highs = simd.filled(-LARGEST, np.float32, LANES)
    for lane in range(0, folded, LANES):
        best = simd.filled(-np.inf, np.float32, LANES)
        for start in range(lane, count, size):
            best = simd.larger(load(scores, start, LANES), best)
        store(maxima, lane, best)
        lows = simd.where(best > floor, simd.smaller(best, lows), lows)
        highs = simd.larger(best, highs)
    low, high = simd.smallest(lows), min(simd.largest(highs), LARGEST)
    threshold = floor
    for _ in range(_BISECTIONS):
        # Positive scores can span orders of magnitude.
        middle = np.float32(math.sqrt(float(low) * high) if low > 0 else 0.5 * low + 0.5 * high)
        reached = 0
        for lane in range(0, folded, LANES):
            reached += simd.bit_count(simd.mask_bits(load(maxima, lane, LANES) >= middle))
        enough = reached >= k
        threshold = max(middle, floor) if enough else threshold
        low, high = (middle, high) if enough else (low, middle)
        if enough & (reached <= k + 4 + k // 16):
            break
    return threshold


@inner
def _pack(score: np.float32, number: int) -> float:
    """One float64 that orders by score, then by falling number, and is above 0."""
    bits = np.int64(reinterpret(score + np.float32(0), np.int32))  # -0.0 + 0 is 0.0
    ordered = (bits ^ ((bits >> 31) & 0x7FFFFFFF)) + 0x80000000
    key: float = reinterpret(ordered << NUMBER_BITS | (MAX_CANDIDATES - 1 - number), np.float64)
    return key


@inner
def _unpack(key: float) -> tuple[np.float32, int]:
    packed = reinterpret(key, np.int64)
    ordered = (packed >> NUMBER_BITS) - 0x80000000
    score = reinterpret(np.int32(ordered ^ ((ordered >> 31) & 0x7FFFFFFF)), np.float32)
    return score, ~packed & (MAX_CANDIDATES - 1)


@inner
def _sort(keys: Pointer, count: int) -> None:
    """Batcher's bitonic sort, largest first.

    In this form every exchange moves the larger key forward, so exchanges with keys past the
    end can be left out, and the count need not be a power of two.
    """
    store(keys, count, simd.filled(0, np.float64, _SORTED))
    for start in range(0, count, _SORTED):
        run = order_pairs(load(keys, start, _SORTED), 1)
        run = order_pairs(order_pairs(run, 3), 1)
        run = order_pairs(order_pairs(order_pairs(run, 7), 2), 1)
        store(keys, start, _merge_halves(order_pairs(run, 15)))
    size = _SORTED
    while size < count:
        for back in range(size, count, _SORTED):
            if back & size:  # fold the second run of each pair onto the first
                front = back ^ (2 * size - _SORTED)
                first = load(keys, front, _SORTED)
                second = simd.swap_lanes(load(keys, back, _SORTED), 15)
                store(keys, front, simd.larger(first, second))
                store(keys, back, simd.swap_lanes(simd.smaller(first, second), 15))
        gap = size >> 1
        while gap >= _SORTED:
            for back in range(gap, count, _SORTED):
                if back & gap:
                    first, second = load(keys, back - gap, _SORTED), load(keys, back, _SORTED)
                    store(keys, back - gap, simd.larger(first, second))
                    store(keys, back, simd.smaller(first, second))
            gap >>= 1
        for start in range(0, count, _SORTED):
            store(keys, start, _merge_halves(order_pairs(load(keys, start, _SORTED), 8)))
        size *= 2


@inner
def _merge_halves(run: Lanes) -> Lanes:
    """Order each half of a vector, given that each is bitonic."""
    return order_pairs(order_pairs(order_pairs(run, 4), 2), 1)
