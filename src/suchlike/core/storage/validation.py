"""States what a stored array must be like. A check that fails raises ValueError.

Types and lengths are checked at once, and the entries of an array in a file when first read.
"""

from typing import Any

from numpy.typing import NDArray

from suchlike.core.storage.archive import Array
from suchlike.core.storage.checked import CheckedArray

WHOLE_NUMBERS = "i1 i2 i4 i8 u1 u2 u4"


def require(holds: object) -> None:
    if not holds:
        raise ValueError


def expect(
    array: Array, dtypes: str, length: int | None = None, bounds: tuple[int, int] | None = None
) -> int:
    """Check the type (such as "i4 i8"), length and half-open bounds. Returns the length."""
    require(array.dtype.str[1:] in dtypes.split() and length in (None, len(array)))
    if bounds and isinstance(array, CheckedArray):
        array.block_rule = lambda entries: within(entries, *bounds)
    elif bounds:
        require(within(array[:], *bounds))
    return len(array)


def expect_csr(indptr: Array, indices: Array, height: int, width: int, dtypes: str = "i4") -> int:
    """Check the structure of a sparse matrix. Returns the number of entries."""
    entries = expect(indices, dtypes, None, (0, width))
    expect(indptr, "i8", height + 1)
    if isinstance(indptr, CheckedArray):
        indptr.whole_rule = lambda offsets: are_offsets(offsets, entries)
    else:
        require(are_offsets(indptr, entries))
    return entries


def are_offsets(offsets: NDArray[Any], total: int) -> bool:
    """Whether these run from 0 to `total` and never fall."""
    return (offsets[0], offsets[-1]) == (0, total) and bool((offsets[:-1] <= offsets[1:]).all())


def within(numbers: NDArray[Any], low: int, end: int) -> bool:
    """Whether every number lies in `range(low, end)`."""
    return not numbers.size or bool(low <= numbers.min() and numbers.max() < end)


def have_type(dtype: type, shape: tuple[int, ...], *arrays: NDArray[Any]) -> bool:
    """Whether every array has this dtype and this shape."""
    return all(array.dtype == dtype and array.shape == shape for array in arrays)
