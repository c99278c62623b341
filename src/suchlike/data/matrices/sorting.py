"""Sorts events by (row, column), stably and in linear time.

A counting sort deals the events into bands of rows that fit in the cache. NumPy then sorts each
band with SIMD, as keys of one word: the row within the band, the column, the event's position.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, reinterpret
from suchlike.core.csr import Integers, running_total

_KEY_BITS = 63
_BAND_EVENTS = 1 << 15
_MAX_BANDS = 1 << 10  # writing to more places at once would overflow the cache


class Sorted(NamedTuple):
    sizes: Integers  # the distinct columns in each row
    columns: NDArray[np.int32]  # this and the rest have an entry for each event
    order: Integers
    is_first: NDArray[np.bool_]


class _Bits(NamedTuple):
    row: int
    column: int
    position: int


def sort_pairs(row: Integers, column: Integers, shape: tuple[int, int], threads: int) -> Sorted:
    row, column = np.ascontiguousarray(row, np.int32), np.ascontiguousarray(column, np.int32)
    count, height, width = len(row), int(shape[0]), int(shape[1])
    band_rows = height // min(count // _BAND_EVENTS + 1, _MAX_BANDS)
    spare_bits = max(_KEY_BITS - width.bit_length() - count.bit_length(), 0)
    bits = _Bits(min(band_rows.bit_length(), spare_bits), width.bit_length(), count.bit_length())
    bands = (height >> bits.row) + 1
    threads = min(threads, bands)
    parts = list(pairwise(count * part // threads for part in range(threads + 1)))
    keys = np.empty(count, np.int64)

    def deal(cursors: NDArray[np.int64], keys: NDArray[np.int64]) -> None:
        pool.run(
            lambda n: _deal(row, column, *parts[n], bits, cursors[n], keys), range(threads), threads
        )

    counts = np.zeros((threads, bands), np.int64)
    deal(counts, keys[:0])
    starts = running_total(counts.T.ravel())
    deal(starts[:-1].reshape(bands, threads).T.copy(), keys)

    starts = starts[::threads]
    columns, order = np.empty(count, np.int32), np.empty(count, np.int32)
    result = Sorted(np.zeros(height, np.int64), columns, order, np.empty(count, np.bool_))

    def sort(some: tuple[int, int]) -> None:
        for band in range(*some):
            keys[starts[band] : starts[band + 1]].sort()
            _unpack(keys, starts[band], starts[band + 1], band << bits.row, bits, result)

    pool.run(sort, pool.split(starts, 8 * threads), threads)
    return result


@kernel
def _deal(
    row: NDArray[Any],
    column: NDArray[Any],
    start: int,
    stop: int,
    bits: _Bits,
    cursors: NDArray[Any],
    keys: NDArray[Any],
) -> None:
    """Writes each event's key at its band's cursor. Given no room for keys, it only counts."""
    row_of, column_of, cursor_of, key_at = at(row, 0), at(column, 0), at(cursors, 0), at(keys, 0)
    for event in range(start, stop):
        band = row_of[event] >> bits.row
        if len(keys):
            pair = (row_of[event] - (band << bits.row)) << bits.column | column_of[event]
            key_at[cursor_of[band]] = pair << bits.position | event
        cursor_of[band] += 1


@kernel
def _unpack(
    keys: NDArray[Any], start: int, stop: int, first_row: int, bits: _Bits, result: Sorted
) -> None:
    key_at, sizes, columns = at(keys, 0), at(result.sizes, first_row), at(result.columns, 0)
    order, is_first = at(result.order, 0), reinterpret(at(result.is_first, 0), np.uint8)
    previous = -1
    for place in range(start, stop):
        pair = key_at[place] >> bits.position
        order[place] = key_at[place] & ((1 << bits.position) - 1)
        columns[place] = pair & ((1 << bits.column) - 1)
        is_first[place] = pair != previous
        sizes[pair >> bits.column] += pair != previous
        previous = pair
