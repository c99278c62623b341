"""Sparse rows inside a model, read one at a time or all together."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.core.storage import Array

_CHECKED_WHOLE = 1 << 23  # entries: verifying this many at once takes a few hundredths of a second


def pack_rows(name: str, rows: CSR) -> dict[str, NDArray[Any]]:
    parts = {part: getattr(rows, part) for part in ("indptr", "indices", "values")}
    return {f"{name}.{part}": array for part, array in parts.items() if array is not None}


class StoredRows:
    """Rows past the last, of items with no events, are empty."""

    def __init__(self, arrays: Mapping[str, Array], name: str, width: int) -> None:
        self._indptr = arrays[f"{name}.indptr"]
        self._indices = arrays[f"{name}.indices"]
        self._values = arrays.get(f"{name}.values")
        self._width = width

    def with_values(self, values: Array | None) -> "StoredRows":
        other = copy(self)
        other._values = values
        vars(other).pop("_whole", None)
        return other

    def row(self, number: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """A row's columns and values."""
        bounds = self._indptr[number : number + 2].tolist()
        entries = slice(*bounds) if len(bounds) == 2 else slice(0, 0)
        columns = self._indices[entries]
        if self._values is None:
            return columns, np.ones(len(columns), np.float32)
        return columns, self._values[entries]

    def take(self, numbers: Integers) -> CSR:
        if len(self._indices) <= _CHECKED_WHOLE and numbers.max(initial=0) < len(self._indptr) - 1:
            return self._whole.take(numbers)
        rows = [self.row(number) for number in [*numbers.tolist(), len(self._indptr)]]
        columns, values = zip(*rows, strict=True)
        sizes = np.array(list(map(len, columns[:-1])), np.int64)
        return CSR.from_sizes(sizes, np.concatenate(columns), np.concatenate(values), self._width)

    def whole(self) -> CSR:
        return self._whole

    @cached_property
    def _whole(self) -> CSR:
        values = None if self._values is None else self._values[:]
        return CSR(self._indptr[:], self._indices[:], values, self._width)
