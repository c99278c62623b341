"""A sum of sparse rows, and its largest entries, for kernels."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import inlined, inner
from suchlike.core.compiled.simd import at
from suchlike.engine.select import LANES, Scratch, select
from suchlike.recommenders.protocols import Mask

LONGEST = 256  # list
EVERYTHING = np.empty(0, np.bool_)  # as a mask of what is allowed
_LEAST = 1e-30


class Totals(NamedTuple):
    """Kernels pass around how many columns are `touched`, and `clear` them when done."""

    totals: NDArray[np.float32]
    touched: NDArray[np.int32]
    scores: NDArray[np.float32]
    numbers: NDArray[np.int32]
    scratch: Scratch

    @classmethod
    def of(cls, width: int) -> Self:
        totals, scores = np.zeros((2, width + LANES), np.float32)
        numbers = np.arange(width + LANES, dtype=np.int32)
        return cls(totals, np.zeros_like(numbers), scores, numbers, Scratch.for_lists_of(LONGEST))


@inlined
def add(work: Totals, count: int, column: int, amount: float) -> int:
    totals = at(work.totals, 0)
    at(work.touched, 0)[count] = column
    is_new: bool = totals[column] == 0
    totals[column] += np.float32(amount) + np.float32(_LEAST)
    return count + is_new


@inner
def best(
    work: Totals, count: int, barred: NDArray[Any], allowed: Mask, k: int, into: Any, scores: Any
) -> int:
    """Writes the k largest totals with their columns, and returns how many there are."""
    totals, touched, found = at(work.totals, 0), at(work.touched, 0), at(work.scores, 0)
    for column in barred:
        totals[column] = -abs(totals[column])
    for i in range(count):
        found[i] = totals[touched[i]] if not len(allowed) or allowed[touched[i]] else 0
    for i in range(count, count + LANES):
        found[i] = np.nan
    for column in barred:
        totals[column] = abs(totals[column])
    return select(found, at(work.numbers, 0), count, _LEAST, k, work.scratch, touched, into, scores)


@inner
def clear(work: Totals, count: int) -> None:
    for i in range(count):
        at(work.totals, 0)[work.touched[i]] = 0
