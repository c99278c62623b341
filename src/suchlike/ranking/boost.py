"""SimTripletBoost: RankBoost over thresholds on the signals."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.ranking.inference.forest import Forest, ForestPredictor, Node
from suchlike.ranking.lists import Lists, Matrix, Positions
from suchlike.ranking.objective import Validation
from suchlike.ranking.ranker import Ranker
from suchlike.ranking.settings import Monotone, rising_signals

Bins = NDArray[np.uint8]
Doubles = NDArray[np.float64]

_MISSING = 255  # the last bin
_ROWS_FOR_THRESHOLDS = 50_000
_PERFECT = 1 - 1e-6


@dataclass(eq=False, repr=False)
class SimTripletBoost(Ranker, ForestPredictor):
    """A sum of `iterations` steps 1[signal > threshold] that lowers Σ exp(−margin).

    RankBoost (Freund, Iyer, Schapire and Singer, 2003). With `monotone`, a higher signal never
    lowers the score.
    """

    tag = "SimTripletBoost"

    iterations: int = 100
    _: KW_ONLY
    monotone: Monotone = False

    def _learn(self, X: Matrix, lists: Lists, validation: Validation | None) -> int:
        threads, chunks = pool.thread_count(self.threads), lists.chunks()
        rising = rising_signals(self.monotone, X.shape[1])[:, None]
        thresholds = _thresholds(X[lists.rows[:: -(-len(lists.rows) // _ROWS_FOR_THRESHOLDS)]])
        bins = np.empty((len(lists.rows), X.shape[1]), np.uint8)
        spans = [lists.starts[list(chunk)] for chunk in chunks]
        pool.run(lambda s: _bin(X, lists.rows, s[0], s[1], thresholds, bins), spans, threads)
        odds, lambdas = np.ones((2, len(bins)))
        held_scores = np.zeros(len(validation.X) if validation else 0, np.float32)

        def histogram(
            signal: int, factors: Doubles, chunk: tuple[int, int]
        ) -> tuple[float, Doubles]:
            sums = np.zeros((X.shape[1], 256))
            return _histogram(lists, *chunk, bins, signal, factors, odds, lambdas, sums), sums

        stumps: list[list[Node]] = []
        signal, factors = 0, np.ones(256)
        with progress.task("Boosting", self.iterations) as advance:
            for _ in range(self.iterations):
                losses, sums = zip(
                    *pool.each(partial(histogram, signal, factors), chunks, threads), strict=True
                )
                edges = _edges(np.sum(sums, axis=0) / sum(losses))
                best = np.where(rising, edges, np.abs(edges)).argmax()
                missing_right, signal, cut = map(int, np.unravel_index(best, edges.shape))
                edge = edges.flat[best]
                if (edge if rising[signal] else abs(edge)) < 1e-12:
                    break
                weight = math.atanh(np.clip(edge, -_PERFECT, _PERFECT))
                factors = np.where(np.arange(256) > cut, math.exp(weight), 1)
                factors[_MISSING] = math.exp(weight * missing_right)
                mean = np.log(factors)[bins[:: -(-len(bins) // 1000), signal]].mean()
                split = Node(mean, signal, thresholds[signal, cut], bool(missing_right), 1)
                stumps.append([split, Node(0), Node(weight)])
                if validation:
                    Forest.of(stumps[-1:]).add_scores(validation.X, held_scores)
                if (validation and validation.should_stop(held_scores)) or abs(edge) >= _PERFECT:
                    break
                advance(1)
        stumps = stumps[: validation.best_round] if validation else stumps
        self.forest_ = tuple(Forest.of(stumps))
        return len(stumps)


def _thresholds(sample: Matrix) -> Matrix:
    """For each signal, 255 rising thresholds. The last, infinity, parts missing from known."""
    thresholds = np.full((sample.shape[1], 255), np.inf, np.float32)
    for signal, column in enumerate(sample.T):
        values = np.sort(column[np.isfinite(column)])
        distinct = np.unique(values)
        if len(distinct) > 254:
            # Half by rows and half by distinct values, or a mostly-zero signal would get few.
            spaced = (part[np.arange(127) * len(part) // 127] for part in (values, distinct))
            distinct = np.union1d(*spaced)
        thresholds[signal, : len(distinct)] = distinct
    return thresholds


def _edges(lambdas: Doubles) -> Doubles:
    """RankBoost's r for each [whether missing values count as above, signal, threshold]."""
    known = lambdas[:, :_MISSING]
    above = known.sum(axis=1, keepdims=True) - known.cumsum(axis=1)
    return np.stack([above, above + lambdas[:, _MISSING:]])


@kernel
def _bin(X: Matrix, rows: Positions, start: int, stop: int, thresholds: Matrix, bins: Bins) -> None:
    """A value's bin is the number of thresholds below it."""
    width = X.shape[1]
    for i in range(start, stop):
        for signal in range(width):
            value, own, below = at(X, rows[i] * width)[signal], at(thresholds, signal * 255), 0
            for bit in range(7, -1, -1):
                below += (own[below + (1 << bit) - 1] < value) << bit
            at(bins, i * width)[signal] = below if value == value else _MISSING


@kernel
def _histogram(
    lists: Lists,
    first: int,
    last: int,
    bins: Bins,
    signal: int,
    factors: Doubles,
    odds: Doubles,
    lambdas: Doubles,
    sums: Doubles,
) -> float:
    """Apply the last stump to `odds`, sum the rows' lambdas by bin, and return the loss.

    A triplet weighs odds[worse] / odds[better], so running sums give a row's total weight as
    either one, in time linear in the rows.
    """
    width, loss = bins.shape[1], 0.0
    odds_of, lambda_of, worse = at(odds, 0), at(lambdas, 0), at(lists.worse, 0)
    for number in range(first, last):
        start, stop = lists.starts[number], lists.starts[number + 1]
        better = so_far = 0.0
        for i in range(start, stop):
            if i > start and worse[i - 1] == i:
                better = so_far
            odds_of[i] = min(max(odds_of[i] * factors[at(bins, i * width)[signal]], 1e-100), 1e100)
            so_far += 1 / odds_of[i]
            lambda_of[i] = -odds_of[i] * better
        lesser = so_far = 0.0
        for i in range(stop - 1, start - 1, -1):
            if worse[i] == i + 1:
                lesser = so_far
            so_far += odds_of[i]
            as_better = lesser / odds_of[i]
            loss += as_better
            gradient = lambda_of[i] + as_better
            for column in range(width):
                at(sums, column * 256)[at(bins, i * width)[column]] += gradient
    return loss
