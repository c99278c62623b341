"""Counts a query's overlaps in one byte per candidate, and keeps the candidates worth scoring.

It keeps no list of the candidates touched, which would double the cost of counting. Instead it
reads all the counts a vector at a time or, if that is cheaper, visits the postings again.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import aligned_zeros, inlined, inner
from suchlike.core.compiled.simd import Pointer, at, convert, load, mask_bits, store
from suchlike.engine.bitmaps import PADDING, list_bits
from suchlike.engine.postings import JOINED, Postings, Span, coming_list, fetch
from suchlike.engine.select import LANES, Scratch, find_threshold

BYTE_RANGE = 256  # what a byte can count
_STEP = 64  # counts that are compared at once
_STRETCH = 512  # counts between changes of the count that is asked for
_MIN_VISITED = 64
_READ_PER_POSTING = 50  # counts that can be read in a row in the time of one that is looked up


class ByteCounts(NamedTuple):
    """One thread's working memory for counting."""

    counts: NDArray[np.uint8]  # by candidate; all 0 between queries
    carries: NDArray[np.int32]  # a candidate, for each time that its count wrapped to 0
    masks: NDArray[np.int64]  # a bit for each count of a vector that passed
    firsts: NDArray[np.int64]  # the first candidate of each such vector
    filled: NDArray[np.int32]  # for `list_bits`; then, as bytes, a count for each candidate
    visited: NDArray[np.int32]  # a query's inverted lists, one after another
    visited_counts: NDArray[np.uint8]  # for each of those
    passed: NDArray[np.int32]  # positions among those
    rarities: NDArray[np.float32]

    @classmethod
    def of(cls, candidates: int, max_postings: int) -> "ByteCounts":
        vectors = -(-candidates // _STRETCH) * _STRETCH // _STEP
        max_visited = max(candidates // _READ_PER_POSTING, _MIN_VISITED) + 2 * LANES
        masks = max(vectors, max_visited // _STEP) + PADDING
        return cls(
            aligned_zeros(vectors * _STEP, np.uint8),
            np.empty(max_postings // BYTE_RANGE + 1, np.int32),
            np.empty(masks, np.int64),
            np.empty(masks, np.int64),
            np.empty(_STEP // 4 * masks, np.int32),
            np.zeros(max_visited, np.int32),
            np.zeros(max_visited, np.uint8),
            np.empty(max_visited, np.int32),
            np.empty(max_visited, np.float32),
        )


class CountFilter(NamedTuple):
    """Of the candidates with each count from `least` to `highest`, only the k rarest pass."""

    least: int
    highest: int
    k: int
    run_starts: NDArray[np.int32]


@inner
def count_overlaps(counters: ByteCounts, entries: Span, postings: Postings, few: bool) -> int:
    """Count the query's overlaps, and return how many times a count wrapped.

    Lists end unpredictably, so their ends are joined and counted as one. If the postings are
    `few`, so are the whole lists.
    """
    simd.never_inline()
    columns, starts = at(entries.columns, 0), at(postings.starts, 0)
    members, counts = at(postings.members, 0), at(counters.counts, 0)
    carries, visited = at(counters.carries, 0), at(counters.visited, 0)
    size = carried = 0
    for entry in range(entries.first, entries.last):
        fetch(members, *coming_list(entries.columns, entry, postings), 6)
        start, stop = starts[columns[entry]], starts[columns[entry] + 1]
        while start + JOINED <= stop and not few:
            carried = _add_ones(counts, at(members, start), JOINED, carries, carried)
            start += JOINED
        while True:
            store(visited, size, simd.load_before(members, start, JOINED, len(postings.members)))
            size, start = size + min(stop - start, JOINED), start + JOINED
            if start >= stop:
                break
        if entry + 1 == entries.last or not are_few(counters, size):
            size, carried = 0, _add_ones(counts, visited, size, carries, carried)
    return carried


@inlined
def _add_ones(counts: Pointer, places: Pointer, size: int, carries: Pointer, carried: int) -> int:
    for i in range(size):
        place = places[i]
        counts[place] = count = np.uint8(counts[place] + 1)
        if simd.rarely(count == 0):
            carries[carried] = place
            carried += 1
    return carried


@inner
def are_few(counters: ByteCounts, postings: int) -> bool:
    """Whether to visit that many postings again, instead of reading every count."""
    return postings <= len(counters.visited) - 2 * LANES


@inner
def filter_all(
    counters: ByteCounts, count_filter: CountFilter, cells: Pointer, places: Pointer, kept: int
) -> int:
    """Append the candidates that pass the filter to the `kept` cells, and return the new count.

    It goes from the rarest candidate up, and asks for a higher count each time that k have passed.
    """
    simd.never_inline()
    counts, masks, firsts = at(counters.counts, 0), at(counters.masks, 0), at(counters.firsts, 0)
    vectors = len(counters.counts) // _STEP
    least, found, full_from, slot = count_filter.least, 0, -1, vectors - 1
    for end in range(len(counters.counts), 0, -_STRETCH):
        if end <= full_from:
            least, found, full_from = least + 1, 0, -1
        lowest = simd.filled(0, np.uint8, _STEP)
        for start in range(end - _STEP, end - _STEP - _STRETCH, -_STEP):
            some = load(counts, start, _STEP)
            store(counts, start, simd.where(some >= least, some, 0))
            lowest = lowest + convert(some == least, np.uint8)
            passed = mask_bits(some >= least)
            masks[slot], firsts[slot] = passed, start
            slot -= passed != 0
        if least <= count_filter.highest and full_from < 0:
            found += simd.integer_total(convert(lowest, np.int32))
            if found >= count_filter.k:  # the rest of this run score alike, and win the ties
                full_from = at(count_filter.run_starts, 0)[end - _STRETCH]
    # Popular first: they win ties, so the selection can then drop later ties at once.
    bitmap, firsts = simd.reinterpret(at(masks, slot + 1), np.uint8), at(firsts, slot + 1)
    count = list_bits(bitmap, 8 * (vectors - 1 - slot), at(counters.filled, 0), at(places, kept))
    # The counts wait as bytes, since making floats of them is quicker a vector at a time.
    counted = simd.reinterpret(at(counters.filled, 0), np.uint8)
    for i in range(kept, kept + count):
        place = firsts[places[i] >> 6] + (places[i] & 63)
        places[i], counted[i], counts[place] = place, counts[place], 0
    for i in range(kept, kept + count):
        cells[i] = counted[i]
    return kept + count


@inner
def filter_visited(
    counters: ByteCounts,
    size: int,
    count_filter: CountFilter,
    scratch: Scratch,
    cells: Pointer,
    places: Pointer,
    kept: int,
) -> int:
    """As `filter_all`, but from the `size` postings visited. It prunes only the lowest count."""
    simd.never_inline()
    counts, visited = at(counters.counts, 0), at(counters.visited, 0)
    visited_counts, rarities = at(counters.visited_counts, 0), at(counters.rarities, 0)
    least, rarest_from = count_filter.least, np.float32(0)
    for i in range(size):
        visited_counts[i] = counts[visited[i]]
    store(visited_counts, size, simd.filled(0, np.uint8, LANES))
    for start in range(0, size, LANES):
        is_lowest = load(visited_counts, start, LANES) == least
        rarity = convert(load(visited, start, LANES), np.float32)
        store(rarities, start, simd.where(is_lowest, rarity, np.nan))
    wanted = count_filter.k * least  # each was visited that many times
    if least <= count_filter.highest and size > 2 * wanted:
        threshold = find_threshold(rarities, size, np.float32(0), wanted, scratch)
        rarest_from = np.float32(at(count_filter.run_starts, 0)[np.int64(threshold)])
    masks, passed = simd.reinterpret(at(counters.masks, 0), np.int32), at(counters.passed, 0)
    for start in range(0, size, LANES):
        is_higher = mask_bits(load(visited_counts, start, LANES) > least)
        masks[start >> 5] = is_higher | mask_bits(load(rarities, start, LANES) >= rarest_from)
    bitmap = simd.reinterpret(masks, np.uint8)
    for i in range(list_bits(bitmap, (size + 7) >> 3, at(counters.filled, 0), passed)):
        place = visited[passed[i]]
        count, counts[place] = counts[place], 0
        cells[kept], places[kept] = count, place
        kept += count > 0  # else it came before
    for i in range(size):
        counts[visited[i]] = 0
    return kept
