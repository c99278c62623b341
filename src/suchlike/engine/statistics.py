"""One-pass totals over the entries of sparse rows, without NumPy's temporary arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR

NO_VALUES = np.empty(0, np.float32)


def column_sizes(rows: CSR, among: NDArray[np.int32] | None = None) -> NDArray[np.int32]:
    """How many of the rows, or of those named, have an entry in each column."""
    sizes = np.zeros(rows.width, np.int32)
    among = np.arange(len(rows), dtype=np.int32) if among is None else among
    _count_columns(rows.indptr, rows.indices, among, sizes)
    return sizes


def column_totals_by_row(rows: CSR, per_column: NDArray[np.int32]) -> NDArray[np.int64]:
    """For each row, the total of `per_column` over the columns that it has."""
    totals = np.empty(len(rows), np.int64)
    _total_columns(rows.indptr, rows.indices, per_column, totals)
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


@kernel
def _count_columns(
    indptr: NDArray[Any], indices: NDArray[Any], among: NDArray[Any], sizes: NDArray[Any]
) -> None:
    columns, size_of = at(indices, 0), at(sizes, 0)
    for row in among:
        for entry in range(indptr[row], indptr[row + 1]):
            size_of[columns[entry]] += 1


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
