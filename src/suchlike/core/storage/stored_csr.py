"""A sparse matrix inside an archive, read a row at a time or whole."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers, rows_of
from suchlike.core.storage.archive import Array
from suchlike.core.storage.checked import CheckedArray

_SMALL = 1 << 23  # entries: verifying this many at once takes a few hundredths of a second
_PART = 1 << 20  # entries
_FEW_ROWS = 6  # that are quicker to take one by one
_MANY_ROWS = 2000  # beyond which reading them one by one takes longer than reading all


def pack_csr(name: str, matrix: CSR) -> dict[str, NDArray[Any]]:
    parts: dict[str, Any] = {
        "indptr": matrix.indptr,
        "indices": matrix.indices,
        "values": matrix.values,
    }
    return {f"{name}.{part}": array for part, array in parts.items() if array is not None}


@dataclass(frozen=True, eq=False)
class StoredCSR:
    """Rows past the last, such as those of items with no events, are empty."""

    indptr: Array
    indices: Array
    values: Array | None
    width: int

    def row(self, number: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """A row's columns and values."""
        entries = self._entries(number, None)
        columns = self.indices[entries]
        if self.values is None:
            return columns, np.ones(len(columns), np.float32)
        return columns, self.values[entries]

    def sizes(self, numbers: Integers) -> Integers:
        indptr = self.indptr[:]
        return indptr.take(numbers + 1, mode="clip") - indptr.take(numbers, mode="clip")

    def take(self, numbers: Integers, first: int | None = None) -> CSR:
        """The given rows, or only the `first` entries of each."""
        if len(numbers) == 1:
            entries = self._entries(numbers.item(), first)
            values = None if self.values is None else self.values[entries]
            return CSR.of_row(self.indices[entries], values, self.width)
        if 0 < len(numbers) < (_MANY_ROWS if len(self.indices) > _SMALL else _FEW_ROWS):
            rows = [self.row(number) for number in numbers.tolist()]
            taken = CSR.of_rows(rows, self.width)
        elif first is not None and len(numbers) >= _MANY_ROWS:
            return rows_of(self.whole.head(first), numbers)
        elif numbers.min(initial=0) >= 0 and numbers.max(initial=0) < len(self.whole):
            taken = self.whole.take(numbers)
        else:
            taken = rows_of(self.whole, numbers)
        return taken if first is None else taken.head(first)

    def parts(self) -> list[tuple[int, int]]:
        """Ranges of rows that stay in the cache, for one pass over them all with `part`."""
        indptr = self.indptr[:]
        cuts = indptr.searchsorted(np.arange(_PART, indptr[-1], _PART)).tolist()
        return list(pairwise(sorted({0, *cuts, len(indptr) - 1})))

    def part(self, start: int, stop: int) -> CSR:
        """Those rows. Unlike `whole`, they are not kept for as long as the file is open."""
        indptr = self.indptr[start : stop + 1]

        def read(array: Array) -> NDArray[Any]:
            if isinstance(array, CheckedArray):
                return array.copy(int(indptr[0]), int(indptr[-1]), array.dtype)
            return array[indptr[0] : indptr[-1]]

        values = None if self.values is None else read(self.values)
        return CSR(indptr - indptr[0], read(self.indices), values, self.width)

    def _entries(self, row: int, first: int | None) -> slice:
        bounds = self.indptr[row : row + 2].tolist()
        start, stop = bounds if len(bounds) == 2 else (0, 0)
        return slice(start, stop if first is None else min(stop, start + first))

    @cached_property
    def whole(self) -> CSR:
        values = None if self.values is None else self.values[:]
        return CSR(self.indptr[:], self.indices[:], values, self.width)
