"""Counts directed pairs: for each item, what people took after it, before it and with it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool, simd
from suchlike.core.compiled.kernel import inner, kernel
from suchlike.core.compiled.simd import Pointer, at, load, store
from suchlike.core.csr import CSR, running_total
from suchlike.data.matrices.sequences import Clock, Sequences
from suchlike.engine.postings import transpose
from suchlike.engine.select import LANES, Scratch, select

Vector = NDArray[np.float32]

KINDS = "overall", "next", "after", "before", "same time", "same people", "lately", "mutual"
OVERALL, NEXT, AFTER, BEFORE, SAME_TIME, SAME_PEOPLE, LATELY, MUTUAL = range(8)
WINDOW = 40  # events on either side
_DEPTH, _MAX_ENTRIES = 150, 10_000_000
_MAX_OCCURRENCES = 1000  # of a bestseller, a sample of about this many is counted
_ITEMS_PER_TASK = 1024


class PairTable(NamedTuple):
    """Row 2i has the pairs of item i that several people have, and row 2i + 1 those of only one.

    So an anonymous query is kept from the latter by not reading those rows.
    """

    indptr: NDArray[np.int64]
    items: NDArray[np.int32]
    codes: NDArray[np.uint8]  # for each entry and kind: its value is code² × scale
    scales: Vector  # for each item and kind

    def shared(self) -> "PairTable":
        """Without the pairs of only one person."""
        sizes = np.diff(self.indptr)
        is_even = np.arange(len(sizes)) % 2 == 0
        kept = is_even.repeat(sizes)
        codes = self.codes.reshape(-1, len(KINDS))[kept].ravel()
        return PairTable(running_total(sizes * is_even), self.items[kept], codes, self.scales)


class _Log(NamedTuple):
    indptr: NDArray[np.int64]
    items: NDArray[np.int32]
    ages: NDArray[np.uint32]
    people: NDArray[np.int32]  # of each event
    starts: NDArray[np.int64]  # of each item's events, in the next
    occurrences: NDArray[np.int32]
    degrees: Vector
    unit: float
    least: tuple[int, int]
    damping: float  # the power of a person's length that their pairs are divided by


class _Work(NamedTuple):
    """One item's pairs so far. A pair's number is its place in these, but for `slots`."""

    slots: NDArray[np.int32]
    items: NDArray[np.int32]
    sums: Vector
    people: NDArray[np.int32]
    last_person: NDArray[np.int32]
    scores: Vector
    numbers: NDArray[np.int32]
    best: NDArray[np.int32]
    best_scores: Vector
    scratch: Scratch

    @classmethod
    def of(cls, width: int, depth: int) -> "_Work":
        slots, items, people, last_person, best = np.zeros((5, width + LANES), np.int32)
        scores, best_scores = np.zeros((2, width + LANES), np.float32)
        sums, numbers = np.zeros(8 * width, np.float32), np.arange(width + LANES, dtype=np.int32)
        rest = scores, numbers, best, best_scores, Scratch.for_lists_of(depth)
        return cls(slots, items, sums, people, last_person, *rest)


def count_pairs(
    sequences: Sequences, degrees: Vector, unit: float, least: tuple[int, int], threads: int
) -> PairTable:
    """`degrees` holds each item's number of people, and `unit` is a span of time in ticks.

    `least` holds the fewest people of a pair in an even row of the table, and in an odd one.
    """
    events, width = sequences.events, sequences.events.width
    depth = min(_DEPTH, max(_MAX_ENTRIES // max(int(np.count_nonzero(degrees)), 1), 20))
    each_event = CSR(np.arange(len(events.indices) + 1), events.indices, None, width)
    by_item = transpose(each_event, threads)
    own = events.indptr, events.indices, sequences.ages, events.row_of_entries()
    # With no order to single out near events, a long history says little of each pair.
    damping = 0.7 if sequences.clock is Clock.NONE else 0.25
    log = _Log(*own, by_item.indptr, by_item.indices, degrees, unit, least, damping)
    spares = pool.Spares(lambda: _Work.of(width, depth))

    def count(first: int) -> PairTable:
        size = min(_ITEMS_PER_TASK, width - first)
        part = PairTable(
            np.zeros(2 * size + 1, np.int64),
            np.empty(size * depth, np.int32),
            np.empty(8 * size * depth, np.uint8),
            np.zeros(8 * size, np.float32),
        )
        with spares.borrow() as work:
            _count(log, first, size, depth, work, part)
        end = part.indptr[-1]
        return PairTable(np.diff(part.indptr), part.items[:end], part.codes[: 8 * end], part.scales)

    parts = pool.each(count, range(0, width, _ITEMS_PER_TASK), threads)
    sizes, *arrays = map(np.concatenate, zip(*parts, strict=True))
    return PairTable(running_total(sizes), *arrays)


@kernel
def _count(log: _Log, first: int, size: int, depth: int, work: _Work, table: PairTable) -> None:
    for row in range(size):
        item, count = first + row, 0
        start, stop = log.starts[item], log.starts[item + 1]
        stride = (stop - start) // _MAX_OCCURRENCES + 1
        for place in range(start, stop, stride):
            for direction in (1, -1):
                count = _walk(log, log.occurrences[place], direction, count, work)
        _normalize(log, item, stride, count, work)
        _keep_best(count, depth, log.least, work, row, table)
        for pair in range(count):
            at(work.slots, 0)[work.items[pair]] = 0


@inner
def _walk(log: _Log, event: int, direction: int, count: int, work: _Work) -> int:
    """Adds the pairs of an event with those on one side of it, and returns how many there are."""
    item, person, age = log.items[event], log.people[event], np.float32(log.ages[event])
    start, stop = log.indptr[person], log.indptr[person + 1]
    weight, unit = np.float32((stop - start) ** -log.damping), np.float32(log.unit)
    light = np.float32((stop - start) ** -0.25)
    recency = weight / (1 + age / unit)
    reach = min(stop - 1 - event if direction > 0 else event - start, WINDOW)
    steps, decayed, slots = 0, weight, at(work.slots, 0)
    for other in range(event + direction, event + direction * (reach + 1), direction):
        if log.ages[other] != log.ages[other - direction]:
            steps += 1
            decayed *= np.float32(0.7 if steps > 1 else 1)
        partner = log.items[other]
        if partner == item:
            if steps:  # what lies beyond is counted from that event
                break
            continue
        if not slots[partner]:
            at(work.items, 0)[count], at(work.people, 0)[count] = partner, 0
            at(work.last_person, 0)[count] = -1
            store(at(work.sums, 0), 8 * count, simd.filled(0, np.float32, 8))
            slots[partner] = count = count + 1
        pair = slots[partner] - 1
        sums = at(work.sums, 8 * pair)
        if work.last_person[pair] != person:
            at(work.last_person, 0)[pair] = person
            at(work.people, 0)[pair] += 1
            sums[SAME_PEOPLE] += weight
        if steps:
            sums[AFTER if direction > 0 else BEFORE] += decayed
            sums[NEXT] += weight * (steps == 1 and direction > 0)
        near = decayed * np.float32(1 if steps and direction > 0 else 0.5)
        sums[OVERALL] += near
        sums[LATELY] += near * recency
        apart = abs(np.float32(log.ages[other]) - age)
        sums[SAME_TIME] += light / (1 + np.float32(50) * apart / unit)
    return count


@inner
def _normalize(log: _Log, item: int, stride: int, count: int, work: _Work) -> None:
    degree = log.degrees[item]
    own = np.float32(stride * degree**-0.7)
    for pair in range(count):
        sums, root = at(work.sums, 8 * pair), np.sqrt(log.degrees[work.items[pair]])
        sums[OVERALL] += np.float32(0.15) * sums[SAME_PEOPLE]
        cosine = stride * work.people[pair] / (root * np.sqrt(degree) + 3)
        store(sums, 0, load(sums, 0, 8) * (own / np.sqrt(root)))
        sums[MUTUAL] = cosine * cosine


@inner
def _keep_best(
    count: int, depth: int, least: tuple[int, int], work: _Work, row: int, table: PairTable
) -> None:
    """Shared pairs come first, so which of them are kept owes nothing to the others."""
    kept, scores, numbers = 0, at(work.scores, 0), at(work.numbers, 0)
    start, largest = table.indptr[2 * row], simd.filled(1e-30, np.float32, 8)
    for is_single in range(2):
        fewest, too_many = least[is_single], least[0] if is_single else 2**31
        for pair in range(count + LANES):
            is_wanted = pair < count and fewest <= work.people[pair] < too_many
            scores[pair] = work.sums[8 * pair + OVERALL] if is_wanted else np.nan
        if kept < depth:
            into = at(work.best, kept), at(work.best_scores, kept)
            kept += select(scores, numbers, count, 0.0, depth - kept, work.scratch, numbers, *into)
        at(table.indptr, 0)[2 * row + 1 + is_single] = start + kept
    for place in range(kept):
        largest = simd.larger(largest, load(at(work.sums, 0), 8 * work.best[place], 8))
    scales = at(table.scales, 8 * row)
    store(scales, 0, largest * np.float32(255**-2))
    for place in range(kept):
        pair = work.best[place]
        at(table.items, 0)[start + place] = work.items[pair]
        _encode(at(work.sums, 8 * pair), scales, at(table.codes, 8 * (start + place)))


@inner
def _encode(values: Pointer, scales: Pointer, codes: Any) -> None:
    for kind in range(8):
        codes[kind] = np.uint8(np.sqrt(values[kind] / scales[kind]) + np.float32(0.5))
