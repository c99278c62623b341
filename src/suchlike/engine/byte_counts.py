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
from suchlike.engine.postings import Postings, Span, fetch_ahead
from suchlike.engine.select import LANES, Scratch, find_threshold

BYTE_RANGE = 256  # what a byte can count
_STEP = 64  # counts that are compared at once
_COPIED = 16  # members that are copied at once
_READ_PER_POSTING = 50  # counts that can be read in a row in the time of one that is looked up


class ByteCounts(NamedTuple):
    """One thread's working memory for counting."""

    counts: NDArray[np.uint8]  # by candidate; all 0 between queries
    carries: NDArray[np.int32]  # a candidate, for each time that its count wrapped to 0
    masks: NDArray[np.int64]  # a bit for each count of a vector that passed
    firsts: NDArray[np.int64]  # the first candidate of each such vector
    visited: NDArray[np.int32]  # a query's inverted lists, one after another
    visited_counts: NDArray[np.uint8]  # for each of those, or 0 if it came before
    rarities: NDArray[np.float32]

    @classmethod
    def of(cls, candidates: int, max_postings: int) -> "ByteCounts":
        vectors = -(-candidates // _STEP)
        max_visited = candidates // _READ_PER_POSTING + 2 * LANES
        return cls(
            aligned_zeros(vectors * _STEP, np.uint8),
            np.empty(max_postings // BYTE_RANGE + 1, np.int32),
            np.zeros(vectors + 1, np.int64),
            np.zeros(vectors + 1, np.int64),
            np.zeros(max_visited, np.int32),
            np.zeros(max_visited, np.uint8),
            np.zeros(max_visited, np.float32),
        )


class CountFilter(NamedTuple):
    """Of the candidates with each count from `least` to `highest`, only the k rarest pass."""

    least: int
    highest: int
    k: int
    run_starts: NDArray[np.int32]


@inner
def count_overlaps(counters: ByteCounts, entries: Span, postings: Postings, few: bool) -> int:
    """Count the query's overlaps, and return how many times a count wrapped."""
    columns, starts = at(entries.columns, 0), at(postings.starts, 0)
    members, counts, visited = (
        at(postings.members, 0),
        at(counters.counts, 0),
        at(counters.visited, 0),
    )
    carries, size, carried = at(counters.carries, 0), 0, 0
    for entry in range(entries.first, entries.last):
        fetch_ahead(entries.columns, entry, postings)
        start, stop = starts[columns[entry]], starts[columns[entry] + 1]
        if not few:
            carried = _add_ones(counts, at(members, start), stop - start, carries, carried)
        elif stop + _COPIED <= len(postings.members):
            # Short lists end unpredictably, so they are joined into one.
            for i in range(start, stop, _COPIED):
                store(visited, size + i - start, load(members, i, _COPIED))
        else:
            for i in range(start, stop):
                visited[size + i - start] = members[i]
        size += stop - start
    return _add_ones(counts, visited, size, carries, 0) if few else carried


@inlined
def _add_ones(counts: Pointer, places: Pointer, size: int, carries: Pointer, carried: int) -> int:
    for i in range(size):
        place = places[i]
        counts[place] = count = np.uint8(counts[place] + 1)
        if count == 0:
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
    counts, masks, firsts = at(counters.counts, 0), at(counters.masks, 0), at(counters.firsts, 0)
    vectors = len(counters.counts) // _STEP
    least, found, full_from, slot = count_filter.least, 0, -1, vectors - 1
    # Which counts pass is unpredictable, so neither loop branches on that.
    for start in range(len(counters.counts) - _STEP, -1, -_STEP):
        if start + _STEP <= full_from:
            least, found, full_from = least + 1, 0, -1
        some = load(counts, start, _STEP)
        passed = mask_bits(some >= least)
        masks[slot], firsts[slot] = passed, start
        slot -= passed != 0
        if least <= count_filter.highest and full_from < 0:
            found += simd.bit_count(mask_bits(some == least))
            if found >= count_filter.k:
                full_from = at(count_filter.run_starts, 0)[start]
    # Popular first: they win ties, so the selection can then drop later ties at once.
    turn, passed = slot + 1, masks[slot + 1]
    while turn < vectors:
        place = firsts[turn] + simd.lowest_bit(passed)
        cells[kept], places[kept] = counts[place], place
        kept, passed = kept + 1, passed & (passed - 1)
        is_spent = int(passed == 0)
        passed |= masks[turn + 1] & -is_spent
        turn += is_spent
    for start in range(0, len(counters.counts), _STEP):
        store(counts, start, simd.filled(0, np.uint8, _STEP))
    return kept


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
    counts, visited, visited_counts = (
        at(counters.counts, 0),
        at(counters.visited, 0),
        at(counters.visited_counts, 0),
    )
    rarities, least, rarest_from = at(counters.rarities, 0), count_filter.least, np.float32(0)
    for i in range(size):
        place = visited[i]
        visited_counts[i], counts[place] = counts[place], 0
    store(visited_counts, size, simd.filled(0, np.uint8, LANES))
    for start in range(0, size, LANES):
        is_lowest = load(visited_counts, start, LANES) == least
        rarity = convert(load(visited, start, LANES), np.float32)
        store(rarities, start, simd.where(is_lowest, rarity, np.nan))
    if least <= count_filter.highest and size > 2 * count_filter.k:
        threshold = find_threshold(rarities, size, np.float32(0), count_filter.k, scratch)
        rarest_from = np.float32(at(count_filter.run_starts, 0)[np.int64(threshold)])
    for start in range(0, size, LANES):
        passed = mask_bits(load(visited_counts, start, LANES) > least)
        passed |= mask_bits(load(rarities, start, LANES) >= rarest_from)
        while passed:
            i = start + simd.lowest_bit(passed)
            passed &= passed - 1
            cells[kept], places[kept] = visited_counts[i], visited[i]
            kept += 1
    return kept
