"""Items that have stopped selling, and how they come to rank below the others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.recommenders.explanation import Explanation
from suchlike.recommenders.protocols import Mask, Recommender, Scores
from suchlike.recommenders.query import Query

_LEAST_SILENCE = 14 * 86_400 * 10**6  # microseconds
_LEVELS = 2, 3, 5, 8  # of surprise, from the boldest
_UNTESTED_LEVEL, _MIN_TESTED = 5, 20  # items
_MAX_REVIVED = 0.1
_SAMPLE = 100_000  # events, to find a quantile of their times
_FACTOR = np.float32(0.001)


def dead_items(items: Integers, times: NDArray[np.int64], size: int) -> Mask:
    """Those whose silence is too long for their own past rate, from the events of sales.

    The bar is the lowest at which, a tenth of the events ago, few of them went on to sell again.
    Where none is high enough, as with films, nothing is dead.
    """
    if not len(times):
        return np.zeros(size, np.bool_)
    cut, now = np.quantile(times[:: len(times) // _SAMPLE + 1], 0.9), int(times.max())
    if (known := times <= cut).all():
        return np.zeros(size, np.bool_)
    period = now - float(cut)
    then = _surprise(items[known], times[known], period, size)
    revived = np.bincount(items[~known], minlength=size) > 0
    for level in _LEVELS:
        outcomes = revived[then > level]
        if len(outcomes) >= _MIN_TESTED:
            is_sound = outcomes.mean() <= _MAX_REVIVED
        else:
            is_sound = level >= _UNTESTED_LEVEL and outcomes.sum() <= _MAX_REVIVED * _MIN_TESTED
        if is_sound:
            return _surprise(items, times, period, size) > level
    return np.zeros(size, np.bool_)


def _surprise(items: Integers, times: NDArray[np.int64], period: float, size: int) -> Scores:
    """−ln of the chance of so long a silence, at an unknown steady rate. Short ones count less."""
    now = times.max()
    first, last = np.full(size, now), np.full(size, times.min())
    np.minimum.at(first, items, times)
    np.maximum.at(last, items, times)
    silence, gaps = now - last, (np.bincount(items, minlength=size) - 1).clip(min=0)
    surprise = gaps * np.log1p(silence / (last - first).clip(min=_LEAST_SILENCE // 14))
    weight = (silence / (2 * period)).clip(max=1) ** 2 * (silence >= _LEAST_SILENCE)
    return np.asarray(surprise * weight, np.float32)


def demoted(lists: CSR, is_dead: Mask) -> CSR:
    """Each list with its dead items last, at a thousandth of their scores or less."""
    dead = is_dead[lists.indices]
    if not dead.any():
        return lists
    rows, scores = lists.row_of_entries(), lists.values_or_ones()
    lowest = np.full(len(lists), np.inf, np.float32)
    np.minimum.at(lowest, rows[~dead], scores[~dead])
    scores = np.where(dead, np.minimum(scores * _FACTOR, lowest[rows]), scores)
    order = np.argsort(2 * rows.astype(np.int64) + dead, kind="stable")
    return CSR(lists.indptr, lists.indices[order], scores[order], lists.width)


@dataclass(frozen=True, eq=False)
class LiveFirst:
    """A recommender whose dead items follow all its others."""

    inner: Recommender
    is_dead: Mask

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        return self._at_depth(query, k, min(2 * k, len(self.is_dead)), allowed, threads)

    def score(self, query: Query, pairs: CSR, threads: int = 1) -> Scores:
        scores = self.inner.score(query, pairs, threads)
        return np.where(self.is_dead[pairs.indices], scores * _FACTOR, scores)

    def explain(self, query: Query, pairs: CSR, allowed: Mask | None = None) -> dict[str, Scores]:
        return self.inner.explain(query, pairs, allowed)

    def describe(self, query: Query, pairs: CSR) -> list[Explanation | None]:
        describe = getattr(self.inner, "describe", None)
        return describe(query, pairs) if describe else [None] * len(pairs.indices)

    def _at_depth(
        self, query: Query, k: int, depth: int, allowed: Mask | None, threads: int
    ) -> CSR:
        found = self.inner.top_k(query, depth, allowed, threads)
        lists = demoted(found, self.is_dead).head(k)
        if depth >= len(self.is_dead) or not (dead := self.is_dead[lists.indices]).any():
            return lists
        short = np.flatnonzero((lists.where(dead).sizes() > 0) & (found.sizes() >= depth))
        if not len(short):
            return lists
        deeper = min(4 * depth, len(self.is_dead))
        return lists.with_rows(
            short, self._at_depth(query.take(short), k, deeper, allowed, threads)
        )
