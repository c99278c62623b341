"""Statistics of the values in each row or column, which the parts of a log can pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import Integers
from suchlike.engine.terms import Values


class Statistics:
    """Summary statistics. Each array has one entry for each group of values."""

    count: Integers
    total: Values
    spread: Values  # the sum of squared distances from the mean
    min: Values
    max: Values

    @property
    def mean(self) -> Values:
        return np.asarray(self.total / np.maximum(self.count, 1))

    @property
    def sd(self) -> Values:
        return np.asarray(np.sqrt(self.spread / np.maximum(self.count, 1)))


class Grouped(Statistics):
    """Statistics that are computed from the values on first use."""

    def __init__(self, values: NDArray[np.float32], groups: Integers, size: int) -> None:
        self._values, self._groups, self._size = values, groups, size

    @cached_property
    def count(self) -> Integers:  # type: ignore[override]
        return np.bincount(self._groups, minlength=self._size)

    @cached_property
    def total(self) -> Values:  # type: ignore[override]
        return self._sums(self._values)

    @cached_property
    def spread(self) -> Values:  # type: ignore[override]
        return self._sums((self._values - self.mean[self._groups]) ** 2)

    @cached_property
    def min(self) -> Values:  # type: ignore[override]
        return self._extremes(np.minimum, np.inf)

    @cached_property
    def max(self) -> Values:  # type: ignore[override]
        return self._extremes(np.maximum, -np.inf)

    def _sums(self, amounts: NDArray[Any]) -> Values:
        return np.asarray(np.bincount(self._groups, amounts, self._size), np.float64)

    def _extremes(self, pick: np.ufunc, start: float) -> Values:
        extremes = np.full(self._size, start, np.float32)
        pick.at(extremes, self._groups, self._values)
        return extremes.astype(np.float64)


@dataclass
class Totals(Statistics):
    """Statistics that are precomputed, so that the values need not be kept."""

    count: Integers
    total: Values
    spread: Values
    min: Values
    max: Values

    @classmethod
    def pooled(cls, parts: Sequence[Statistics]) -> Self:
        """Combine the statistics of the same groups in several parts of a log."""
        arrays = (np.stack([getattr(part, name) for part in parts]) for name in cls.__match_args__)
        return cls(*arrays)._along_first_axis()

    def overall(self) -> Self:
        """The statistics of all the groups taken as one."""
        return type(self)(*(a[:, np.newaxis] for a in vars(self).values()))._along_first_axis()

    def _along_first_axis(self) -> Self:
        count, total = self.count.sum(0), self.total.sum(0)
        between = self.count * (self.mean - total / np.maximum(count, 1)) ** 2
        spread = (self.spread + between).sum(0)
        return type(self)(count, total, spread, self.min.min(0), self.max.max(0))
