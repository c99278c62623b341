"""The kernel that takes each query from its entries to its finished lists.

Candidates are known here by their place in tie order, which also packs the popular ones,
those most often touched, into few cache lines.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import aligned_zeros, inner, kernel
from suchlike.core.compiled.simd import Pointer, at, never_inline, prefetch, reinterpret, same_bits
from suchlike.engine.byte_counts import (
    BYTE_RANGE,
    ByteCounts,
    CountFilter,
    are_few,
    count_overlaps,
    filter_all,
    filter_visited,
)
from suchlike.engine.disjoint import Orderings
from suchlike.engine.head import MIRRORED_AT_ONCE, Head, read
from suchlike.engine.postings import Postings, Span, coming_list, fetch
from suchlike.engine.program import Program, gather_statistics, run, set_query
from suchlike.engine.pruning import Pruning
from suchlike.engine.results import Lists
from suchlike.engine.select import Scratch, select_numbers
from suchlike.engine.terms import Combine

# A tracked sum starts at -0.0, which no addition here gives back, so it marks the untouched.
# An excluded candidate's sums are NaN: it seems touched already, and never scores.
UNTOUCHED = -0.0
_CACHED_CELLS = 1 << 20  # with more, the records of a list that comes soon are prefetched
_UNTOUCHED_BITS = -(2**63)  # integers are quicker to move


class Queries(NamedTuple):
    order: NDArray[np.int32]  # in which the queries are processed; a turn is a position in it
    numbers: NDArray[np.int64]  # by which the program knows them
    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float32]  # a row for each set of values
    excluded_indptr: NDArray[np.int64]
    excluded: NDArray[np.int32]
    visited: NDArray[np.int64]  # the number of postings that each query visits


class Sums(NamedTuple):
    """The sums of a search, as arrays that the kernel can read."""

    combines: NDArray[np.int64]
    query_values: NDArray[np.int64]  # a row of Queries.values, or -1 for ones
    candidate_values: NDArray[np.int64]  # a row of Postings.values, or -1 for ones
    least: float  # no score lists a candidate whose first sum is smaller
    min_count: int  # likewise, if the one sum is a count that is kept in a byte; else 0


class Workspace(NamedTuple):
    """One thread's working memory."""

    mirror: NDArray[np.float32]  # see `head.read`
    tracked: NDArray[np.float64]  # see `_new_records`; a scan adds straight into the cells
    counters: ByteCounts
    touched: NDArray[np.int32]
    places: NDArray[np.int32]  # the candidate in each column of the cells
    stamps: NDArray[np.int64]  # for GROUPS: the entry that began the last group counted
    cells: NDArray[np.float64]
    scores: NDArray[np.float32]
    scratch: Scratch

    @classmethod
    def of(
        cls, program: Program, sums: Sums, k: int, entries: int, scan: bool, mirrored: bool
    ) -> "Workspace":
        """Allocate a workspace for candidates that have `entries` entries in all."""
        stride, n_sums = program.stride, len(sums.combines)
        return cls(
            mirror=np.zeros(n_sums * MIRRORED_AT_ONCE * stride * mirrored, np.float32),
            tracked=np.empty((0, 0)) if scan else _new_records(program, sums),
            counters=ByteCounts.of(0 if scan else stride, entries),
            touched=np.empty(stride, np.int32),
            places=np.arange(stride, dtype=np.int32),
            stamps=np.zeros(stride, np.int64),
            cells=program.new_cells(n_sums),
            scores=aligned_zeros(stride, np.float32),
            scratch=Scratch.for_lists_of(k),
        )


def _new_records(program: Program, sums: Sums) -> NDArray[np.float64]:
    """A record for each candidate, so that touching it misses the cache once, not once a sum.

    Its statistics follow its sums, if they are read for all that are touched and mostly differ.
    """
    n_sums, (statistics, candidates) = len(sums.combines), program.per_candidate.shape
    if sums.min_count or sums.least > 1 or program.are_mostly_alike():
        return np.full((program.stride, n_sums), UNTOUCHED)
    records = aligned_zeros(program.stride * (n_sums + statistics), np.float64)
    records = records.reshape(program.stride, -1)
    records[:, :n_sums], records[:candidates, n_sums:] = UNTOUCHED, program.per_candidate.T
    return records


class _Totals(NamedTuple):
    """Where a candidate's sum lies: at `memory[total * per_sum + place * per_place]`."""

    memory: Pointer
    sums: int
    per_sum: int
    per_place: int


@kernel
def sweep(
    start: int,
    stop: int,
    scan: bool,
    queries: Queries,
    sums: Sums,
    head: Head,
    postings: Postings,
    orderings: Orderings,
    pruning: Pruning,
    program: Program,
    order: NDArray[Any],
    space: Workspace,
    lists: Lists,
) -> None:
    cells, scores, places = at(space.cells, 0), at(space.scores, 0), at(space.places, 0)
    stride, n_sums, width = program.stride, len(sums.combines), space.tracked.shape[1]
    totals = (
        _Totals(cells, n_sums, stride, 1)
        if scan
        else _Totals(at(space.tracked, 0), n_sums, 1, width)
    )
    touched = at(space.touched, 0)
    for turn in range(start, stop):
        query = queries.order[turn]
        complete = scan and read(head, turn, turn == start, space.mirror, cells, stride)
        k = lists.room[query + 1] - lists.room[query]
        if k == 0:
            continue
        count = 0
        _mark_excluded(queries, query, totals, np.nan)
        if not scan and (sums.min_count > 1 or pruning.highest[query]):  # else it would drop none
            wanted = CountFilter(sums.min_count, pruning.highest[query], k, pruning.run_starts)
            count = _count(queries, query, postings, orderings, wanted, space)
        elif not complete:
            if len(postings.members):
                count = _accumulate(queries, query, sums, postings, totals, not scan, space)
            if not scan:
                count = _touch_disjoint(orderings, query, k, totals, UNTOUCHED, 0, touched, count)
                count = _gather(count, sums.least, totals, stride, space)
        if scan:
            count = len(order)
        else:
            _mark_excluded(queries, query, totals, UNTOUCHED)
            if width == n_sums:
                gather_statistics(program, places, count, at(cells, n_sums * stride))
        set_query(program, queries.numbers[query], cells, n_sums)
        for score in range(len(program.floors)):
            run(program, score, cells, count, scores)
            slot, floor = score * lists.scores.shape[1] + lists.room[query], program.floors[score]
            best = at(lists.candidates, slot), at(lists.scores, slot)
            size = select_numbers(scores, places, count, floor, k, space.scratch, *best)
            at(lists.sizes, score * lists.sizes.shape[1])[query] = size
    # Places become rows last, when the table of them has the cache to itself.
    for score in range(len(program.floors)):
        for turn in range(start, stop):
            query = queries.order[turn]
            found = at(lists.candidates, score * lists.scores.shape[1] + lists.room[query])
            _copy_places(at(order, 0), found, lists.sizes[score, query], found)


@inner
def _mark_excluded(queries: Queries, query: int, totals: _Totals, mark: float) -> None:
    for entry in range(queries.excluded_indptr[query], queries.excluded_indptr[query + 1]):
        first = at(totals.memory, at(queries.excluded, 0)[entry] * totals.per_place)
        for total in range(totals.sums):
            first[total * totals.per_sum] = mark


@inner
def _count(
    queries: Queries,
    query: int,
    postings: Postings,
    orderings: Orderings,
    count_filter: CountFilter,
    space: Workspace,
) -> int:
    """Put the candidates that may be listed into the cells, and return how many there are."""
    counters, visited = space.counters, queries.visited[query]
    counts, cells, places = at(counters.counts, 0), at(space.cells, 0), at(space.places, 0)
    tracked, touched, few = at(space.tracked, 0), at(space.touched, 0), are_few(counters, visited)
    entries = Span(queries.indices, queries.indptr[query], queries.indptr[query + 1])
    large = 0  # counts that outgrew their byte
    for carry in range(count_overlaps(counters, entries, postings, few)):
        large = track(tracked, 1, counters.carries[carry], float(BYTE_RANGE), touched, large)
    for i in range(large):
        place = touched[i]
        cells[i], places[i] = tracked[place] + counts[place], place
        tracked[place], counts[place] = UNTOUCHED, 1
    # The orderings skip any byte but 0. Then the excluded and placed are hidden from the filter.
    as_totals = _Totals(counts, 1, 1, 1)
    _mark_excluded(queries, query, as_totals, 1)
    count = _touch_disjoint(
        orderings, query, count_filter.k, as_totals, np.uint8(0), 1, places, large
    )
    _mark_excluded(queries, query, as_totals, 0)
    for i in range(count):
        cells[i], counts[places[i]] = cells[i] if i < large else 0, 0
    if few:
        return filter_visited(counters, visited, count_filter, space.scratch, cells, places, count)
    return filter_all(counters, count_filter, cells, places, count)


@inner
def _accumulate(
    queries: Queries,
    query: int,
    sums: Sums,
    postings: Postings,
    totals: _Totals,
    tracks: bool,
    space: Workspace,
) -> int:
    """Add the query's inverted lists to every sum; if tracking, return how many it touched."""
    never_inline()
    columns, starts = at(queries.indices, 0), at(postings.starts, 0)
    members, step = at(postings.members, 0), totals.per_place
    touched, stamps, count = at(space.touched, 0), at(space.stamps, 0), 0
    for total in range(len(sums.combines)):
        combine, row = sums.combines[total], at(totals.memory, total * totals.per_sum)
        xs = at(queries.values, sums.query_values[total] * len(queries.indices))
        ys = at(postings.values, sums.candidate_values[total] * len(postings.members))
        x_valued, y_valued = sums.query_values[total] >= 0, sums.candidate_values[total] >= 0
        tracking, group = tracks and total == 0, 0
        for entry in range(queries.indptr[query], queries.indptr[query + 1]):
            coming = coming_list(queries.indices, entry, postings)
            fetch(members, *coming, 3)
            if y_valued:
                fetch(ys, *coming, 3)
            if tracking and space.tracked.size > _CACHED_CELLS:
                soon = columns[min(entry + 3, len(queries.indices) - 1)]
                for i in range(starts[soon], min(starts[soon + 1], starts[soon] + 64)):
                    prefetch(at(row, members[i] * step))
            x = xs[entry] + 0.0 if x_valued else 1.0  # adding 0.0 turns -0.0 into 0.0
            postings_here = range(starts[columns[entry]], starts[columns[entry] + 1])
            if combine != Combine.PRODUCT:
                group = entry + 1 if x else group
                for i in postings_here:
                    if combine == Combine.MINIMUM:
                        amount = smaller_magnitude(x, ys[i] if y_valued else 1.0)
                    else:
                        amount = np.float64(stamps[members[i]] != group)
                        stamps[members[i]] = group
                    count += tracking * (
                        track(row, step, members[i], amount, touched, count) - count
                    )
            elif tracking and y_valued:
                for i in postings_here:
                    count = track(row, step, members[i], x * ys[i] + 0.0, touched, count)
            elif tracking:
                for i in postings_here:
                    count = track(row, step, members[i], x, touched, count)
            elif y_valued:
                for i in postings_here:
                    row[members[i] * step] += x * ys[i]
            else:
                for i in postings_here:
                    row[members[i] * step] += x
    return count


@inner
def smaller_magnitude(x: float, y: float) -> float:
    return max(min(y * math.copysign(1.0, x), abs(x)), 0.0) + 0.0


@inner
def track(row: Pointer, step: int, place: int, amount: float, touched: Pointer, count: int) -> int:
    """Add to a candidate's sum, list it as touched if it is new, and return the list's length."""
    before = row[place * step]
    row[place * step] = before + amount
    touched[count] = place  # overwritten by the next unless it is new: no branch to miss
    return count + int(same_bits(before, UNTOUCHED))


@inner
def _touch_disjoint(
    orderings: Orderings,
    query: int,
    k: int,
    totals: _Totals,
    blank: Any,
    mark: int,
    touched: Pointer,
    count: int,
) -> int:
    """Add k untouched candidates from each ordering, and mark them so that none is added twice."""
    for ordering in range(len(orderings.lengths)):
        enough, begin = count + k, orderings.begins[ordering, query]
        for step in range(begin, begin + orderings.lengths[ordering]):
            place = orderings.runs[step]
            end = orderings.run_ends[ordering, place]
            while place < end and count < enough:
                first = at(totals.memory, place * totals.per_place)
                if same_bits(first[0], blank):
                    first[0], touched[count] = mark, place
                    count += 1
                place += 1
            if count == enough:
                break
    return count


@inner
def _gather(count: int, least: float, totals: _Totals, stride: int, space: Workspace) -> int:
    """Move the touched candidates' records into the cells, and return how many there are."""
    never_inline()
    touched, places, width = at(space.touched, 0), at(space.places, 0), totals.per_place
    bits, cells = reinterpret(totals.memory, np.int64), reinterpret(at(space.cells, 0), np.int64)
    kept = 0
    if least > 1:  # on sparse data this drops most of them
        for i in range(count):
            places[kept] = place = touched[i]
            cells[kept], is_kept = bits[place * width], totals.memory[place * width] >= least
            bits[place * width], kept = _UNTOUCHED_BITS, kept + is_kept
    else:
        kept = count
        for i in range(count):
            places[i] = place = touched[i]
            cells[i], bits[place * width] = bits[place * width], _UNTOUCHED_BITS
    for other in range(1, width):
        for i in range(kept):
            cells[other * stride + i] = bits[places[i] * width + other]
        for i in range(count if other < totals.sums else 0):
            bits[touched[i] * width + other] = _UNTOUCHED_BITS
    return kept


@inner
def _copy_places(source: Pointer, places: Pointer, count: int, target: Pointer) -> None:
    for i in range(count):
        target[i] = source[places[i]]
