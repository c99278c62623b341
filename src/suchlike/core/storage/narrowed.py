"""A long column as it is stored, in a narrower type, without a second copy in memory."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

_RUN = 1 << 16  # entries that stay in the cache


@dataclass(frozen=True, eq=False)
class Narrowed:
    """How many steps make each entry of a column. A slice is converted when it is read."""

    column: NDArray[Any]
    step: Any  # of the column's type
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, column: NDArray[Any], step: float) -> Self | None:
        """In the smallest integers that lose nothing; None if that saves nothing."""
        low, high = (float(bound) / step for bound in (column.min(), column.max()))
        for limits in np.iinfo(np.int8), np.iinfo(np.int16), np.iinfo(np.int32):
            if limits.min <= low and high <= limits.max and limits.bits < 8 * column.itemsize:
                narrowed = cls(column, column.dtype.type(step), limits.dtype)
                return narrowed if narrowed._is_exact() else None
        return None

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, part: slice) -> NDArray[Any]:
        entries = self.column[part]
        if self.step == 1:
            return entries.astype(self.dtype)
        divide = np.divide if entries.dtype.kind == "f" else np.floor_divide
        steps = np.empty(len(entries), self.dtype)
        divide(entries, self.step, out=steps, casting="unsafe")
        return steps

    def astype(self, dtype: DTypeLike) -> NDArray[Any]:
        return self[:].astype(dtype)

    def _is_exact(self) -> bool:
        runs = (slice(start, start + _RUN) for start in range(0, len(self), _RUN))
        return (self.step == 1 and self.column.dtype.kind == "i") or all(
            np.array_equal(self[run] * self.step, self.column[run]) for run in runs
        )
