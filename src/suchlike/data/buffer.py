"""Long arrays, built and read a run at a time."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from suchlike.core.compiled import pool
from suchlike.core.csr import Integers

_RUN = 1 << 16
_LEAST_ROOM = 1 << 24  # once a second part comes


class Buffer:
    """An array that is appended to. Its spare room costs no memory until it is written."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._room = np.empty(0, dtype)
        self._length = 0

    def extend(self, part: NDArray[Any]) -> None:
        start, self._length = self._length, self._length + len(part)
        if self._length > len(self._room):
            room = max(2 * self._length, _LEAST_ROOM) if start else self._length
            filled, self._room = self._room[:start], np.empty(room, self._room.dtype)
            self._room[:start] = filled
        self._room[start : self._length] = part

    def copy(self) -> "Buffer":
        twin = Buffer(self._room.dtype)
        twin.extend(self.whole())
        return twin

    def whole(self) -> NDArray[Any]:
        return self._room[: self._length]


def gather(
    values: NDArray[Any], positions: Integers, threads: int = 1, out: NDArray[Any] | None = None
) -> NDArray[Any]:
    """`values[positions]`, in runs whose positions stay in cache as NumPy widens them."""
    gathered = np.empty(len(positions), values.dtype) if out is None else out

    def fill(start: int) -> None:
        gathered[start : start + _RUN] = values.take(positions[start : start + _RUN])

    pool.run(fill, range(0, len(positions), _RUN), threads)
    return gathered
