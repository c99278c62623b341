"""States what a stored array must be like. A check that fails raises ValueError.

Types and lengths are checked at once, and the entries of an array in a file when first read.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.storage.archive import Array
from suchlike.core.storage.checked import CheckedArray, Rule

INTEGERS = "i1 i2 i4 i8 u1 u2 u4"


def require(holds: object) -> None:
    if not holds:
        raise ValueError


def expect(
    array: Array, dtypes: str, length: int | None = None, bounds: tuple[int, int] | None = None
) -> int:
    """Check the type (such as "i4 i8"), length and half-open bounds. Returns the length."""
    require(array.dtype.str[1:] in dtypes.split() and length in (None, len(array)))
    if bounds:
        _expect_entries(array, lambda entries: within(entries, *bounds), of_whole=False)
    return len(array)


def expect_csr(indptr: Array, indices: Array, height: int, width: int, dtypes: str = "i4") -> int:
    """Check the structure of a sparse matrix. Returns the number of entries."""
    entries = expect(indices, dtypes, None, (0, width))
    expect(indptr, "i8", height + 1)
    _expect_entries(indptr, lambda offsets: _are_offsets(offsets, entries), of_whole=True)
    return entries


def expect_texts(starts: Array, text: Array, count: int | None) -> int:
    """Check packed texts. Returns their number."""

    def are_texts(at: NDArray[Any]) -> bool:
        return _are_offsets(at, len(text)) and _are_utf8(text[:], at)

    expect(text, "u1")
    expect(starts, "i8", None if count is None else count + 1)
    _expect_entries(starts, are_texts, of_whole=True)
    return len(starts) - 1


def within(numbers: NDArray[Any], low: int, end: int) -> bool:
    """Whether every number lies in `range(low, end)`."""
    return not numbers.size or bool(low <= numbers.min() and numbers.max() < end)


def have_type(dtype: type, shape: tuple[int, ...], *arrays: NDArray[Any]) -> bool:
    """Whether every array has this dtype and this shape."""
    return all(array.dtype == dtype and array.shape == shape for array in arrays)


def _expect_entries(array: Array, rule: Rule, *, of_whole: bool) -> None:
    if isinstance(array, CheckedArray):
        array.expect(rule, of_whole=of_whole)
    else:
        require(rule(array[:]))


def _are_offsets(offsets: NDArray[Any], total: int) -> bool:
    """Whether these run from 0 to `total` and never fall."""
    return (offsets[0], offsets[-1]) == (0, total) and bool((offsets[:-1] <= offsets[1:]).all())


def _are_utf8(text: NDArray[np.uint8], starts: NDArray[np.int64]) -> bool:
    if text.max(initial=0) < 0x80:
        return True
    try:
        str(text.data, "utf-8")
    except UnicodeError:
        return False
    return not (text[starts[starts < len(text)]] >> 6 == 2).any()  # no character is split
