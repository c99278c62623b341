"""Finds the items that have stopped selling, from sums that the shards of a log can add up."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.csr import Integers
from suchlike.core.storage.sections import Packed
from suchlike.data import DAY
from suchlike.data.matrices.interactions import NEVER
from suchlike.data.matrices.whole_log import time_histogram
from suchlike.data.reading.table import counted
from suchlike.model.format import DEAD_STOCK
from suchlike.recommenders.protocols import Mask, Scores

Times = NDArray[np.int64]
# Applies a function to the items and times of each shard's sales, and pools the results with
# another. On one machine, the log is its only shard.
OverSales = Callable[[Callable[[Integers, Times], Any], Callable[[list[Any]], Any]], Any]

_HOUR = DAY // 24
_LEAST_SILENCE = 14 * DAY
_LEVELS = 2, 3, 5, 8  # of surprise, from the boldest
_UNTESTED_LEVEL, _MIN_TESTED = 5, 20  # items
_MAX_REVIVED = 0.1


class _Sales(NamedTuple):
    """Of each item."""

    number: Integers
    first: Times
    last: Times

    @classmethod
    def of(cls, items: Integers, times: Times, size: int) -> "_Sales":
        first, last = np.full(size, -NEVER), np.full(size, NEVER)
        np.minimum.at(first, items, times)
        np.maximum.at(last, items, times)
        return cls(np.bincount(items, minlength=size), first, last)

    @classmethod
    def pooled(cls, parts: Sequence["_Sales"]) -> "_Sales":
        numbers, firsts, lasts = zip(*parts, strict=True)
        return cls(np.sum(numbers, axis=0), np.min(firsts, axis=0), np.max(lasts, axis=0))

    def surprise(self, period: int) -> Scores:
        """−ln of the chance of so long a silence at an unknown steady rate; less for short ones."""
        silence, gaps = self.last.max() - self.last, (self.number - 1).clip(min=0)
        span = np.where(gaps, self.last - self.first, 0).clip(min=DAY)
        surprise = gaps * np.log1p(silence / span)
        weight = (silence / (2 * period)).clip(max=1) ** 2 * (silence >= _LEAST_SILENCE)
        return np.asarray(surprise * weight, np.float32)


def dead_items(over_sales: OverSales, size: int) -> Mask:
    """Those whose silence is too long for their own past rate.

    The bar is the lowest at which, a tenth of the sales ago, few of them went on to sell again.
    Where none is high enough, as with films, nothing is dead.
    """
    nothing = np.zeros(size, np.bool_)
    counts = over_sales(lambda _, times: time_histogram(times, _HOUR), _added)
    if not (hours := sorted(counts)):
        return nothing
    so_far = np.cumsum([counts[hour] for hour in hours])
    if (hour := hours[so_far.searchsorted(0.9 * so_far[-1])]) == hours[-1]:
        return nothing
    known, later = over_sales(
        partial(_on_either_side, (hour + 1) * _HOUR, size),
        lambda parts: [*map(_Sales.pooled, zip(*parts, strict=True))],
    )
    period = int(later.last.max() - known.last.max())
    then, revived = known.surprise(period), later.number > 0
    for level in _LEVELS:
        outcomes = revived[then > level]
        if len(outcomes) >= _MIN_TESTED:
            is_sound = outcomes.mean() <= _MAX_REVIVED
        else:
            is_sound = level >= _UNTESTED_LEVEL and outcomes.sum() <= _MAX_REVIVED * _MIN_TESTED
        if is_sound:
            return _Sales.pooled([known, later]).surprise(period) > level
    return nothing


def dead_stock_section(is_dead: Mask) -> dict[str, Packed]:
    if not is_dead.any():
        return {}
    dead = counted(int(is_dead.sum()), "item")
    progress.note(f"Stopped selling, and so ranked below the others on every shelf: {dead}.")
    return {DEAD_STOCK: ({}, {"items": np.flatnonzero(is_dead)})}


def _added(parts: list[Counter[float]]) -> Counter[float]:
    return sum(parts, Counter())


def _on_either_side(cut: int, size: int, items: Integers, times: Times) -> list[_Sales]:
    is_known = times < cut
    return [_Sales.of(items[side], times[side], size) for side in (is_known, ~is_known)]
