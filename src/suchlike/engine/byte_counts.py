"""Counts a query's overlaps in one byte for each candidate, and sifts out those worth a score.

It keeps no list of the candidates touched, which would double the cost of counting. Instead it
reads all the tallies a vector at a time or, if that is more, visits the postings again.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import aligned_zeros, inlined, inner
from suchlike.core.compiled.simd import Pointer, at, convert, load, mask_bits, store
from suchlike.engine.postings import Postings, Span, fetch_ahead
from suchlike.engine.select import LANES, Scratch, find_bar

ROUND = 256  # what a byte can count
_STEP = 64  # tallies that are compared at once
_COPIED = 16  # members that are copied at once
_READ_PER_POSTING = 50  # tallies that can be read in a row in the time of one that is looked up


class Tallies(NamedTuple):
    counts: NDArray[np.uint8]  # by candidate; all 0 between queries
    carries: NDArray[np.int32]  # a candidate, for each time that its count went round to 0
    masks: NDArray[np.int64]  # a bit for each tally of a vector that passed
    firsts: NDArray[np.int64]  # the first candidate of each such vector
    met: NDArray[np.int32]  # a query's inverted lists, one after another
    met_counts: NDArray[np.uint8]  # for each of those, or 0 if it came before
    rarities: NDArray[np.float32]

    @classmethod
    def of(cls, candidates: int, most_postings: int) -> "Tallies":
        vectors = -(-candidates // _STEP)
        most_met = candidates // _READ_PER_POSTING + 2 * LANES
        return cls(
            aligned_zeros(vectors * _STEP, np.uint8),
            np.empty(most_postings // ROUND + 1, np.int32),
            np.zeros(vectors + 1, np.int64),
            np.zeros(vectors + 1, np.int64),
            np.zeros(most_met, np.int32),
            np.zeros(most_met, np.uint8),
            np.zeros(most_met, np.float32),
        )


class Sieve(NamedTuple):
    """Of the candidates with each count from `least` to `highest`, only the k rarest pass."""

    least: int
    highest: int
    k: int
    run_starts: NDArray[np.int32]


@inner
def tally(tallies: Tallies, entries: Span, postings: Postings, few: bool) -> int:
    """Count the query's overlaps, and say how many times a count went round."""
    columns, starts = at(entries.columns, 0), at(postings.starts, 0)
    members, counts, met = at(postings.members, 0), at(tallies.counts, 0), at(tallies.met, 0)
    carries, size, carried = at(tallies.carries, 0), 0, 0
    for entry in range(entries.first, entries.last):
        fetch_ahead(entries.columns, entry, postings)
        start, stop = starts[columns[entry]], starts[columns[entry] + 1]
        if not few:
            carried = _add_ones(counts, at(members, start), stop - start, carries, carried)
        elif stop + _COPIED <= len(postings.members):
            # Short lists end unpredictably, so they are joined into one.
            for i in range(start, stop, _COPIED):
                store(met, size + i - start, load(members, i, _COPIED))
        else:
            for i in range(start, stop):
                met[size + i - start] = members[i]
        size += stop - start
    return _add_ones(counts, met, size, carries, 0) if few else carried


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
def are_few(tallies: Tallies, postings: int) -> bool:
    """Whether to visit that many postings again, instead of reading every tally."""
    return postings <= len(tallies.met) - 2 * LANES


@inner
def sift_all(tallies: Tallies, sieve: Sieve, cells: Pointer, places: Pointer, kept: int) -> int:
    """Move those that pass into the cells, after the `kept`, and say how many there are then.

    It goes from the rarest candidate up, and asks for a higher count each time that k have passed.
    """
    counts, masks, firsts = at(tallies.counts, 0), at(tallies.masks, 0), at(tallies.firsts, 0)
    vectors = len(tallies.counts) // _STEP
    least, found, full_from, slot = sieve.least, 0, -1, vectors - 1
    # Which tallies pass is unpredictable, so neither loop branches on that.
    for start in range(len(tallies.counts) - _STEP, -1, -_STEP):
        if start + _STEP <= full_from:
            least, found, full_from = least + 1, 0, -1
        some = load(counts, start, _STEP)
        passed = mask_bits(some >= least)
        masks[slot], firsts[slot] = passed, start
        slot -= passed != 0
        if least <= sieve.highest and full_from < 0:
            found += simd.bit_count(mask_bits(some == least))
            if found >= sieve.k:
                full_from = at(sieve.run_starts, 0)[start]
    # Popular first: they win ties, so the selection can then drop later ties at once.
    turn, passed = slot + 1, masks[slot + 1]
    while turn < vectors:
        place = firsts[turn] + simd.lowest_bit(passed)
        cells[kept], places[kept] = counts[place], place
        kept, passed = kept + 1, passed & (passed - 1)
        is_spent = int(passed == 0)
        passed |= masks[turn + 1] & -is_spent
        turn += is_spent
    for start in range(0, len(tallies.counts), _STEP):
        store(counts, start, simd.filled(0, np.uint8, _STEP))
    return kept


@inner
def sift_met(
    tallies: Tallies,
    size: int,
    sieve: Sieve,
    scratch: Scratch,
    cells: Pointer,
    places: Pointer,
    kept: int,
) -> int:
    """Likewise, from the `size` postings that were met. It prunes only the lowest count."""
    counts, met, met_counts = at(tallies.counts, 0), at(tallies.met, 0), at(tallies.met_counts, 0)
    rarities, least, rarest_from = at(tallies.rarities, 0), sieve.least, np.float32(0)
    for i in range(size):
        place = met[i]
        met_counts[i], counts[place] = counts[place], 0
    store(met_counts, size, simd.filled(0, np.uint8, LANES))
    for start in range(0, size, LANES):
        is_lowest = load(met_counts, start, LANES) == least
        rarity = convert(load(met, start, LANES), np.float32)
        store(rarities, start, simd.where(is_lowest, rarity, np.nan))
    if least <= sieve.highest and size > 2 * sieve.k:
        bar = find_bar(rarities, size, np.float32(0), sieve.k, scratch)
        rarest_from = np.float32(at(sieve.run_starts, 0)[np.int64(bar)])
    for start in range(0, size, LANES):
        passed = mask_bits(load(met_counts, start, LANES) > least)
        passed |= mask_bits(load(rarities, start, LANES) >= rarest_from)
        while passed:
            i = start + simd.lowest_bit(passed)
            passed &= passed - 1
            cells[kept], places[kept] = met_counts[i], met[i]
            kept += 1
    return kept
