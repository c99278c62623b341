"""One-pass totals over the entries of sparse rows, without NumPy's temporary arrays."""

import math
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import inlined, kernel
from suchlike.core.compiled.simd import at, prefetch, reinterpret
from suchlike.core.csr import CSR

NO_VALUES = np.empty(0, np.float32)
_ENTRIES_PER_PART = 1_000_000


class Spread(NamedTuple):
    """What kind of numbers some values are."""

    smallest: float  # of the magnitudes above 0
    largest: float  # of the magnitudes; NaN if any value is
    steps_per_unit: float  # 1 for whole numbers from 0 up, 2 for halves too, else infinity

    @classmethod
    def of(cls, values: NDArray[np.float32] | None) -> "Spread":
        if values is None:
            return cls(1.0, 1.0, 1.0)
        bits = np.empty(2, np.uint32)
        steps = _find_spread(values, bits)
        smallest, largest = bits.view(np.float32).tolist()
        return cls(smallest, largest, math.inf if steps > 1 else steps + 1.0)


def column_sizes(
    rows: CSR, among: NDArray[np.int32] | None = None, threads: int = 1
) -> NDArray[np.int32]:
    """How many of the rows, or of those named, have an entry in each column."""
    among = np.arange(len(rows), dtype=np.int32) if among is None else among
    count = min(threads, len(rows.indices) // max(_ENTRIES_PER_PART, 2 * rows.width))
    parts = np.array_split(among, max(count, 1))  # each has a counter for every column
    return reduce(iadd, pool.as_done(lambda part: band_sizes(rows, part, 0), parts, threads))


def band_sizes(rows: CSR, among: NDArray[np.int32], shift: int) -> NDArray[np.int32]:
    """How many entries the named rows have in each band of 2**shift columns."""
    sizes = np.zeros(-(-rows.width >> shift), np.int32)
    _count_columns(rows.indptr, rows.indices, among, shift, sizes)
    return sizes


def column_totals_by_row(
    rows: CSR, per_column: NDArray[np.int32], threads: int = 1
) -> NDArray[np.int64]:
    """For each row, the total of `per_column` over the columns that it has."""
    totals = np.empty(len(rows), np.int64)

    def work(some: tuple[int, int]) -> None:
        _total_columns(rows.indptr[some[0] :], rows.indices, per_column, totals[slice(*some)])

    parts = min(threads, len(rows.indices) // _ENTRIES_PER_PART)
    pool.run(work, pool.split(rows.indptr, parts), threads)
    return totals


def row_products(
    rows: CSR, first: NDArray[np.float32] | None, second: NDArray[np.float32] | None = None
) -> NDArray[np.float64]:
    """For each row, the sum of first × second over its entries; None is all ones."""
    if first is None:
        first, second = second, None
    if first is None:
        return rows.sizes().astype(np.float64)
    totals = np.empty(len(rows))
    _total_products(rows.indptr, first, NO_VALUES if second is None else second, totals)
    return totals


@inlined
def next_row(indptr: NDArray[Any], indices: NDArray[Any], order: NDArray[Any], turn: int) -> int:
    """The row whose turn it is. Those that come next are prefetched."""
    rows, starts, last = at(order, 0), at(indptr, 0), len(order) - 1
    prefetch(at(starts, rows[min(turn + 16, last)]))
    coming = at(indices, starts[rows[min(turn + 8, last)]])
    prefetch(coming)
    prefetch(at(coming, 16))
    row: int = rows[turn]
    return row


@kernel
def _count_columns(
    indptr: NDArray[Any],
    indices: NDArray[Any],
    among: NDArray[Any],
    shift: int,
    sizes: NDArray[Any],
) -> None:
    columns, size_of = at(indices, 0), at(sizes, 0)
    for turn in range(len(among)):
        row = next_row(indptr, indices, among, turn)
        for entry in range(indptr[row], indptr[row + 1]):
            size_of[columns[entry] >> shift] += 1


@kernel
def _find_spread(given: NDArray[Any], extremes: NDArray[Any]) -> int:
    """Magnitudes are compared by their bits, with which LLVM can vectorise the loop."""
    values, bits = at(given, 0), reinterpret(at(given, 0), np.uint32)
    smallest, largest, steps = np.uint32(0x7F7FFFFF), np.uint32(0), np.uint32(0)
    for i in range(len(given)):
        size, value, twice = np.uint32(bits[i] & 0x7FFFFFFF), values[i], values[i] + values[i]
        smallest, largest = min(smallest, np.uint32(size - 1)), max(largest, size)
        is_other = (np.floor(twice) != twice) | (value < 0)
        steps = np.uint32(steps | np.uint32(np.floor(value) != value) | np.uint32(is_other) << 1)
    at(extremes, 0)[0], at(extremes, 0)[1] = smallest + 1, largest
    return np.int64(steps)  # type: ignore[return-value]


@kernel
def _total_columns(
    indptr: NDArray[Any], indices: NDArray[Any], per_column: NDArray[Any], totals: NDArray[Any]
) -> None:
    columns, amount_of = at(indices, 0), at(per_column, 0)
    for row in range(len(totals)):
        total = 0
        for entry in range(indptr[row], indptr[row + 1]):
            total += amount_of[columns[entry]]
        at(totals, 0)[row] = total


@kernel
def _total_products(
    indptr: NDArray[Any], first: NDArray[Any], second: NDArray[Any], totals: NDArray[Any]
) -> None:
    x, y = at(first, 0), at(second, 0)
    for row in range(len(totals)):
        total = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += np.float64(x[entry]) * (y[entry] if len(second) else 1.0)
        at(totals, 0)[row] = total
