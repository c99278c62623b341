"""The kernel that takes each query from its entries to its finished lists.

Candidates are known here by their place in tie order, which also packs the popular ones,
those most often touched, into few cache lines.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.compiled import simd
from suchlike.compiled.kernel import inner, kernel
from suchlike.compiled.simd import Pointer, at, load, prefetch, reinterpret, store
from suchlike.engine.disjoint import Walks
from suchlike.engine.postings import Postings
from suchlike.engine.program import Program, run, set_query
from suchlike.engine.select import LANES, Scratch, select
from suchlike.engine.terms import Combine

# A tracked sum starts at -0.0, which no addition here gives back, so it marks the untouched.
# An excluded candidate's sums are NaN: it seems touched already, and never scores.
UNTOUCHED = -0.0
_UNTOUCHED_BITS = -(2**63)
_AHEAD = 8  # entries between fetching a list and using it


class Queries(NamedTuple):
    numbers: NDArray[np.int64]  # by which the program knows them
    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float32]  # a row for each set of values
    excluded_indptr: NDArray[np.int64]
    excluded: NDArray[np.int32]


class Sums(NamedTuple):
    combines: NDArray[np.int64]
    query_values: NDArray[np.int64]  # a row of Queries.values, or -1 for ones
    candidate_values: NDArray[np.int64]  # a row of Postings.values, or -1 for ones
    least: float  # no score lists a candidate whose first sum is smaller


class Workspace(NamedTuple):
    """What one thread writes on."""

    head: NDArray[np.float64]  # sum × query × candidate, from the panels
    tracked: NDArray[np.float64]  # sum × candidate; a scan adds straight into the cells
    touched: NDArray[np.int32]
    places: NDArray[np.int32]  # the candidate in each column of the cells
    stamps: NDArray[np.int64]  # for GROUPS: the entry that began the last group counted
    cells: NDArray[np.float64]
    scores: NDArray[np.float32]
    scratch: Scratch


class Lists(NamedTuple):
    """The results, one row per score. Query q may write from room[q] to room[q + 1]."""

    room: NDArray[np.int64]
    sizes: NDArray[np.int64]
    candidates: NDArray[np.int32]
    scores: NDArray[np.float32]


@kernel
def sweep(
    start: int,
    stop: int,
    scan: bool,
    queries: Queries,
    sums: Sums,
    postings: Postings,
    walks: Walks,
    program: Program,
    order: NDArray[Any],
    space: Workspace,
    lists: Lists,
) -> None:
    cells, scores, places = at(space.cells, 0), at(space.scores, 0), at(space.places, 0)
    totals = cells if scan else at(space.tracked, 0)
    stride, n_sums = program.stride, len(sums.combines)
    for query in range(start, stop):
        k = lists.room[query + 1] - lists.room[query]
        if k == 0:
            continue
        if scan:
            _begin_scan(space.head, query - start, cells, stride)
        _mark_excluded(queries, query, totals, n_sums, stride, np.nan)
        count = _accumulate(queries, query, sums, postings, totals, stride, not scan, space)
        if scan:
            count = len(order)
        else:
            count = _touch_disjoint(walks, query, k, totals, at(space.touched, 0), count)
            count = _gather(space, count, sums.least, program)
            _mark_excluded(queries, query, totals, n_sums, stride, UNTOUCHED)
        set_query(program, queries.numbers[query], cells, n_sums)
        for score in range(len(program.floors)):
            run(program, score, cells, count, scores)
            slot = score * lists.scores.shape[1] + lists.room[query]
            best = at(order, 0), at(lists.candidates, slot), at(lists.scores, slot)
            size = select(scores, places, count, program.floors[score], k, space.scratch, *best)
            at(lists.sizes, score * lists.sizes.shape[1])[query] = size


@inner
def _begin_scan(head: NDArray[Any], query: int, cells: Pointer, stride: int) -> None:
    n_sums, n_queries, width = head.shape
    for total in range(n_sums):
        known, row = at(head, (total * n_queries + query) * width), at(cells, total * stride)
        for start in range(0, min(width, stride), LANES):
            store(row, start, load(known, start, LANES))
        for start in range(width, stride, LANES):
            store(row, start, simd.filled(0, np.float64, LANES))


@inner
def _mark_excluded(
    queries: Queries, query: int, totals: Pointer, n_sums: int, stride: int, mark: float
) -> None:
    for entry in range(queries.excluded_indptr[query], queries.excluded_indptr[query + 1]):
        for total in range(n_sums):
            totals[total * stride + at(queries.excluded, 0)[entry]] = mark


@inner
def _accumulate(
    queries: Queries,
    query: int,
    sums: Sums,
    postings: Postings,
    totals: Pointer,
    stride: int,
    track: bool,
    space: Workspace,
) -> int:
    """Add the query's inverted lists to every sum; if tracking, say how many it touched."""
    columns, starts, members = (
        at(queries.indices, 0),
        at(postings.starts, 0),
        at(postings.members, 0),
    )
    touched, stamps = at(space.touched, 0), at(space.stamps, 0)
    last, count = len(queries.indices) - 1, 0
    for total in range(len(sums.combines) if len(postings.members) else 0):
        combine, row = sums.combines[total], at(totals, total * stride)
        xs = at(queries.values, sums.query_values[total] * len(queries.indices))
        ys = at(postings.values, sums.candidate_values[total] * len(postings.members))
        x_valued, y_valued = sums.query_values[total] >= 0, sums.candidate_values[total] >= 0
        tracking, group = track and total == 0, 0
        for entry in range(queries.indptr[query], queries.indptr[query + 1]):
            prefetch(at(starts, columns[min(entry + 2 * _AHEAD, last)]))
            coming = starts[columns[min(entry + _AHEAD, last)]]
            prefetch(at(members, coming))
            prefetch(at(members, coming + 16))
            if y_valued:
                prefetch(at(ys, coming))
                prefetch(at(ys, coming + 16))
            x = np.float64(xs[entry]) if x_valued else 1.0
            begin, end = starts[columns[entry]], starts[columns[entry] + 1]
            if combine == Combine.PRODUCT and not y_valued:
                x += 0.0  # never -0.0
                for i in range(begin, end):
                    count = _add(row, members[i], x, tracking, touched, count)
            elif combine == Combine.PRODUCT:
                for i in range(begin, end):
                    count = _add(row, members[i], x * ys[i] + 0.0, tracking, touched, count)
            elif combine == Combine.MINIMUM:
                for i in range(begin, end):
                    shared = smaller_magnitude(x, ys[i] if y_valued else 1.0)
                    count = _add(row, members[i], shared, tracking, touched, count)
            else:
                group = entry + 1 if x else group
                for i in range(begin, end):
                    is_new = np.float64(stamps[members[i]] != group)
                    stamps[members[i]] = group
                    count = _add(row, members[i], is_new, tracking, touched, count)
    return count


@inner
def smaller_magnitude(x: float, y: float) -> float:
    return max(min(y * math.copysign(1.0, x), abs(x)), 0.0) + 0.0


@inner
def _add(row: Pointer, place: int, amount: float, track: bool, touched: Pointer, count: int) -> int:
    before = row[place]
    row[place] = before + amount
    if track:
        touched[count] = place  # overwritten by the next unless it is new: no branch to miss
        count += reinterpret(before, np.int64) == _UNTOUCHED_BITS
    return count


@inner
def _touch_disjoint(
    walks: Walks, query: int, k: int, totals: Pointer, touched: Pointer, count: int
) -> int:
    for walk in range(len(walks.lengths)):
        enough, begin = count + k, walks.begins[walk, query]
        for step in range(begin, begin + walks.lengths[walk]):
            place = walks.runs[step]
            end = walks.run_ends[walk, place]
            while place < end and count < enough:
                count = _add(totals, place, 0.0, True, touched, count)
                place += 1
            if count == enough:
                break
    return count


@inner
def _gather(space: Workspace, count: int, least: float, program: Program) -> int:
    """Move the touched candidates' sums and statistics into the cells; say how many there are."""
    touched, places, cells = at(space.touched, 0), at(space.places, 0), at(space.cells, 0)
    first, stride, kept = at(space.tracked, 0), program.stride, 0
    for i in range(count):
        place = touched[i]
        total = first[place]
        first[place] = UNTOUCHED
        cells[kept], places[kept] = total, place
        kept += abs(total) >= least
    for other in range(1, len(space.tracked)):
        row = at(first, other * stride)
        _copy_places(row, places, kept, at(cells, other * stride))
        for i in range(count):
            row[touched[i]] = UNTOUCHED
    for statistic in range(len(program.per_candidate)):
        row = at(program.per_candidate, statistic * program.per_candidate.shape[1])
        _copy_places(row, places, kept, at(cells, (len(space.tracked) + statistic) * stride))
    return kept


@inner
def _copy_places(source: Pointer, places: Pointer, count: int, target: Pointer) -> None:
    for i in range(count):
        target[i] = source[places[i]]
