"""Inverted lists: for each column, the candidates that have it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import inner, kernel
from suchlike.core.compiled.simd import at, prefetch
from suchlike.core.csr import CSR, running_total
from suchlike.engine.statistics import column_sizes

_ENTRIES_PER_PART = 200_000
_MAX_PARTS = 8  # each has a counter for every column
_AHEAD = 24  # entries between fetching a list and using it


class Postings(NamedTuple):
    starts: NDArray[np.int64]
    members: NDArray[np.int32]
    values: NDArray[np.float32]  # a row for each set of values, aligned with members


class Span(NamedTuple):
    """One query's entries, among all the queries' columns."""

    columns: NDArray[np.int32]
    first: int
    last: int


def invert(
    rows: CSR, values: NDArray[np.float32], order: NDArray[np.int32], first: int, threads: int
) -> Postings:
    """The postings of rows `order[first:]`, in which a row is known by its place in `order`."""
    before = running_total(rows.sizes()[order[first:]])
    parts = pool.split(before, min(threads, _MAX_PARTS, before[-1] // _ENTRIES_PER_PART))
    parts = [(first + start, first + stop) for start, stop in parts]
    sizes = list(pool.each(lambda part: column_sizes(rows, order[slice(*part)]), parts, threads))
    starts = running_total(sum(sizes, np.zeros(rows.width, np.int32)))
    postings = Postings(
        starts, np.empty(starts[-1], np.int32), np.empty((len(values), starts[-1]), np.float32)
    )

    def fill(part: int) -> None:
        cursors = starts[:-1].copy()
        for earlier in sizes[:part]:
            cursors += earlier
        _fill(rows.indptr, rows.indices, values, order, *parts[part], cursors, postings)

    pool.run(fill, range(len(parts)), threads)
    return postings


def transpose(rows: CSR, threads: int | None = None) -> CSR:
    values = np.empty((0, 0), np.float32) if rows.values is None else rows.values[np.newaxis]
    order = np.arange(len(rows), dtype=np.int32)
    starts, members, moved = invert(rows, values, order, 0, pool.thread_count(threads))
    return CSR(starts, members, None if rows.values is None else moved[0], len(rows))


@inner
def fetch_ahead(queries: NDArray[np.int32], entry: int, postings: Postings) -> int:
    """Prefetch the lists of the entries that come next, and return where the nearest starts."""
    columns, starts, last = at(queries, 0), at(postings.starts, 0), len(queries) - 1
    prefetch(at(starts, columns[min(entry + 2 * _AHEAD, last)]))
    coming: int = starts[columns[min(entry + _AHEAD, last)]]
    prefetch(at(postings.members, coming))
    prefetch(at(postings.members, coming + 16))
    return coming


@kernel
def _fill(
    indptr: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    order: NDArray[Any],
    start: int,
    stop: int,
    cursors: NDArray[Any],
    postings: Postings,
) -> None:
    columns, cursor_of, members = at(indices, 0), at(cursors, 0), at(postings.members, 0)
    given, moved = at(values, 0), at(postings.values, 0)
    for place in range(start, stop):
        row = order[place]
        prefetch(at(columns, indptr[order[min(place + 4, stop - 1)]]))
        for entry in range(indptr[row], indptr[row + 1]):
            slot = cursor_of[columns[entry]]
            cursor_of[columns[entry]] = slot + 1
            members[slot] = place
            for kind in range(len(values)):
                moved[kind * len(postings.members) + slot] = given[kind * len(indices) + entry]
