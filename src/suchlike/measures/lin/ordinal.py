"""Lin's similarity of ordinal values. Only their order counts, not the distances."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Floats, Integers
from suchlike.core.errors import InputError
from suchlike.engine.dense import Dense
from suchlike.engine.search import tie_order
from suchlike.measures.lin.values import is_missing, listed

_LEVELS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Ordinal:
    fitted: Floats  # each object's level; NaN if it is missing
    asked: Floats  # the fitted ones, except after `for_values`
    ascending: Floats  # the fitted ones that are not missing
    popularity: Integers  # ties go to the more popular object, then to the lower number

    @classmethod
    def of(cls, values: Iterable[Any], popularity: Integers | None = None) -> Self:
        levels = _levels(values)
        popularity = np.zeros(len(levels), np.int64) if popularity is None else popularity
        return cls(levels, levels, np.sort(levels[~np.isnan(levels)]), popularity)

    def for_values(self, values: Iterable[Any]) -> Self:
        return replace(self, asked=_levels(values))

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: NDArray[np.bool_] | None = None,
        threads: int | None = None,
    ) -> CSR:
        own = np.arange(len(self.asked)) if queries is None else queries
        levels, level_of = np.unique(self.asked[own], return_inverse=True)
        lists = self._best_for(levels, k + 1, allowed, pool.thread_count(threads)).take(level_of)
        if self.asked is self.fitted:
            lists = lists.where(lists.indices != np.repeat(own, lists.sizes()))
        return lists.head(k)

    def score(
        self, queries: Integers, candidates: Integers, threads: int | None = None
    ) -> NDArray[np.float32]:
        return self._formula(*map(self._bounds, (self.asked[queries], self.fitted[candidates])))

    def _bounds(self, levels: Floats) -> Floats:
        """Two rows: how many fitted values lie below each level, and how many up to it."""
        ends = self.ascending.searchsorted(levels), self.ascending.searchsorted(levels, "right")
        return np.where(np.isnan(levels), np.nan, ends)

    def _formula(self, of_queries: Floats, of_candidates: Floats) -> NDArray[np.float32]:
        (low, high), (other_low, other_high) = of_queries, of_candidates
        new = low == high  # an unseen level counts as one more value
        total = len(self.ascending) + new
        with np.errstate(all="ignore"):
            span = np.maximum(high, other_high) - np.minimum(low, other_low) + new
            both = np.log(total / (high - low + new)) + np.log(total / (other_high - other_low))
            return np.asarray(2 * np.log(total / span) / both, np.float32)

    def _best_for(
        self, levels: Floats, k: int, allowed: NDArray[np.bool_] | None, threads: int
    ) -> CSR:
        """The top-k lists of ascending levels, found without scoring every object.

        Among levels that are equally common, the score only falls with distance. So it is
        enough to score the nearest few of each such class, on either side.
        """
        size = len(self.fitted)
        asked, fitted = self._bounds(levels), self._bounds(self.fitted)
        order, stride = tie_order(self.popularity), size + 1
        order = order[~np.isnan(fitted[0, order]) & (True if allowed is None else allowed[order])]
        low, high = fitted[:, order].astype(np.int64)
        by_class = np.argsort(keys := (high - low) * stride + low, kind="stable")
        keys, order = keys[by_class], order[by_class]
        leading = np.arange(len(keys)) - keys.searchsorted(keys) < k  # of each level
        keys, order = keys[leading], order[leading]
        classes = np.unique(keys // stride) * stride

        def lists_of(first: int) -> CSR:
            some = asked[:, first : first + _LEVELS_AT_ONCE, np.newaxis]
            lows = np.nan_to_num(some[0], nan=size).astype(np.int64)
            # Going down, a level's first in tie order come last, so reach one level further.
            starts = (keys.searchsorted(classes + lows[0]) - 2 * k).clip(0)
            stops = keys.searchsorted(classes + lows[-1], "right") + k
            runs = [order[start:stop] for start, stop in zip(starts, stops, strict=True)]
            near = np.unique(np.hstack([order[:0], *runs]))
            bounds = fitted[:, near]
            signal = Dense(
                lambda queries: self._formula(some[:, queries], bounds),
                self.popularity[near],
                positive=True,
                outside=True,
            )
            with progress.reporting_to(progress.Reporter()):
                best = signal.top_k(k, np.arange(len(lows)), threads=1)
            return replace(best, indices=near[best.indices], width=size)

        parts = pool.each(lists_of, range(0, len(levels), _LEVELS_AT_ONCE), threads)
        return CSR.stacked([CSR.blank(0, size), *parts])


def _levels(values: Iterable[Any]) -> NDArray[np.float64]:
    def level(value: Any) -> float:
        if is_missing(value):
            return np.nan
        try:
            return float(value)
        except (TypeError, ValueError):
            raise InputError(
                f"{value!r:.60} is not a number. Replace each label by its place in the order."
            ) from None

    return np.array([level(value) for value in listed(values)], np.float64)
