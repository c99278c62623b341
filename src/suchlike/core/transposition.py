"""The loop behind `CSR.transposed`. SciPy has one too, but takes longer to import than a query."""

from typing import Any

from numpy.typing import NDArray

from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at

Parts = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # indptr, indices, and values if any


@kernel
def transpose(given: Parts, result: Parts) -> None:
    """A counting sort. The result's indptr comes as zeros, with one more than it needs."""
    indptr, indices, values = given
    starts, rows, moved = at(result[0], 0), at(result[1], 0), at(result[2], 0)
    for entry in range(indptr[-1]):
        starts[indices[entry] + 2] += 1
    for column in range(2, len(result[0])):
        starts[column] += starts[column - 1]
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            place = starts[indices[entry] + 1]  # which ends up as the start of the next column
            starts[indices[entry] + 1], rows[place] = place + 1, row
            if len(values):
                moved[place] = values[entry]
