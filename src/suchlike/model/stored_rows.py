"""Sparse rows inside a model, read one at a time or all together."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.rows import Rows
from suchlike.storage import Array


def pack_rows(name: str, rows: Rows) -> dict[str, NDArray[Any]]:
    parts = {part: getattr(rows, part) for part in ("indptr", "indices", "values")}
    return {f"{name}.{part}": array for part, array in parts.items() if array is not None}


class StoredRows:
    def __init__(self, arrays: Mapping[str, Array], name: str, width: int) -> None:
        self._indptr = arrays[f"{name}.indptr"]
        self._indices = arrays[f"{name}.indices"]
        self._values = arrays.get(f"{name}.values")
        self._width = width

    def with_values(self, values: Array | None) -> "StoredRows":
        other = copy(self)
        other._values = values
        return other

    def row(self, number: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """A row's columns and values. Rows past the last, of items with no events, are empty."""
        bounds = self._indptr[number : number + 2].tolist()
        entries = slice(*bounds) if len(bounds) == 2 else slice(0, 0)
        columns = self._indices[entries]
        if self._values is None:
            return columns, np.ones(len(columns), np.float32)
        return columns, self._values[entries]

    def whole(self) -> Rows:
        values = None if self._values is None else self._values[:]
        return Rows(self._indptr[:], self._indices[:], values, self._width)
