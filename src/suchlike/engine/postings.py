"""Inverted lists: for each column, the candidates that have it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import inlined, kernel
from suchlike.core.compiled.simd import Pointer, at, prefetch, reinterpret
from suchlike.core.csr import CSR, running_total
from suchlike.engine.statistics import band_sizes, next_row

_ENTRIES_PER_PART = 200_000
_MAX_PARTS = 16  # each has a counter for every band
_FEW_COLUMNS = 1 << 16  # the ends of their lists stay in the cache
_BAND_BITS = 9  # with more columns, there are up to 2**this bands of them
JOINED = 16  # postings that are copied at once
_AHEAD = 16  # entries between fetching a list and using it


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
    """The postings of rows `order[first:]`, in which a row is known by its place in `order`.

    Writing to many lists in turn would miss the cache at each entry. So the entries are first
    dealt to bands of adjacent columns, and each band is then sorted by itself.
    """
    shift = min(rows.width.bit_length() - _BAND_BITS, 16) if rows.width > _FEW_COLUMNS else 0
    before = running_total(rows.sizes()[order[first:]])
    parts = pool.split(before, min(threads, _MAX_PARTS, before[-1] // _ENTRIES_PER_PART))
    parts = [(first + start, first + stop) for start, stop in parts]
    sizes = [np.empty(0, np.int32)] * len(parts)

    def count(part: int) -> None:
        sizes[part] = band_sizes(rows, order[slice(*parts[part])], shift)

    pool.run(count, range(len(parts)), threads)
    bands = running_total(sum(sizes, band_sizes(rows, order[:0], shift).astype(np.int64)))
    postings = Postings(
        np.zeros(rows.width + 1, np.int64) if shift else bands,
        np.empty(bands[-1], np.int32),
        np.empty((len(values), bands[-1]), np.float32),
    )
    in_band = np.empty(bands[-1] if shift else 0, np.uint16)  # each entry's column

    def deal(part: int) -> None:
        cursors = sum(sizes[:part], bands[:-1].copy())
        given = rows.indptr, rows.indices, values, order
        _deal(*given, *parts[part], shift, cursors, in_band, postings)

    def sort(some: tuple[int, int]) -> None:
        largest = np.diff(bands[some[0] : some[1] + 1]).max(initial=0)
        spare = np.empty(1 << shift, np.int64), np.empty(largest, np.int32)
        _sort_bands(*some, shift, bands, in_band, *spare, postings)

    pool.run(deal, range(len(parts)), threads)
    # With no bands it runs on nothing, so that the first run compiles all that later ones need.
    pool.run(sort, pool.split(bands, len(parts)) if shift else [(0, 0)], threads)
    return postings


def transpose(rows: CSR, threads: int | None = None) -> CSR:
    values = np.empty((0, 0), np.float32) if rows.values is None else rows.values[np.newaxis]
    order = np.arange(len(rows), dtype=np.int32)
    starts, members, moved = invert(rows, values, order, 0, pool.thread_count(threads))
    return CSR(starts, members, None if rows.values is None else moved[0], len(rows))


@inlined
def coming_list(queries: NDArray[np.int32], entry: int, postings: Postings) -> tuple[int, int]:
    """Where the list of an entry that comes soon starts and ends, for prefetching it."""
    columns, starts, last = at(queries, 0), at(postings.starts, 0), len(queries) - 1
    prefetch(at(starts, columns[min(entry + 2 * _AHEAD, last)]))
    column = columns[min(entry + _AHEAD, last)]
    return starts[column], starts[column + 1]


@inlined
def fetch(entries: Pointer, start: int, stop: int, lines: int) -> None:
    """Prefetch a list, or its first few cache lines."""
    for line in range(start, start + lines * JOINED, JOINED):
        prefetch(at(entries, min(line, max(stop, start + JOINED) - 1)))


@kernel
def _deal(
    indptr: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    order: NDArray[Any],
    start: int,
    stop: int,
    shift: int,
    cursors: NDArray[Any],
    in_band: NDArray[Any],
    postings: Postings,
) -> None:
    columns, cursor_of, members = at(indices, 0), at(cursors, 0), at(postings.members, 0)
    given, moved = at(values, 0), at(postings.values, 0)
    for place in range(start, stop):
        row = next_row(indptr, indices, order, place)
        for entry in range(indptr[row], indptr[row + 1]):
            column = columns[entry]
            slot = cursor_of[column >> shift]
            cursor_of[column >> shift], members[slot] = slot + 1, place
            if shift:
                at(in_band, 0)[slot] = column & ((1 << shift) - 1)
            for kind in range(len(values)):
                moved[kind * len(postings.members) + slot] = given[kind * len(indices) + entry]


@kernel
def _sort_bands(
    start: int,
    stop: int,
    shift: int,
    bands: NDArray[Any],
    in_band: NDArray[Any],
    cursors: NDArray[Any],
    spare: NDArray[Any],
    postings: Postings,
) -> None:
    """Sort each band's entries by column, keeping their order, and find where its lists end."""
    cursor_of, copy, total = at(cursors, 0), at(spare, 0), len(postings.members)
    values = reinterpret(at(postings.values, 0), np.int32)
    for band in range(start, stop):
        first, size = bands[band], bands[band + 1] - bands[band]
        columns, ends = at(in_band, first), at(postings.starts, (band << shift) + 1)
        width, end = min(1 << shift, len(postings.starts) - 1 - (band << shift)), first
        for i in range(size):
            ends[columns[i]] += 1
        for column in range(width):
            ends[column] = end = end + ends[column]
        for kind in range(-1, len(postings.values)):
            entries = at(postings.members, 0) if kind < 0 else at(values, kind * total)
            for column in range(width):
                cursor_of[column] = ends[column]
            for i in range(size):
                copy[i] = entries[first + i]
            for i in range(size - 1, -1, -1):
                cursor_of[columns[i]] = slot = cursor_of[columns[i]] - 1
                entries[slot] = copy[i]
