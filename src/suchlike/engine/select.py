"""Picks the k best of a row of scores, in order.

1. The row is folded into about 5 × k running maxima. Any threshold that k of them reach is
   reached by at least k scores, and by few more; bisection finds it.
2. Each score that reaches the threshold is packed with its candidate's number into one key.
3. A sorting network orders the keys, with no branch that depends on them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inner
from suchlike.core.compiled.simd import Lanes, Pointer, at, load, order_pairs, reinterpret, store
from suchlike.engine.bitmaps import PADDING, list_bits

LANES = 32  # rows of scores are padded with NaN to a multiple of this
LARGEST = np.finfo(np.float32).max
SMALLEST = float(np.finfo(np.float32).smallest_subnormal)  # the floor of scores above 0
NUMBER_BITS = 30
MAX_CANDIDATES = 1 << NUMBER_BITS

_LARGEST_BITS = int(LARGEST.view(np.int32))
_SORTED = 16  # keys that are ordered in registers
_BISECTIONS = 12
_WINDOW = 8192  # scores that are compared with the threshold at once


class Scratch(NamedTuple):
    maxima: NDArray[np.float32]
    keys: NDArray[np.float64]
    reached: NDArray[np.int32]  # positions in a window, and the memory for finding them

    @classmethod
    def for_lists_of(cls, k: int) -> "Scratch":
        size = max(_SORTED, 1 << int(k - 1).bit_length())
        reached = np.empty(_WINDOW + _WINDOW // 8 + _WINDOW // 32 + 3 * PADDING, np.int32)
        return cls(np.empty(4 * size, np.float32), np.empty(2 * size + 2 * LANES), reached)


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
    """As `select_numbers`, but writes each `names[number]`."""
    kept = select_numbers(scores, numbers, count, floor, k, scratch, best_names, best_scores)
    for rank in range(kept):
        best_names[rank] = names[best_names[rank]]
    return kept


@inner
def select_numbers(
    scores: Pointer,
    numbers: Pointer,
    count: int,
    floor: float,
    k: int,
    scratch: Scratch,
    best_numbers: Pointer,
    best_scores: Pointer,
) -> int:
    """Write the k best scores from `floor` up, with their numbers. Returns their count.

    Ties go to the lower number. NaN is never chosen, and infinities become finite.
    """
    simd.never_inline()
    keys, room = reinterpret(at(scratch.keys, 0), np.int64), len(scratch.keys) - _SORTED
    threshold = np.float32(floor)
    if count > k + _SORTED:
        threshold = find_threshold(scores, count, threshold, k, scratch)
    kept, worst, reached = 0, 0, at(scratch.reached, 0)
    for first in range(0, count, _WINDOW):
        bits, named = reinterpret(at(scores, first), np.int32), at(numbers, first)
        size = min(count - first, _WINDOW)
        for i in range(_reaching(at(scores, first), size, threshold, reached)):
            keys[kept] = key = _pack(bits[reached[i]], named[reached[i]])
            kept += key > worst
            if simd.rarely(kept == room):  # many ties at the threshold
                _sort(keys, kept)
                kept, worst = k, keys[k - 1]
    _sort(keys, kept)
    kept = min(kept, k)
    for rank in range(kept):
        best_scores[rank], best_numbers[rank] = _unpack(keys[rank])
    return kept


@inner
def _reaching(scores: Pointer, count: int, threshold: np.float32, reached: Pointer) -> int:
    """List the scores of a window that reach the threshold, and return how many there are."""
    filled = at(reached, _WINDOW + PADDING)
    masks = at(filled, _WINDOW // 8 + PADDING)
    for start in range(0, count, LANES):
        masks[start >> 5] = simd.mask_bits(load(scores, start, LANES) >= threshold)
    return list_bits(reinterpret(masks, np.uint8), (count + 7) >> 3, filled, reached)


@inner
def find_threshold(
    scores: Pointer, count: int, floor: np.float32, k: int, scratch: Scratch
) -> np.float32:
    """A score that k or a few more of the scores reach, or else the floor."""
    simd.never_inline()
    maxima, size = at(scratch.maxima, 0), min((5 * k + 2 * LANES) & -LANES, len(scratch.maxima))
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
    threshold, reached, tries = floor, 0, 0
    while (tries < _BISECTIONS) & ((reached < k) | (reached > k + 4 + k // 16)):
        # Positive scores can span orders of magnitude.
        half = np.float32(0.5)
        middle = np.sqrt(low) * np.sqrt(high) if low > 0 else half * low + half * high
        by_lane = simd.filled(0, np.int32, LANES)
        for lane in range(0, folded, LANES):
            by_lane = by_lane + simd.convert(load(maxima, lane, LANES) >= middle, np.int32)
        reached, tries = simd.integer_total(by_lane), tries + 1
        threshold = max(middle, floor) if reached >= k else threshold
        low, high = (middle, high) if reached >= k else (low, middle)
    return threshold


@inner
def _pack(bits: int, number: int) -> int:
    """A key that orders by a float32's bits, then by falling number, as an int64 or a float64."""
    ordered = (bits if bits >= 0 else -(bits & 0x7FFFFFFF)) + 0x80000000  # -0.0 is 0.0
    return ordered << NUMBER_BITS | (MAX_CANDIDATES - 1 - number)


@inner
def _unpack(key: int) -> tuple[np.float32, int]:
    signed = np.int32((key >> NUMBER_BITS) - 0x80000000)
    size = min(np.int32(abs(signed)), np.int32(_LARGEST_BITS))
    return reinterpret(np.int32(size | signed & -0x80000000), np.float32), ~key & (
        MAX_CANDIDATES - 1
    )


@inner
def _sort(packed: Pointer, count: int) -> None:
    """Batcher's bitonic sort, largest first.

    In this form every exchange moves the larger key forward, so exchanges with keys past the
    end can be left out, and the count need not be a power of two.
    """
    simd.never_inline()
    keys = reinterpret(packed, np.float64)  # AVX2 has no minimum of int64
    store(keys, count, simd.filled(0, np.float64, _SORTED))
    for start in range(0, count, _SORTED):
        run = order_pairs(load(keys, start, _SORTED), 1)
        run = order_pairs(order_pairs(run, 3), 1)
        run = order_pairs(order_pairs(order_pairs(run, 7), 2), 1)
        store(keys, start, _merge_halves(order_pairs(run, 15)))
    size = _SORTED
    while size < count:
        back = size
        while back < count:  # fold the second run of each pair onto the first
            front = back ^ (2 * size - _SORTED)
            first = load(keys, front, _SORTED)
            second = simd.swap_lanes(load(keys, back, _SORTED), 15)
            store(keys, front, simd.larger(first, second))
            store(keys, back, simd.swap_lanes(simd.smaller(first, second), 15))
            back = (back + _SORTED) | size
        gap = size >> 1
        while gap >= _SORTED:
            back = gap
            while back < count:
                first, second = load(keys, back - gap, _SORTED), load(keys, back, _SORTED)
                store(keys, back - gap, simd.larger(first, second))
                store(keys, back, simd.smaller(first, second))
                back = (back + _SORTED) | gap
            gap >>= 1
        for start in range(0, count, _SORTED):
            store(keys, start, _merge_halves(order_pairs(load(keys, start, _SORTED), 8)))
        size *= 2


@inner
def _merge_halves(run: Lanes) -> Lanes:
    """Order each half of a vector, given that each is bitonic."""
    return order_pairs(order_pairs(order_pairs(run, 4), 2), 1)
