"""What the learners of one weight per signal share: scaling, missing values and scoring."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from suchlike import progress
from suchlike.compiled import simd
from suchlike.compiled.kernel import inner, kernel
from suchlike.compiled.simd import Pointer, at, load, store
from suchlike.errors import InputError
from suchlike.ranking import pairs
from suchlike.ranking.lists import Lists, Matrix, Positions, Vector
from suchlike.ranking.objective import Validation
from suchlike.ranking.ranker import Ranker

_ROWS_FOR_SCALES = 100_000
_HUGE = 1e30  # a stand-in for infinity, and no guide to a signal's scale


class Scaling(NamedTuple):
    """Turns signals into features, padded with zeros to whole vectors.

    A known value becomes (value − centre) × factor, within ± limit. A missing one becomes 0, and
    sets a feature of its own if it has one, so that what missing means is learned.
    """

    centres: Vector
    factors: Vector
    limits: Vector
    flags: Positions  # the feature that marks each signal as missing, or −1

    @classmethod
    def of(cls, X: Matrix, rows: Positions, standardize: bool) -> Self:
        width = X.shape[1]
        if not standardize:
            ones = np.ones(width, np.float32)
            return cls(ones * 0, ones, ones * _HUGE, np.full(width, -1))
        sample = X[rows[:: -(-len(rows) // _ROWS_FOR_SCALES)]]
        scales = [_scale_of(column) for column in np.ascontiguousarray(sample.T)]
        centres, factors, limits = np.array(scales, np.float32).T.copy()
        gaps = np.isnan(sample).any(axis=0)
        flags = np.where(gaps, width + gaps.cumsum() - 1, -1)
        return cls(centres, factors, limits, flags)

    def features(self, X: Matrix, rows: Positions) -> Matrix:
        width = max(X.shape[1], self.flags.max() + 1)
        features = np.zeros((len(rows), width + -width % 8), np.float32)
        _expand(self, X, rows, features)
        return features


def _scale_of(column: Vector) -> tuple[float, float, float]:
    """A signal's centre, factor and limit. A few wild values must not decide the weights."""
    values = column[np.abs(column) < _HUGE].astype(float)
    if not len(values) or not np.ptp(values):
        return values[0] if len(values) else 0, 1, 100
    low, high = np.quantile(values, [0.001, 0.999])
    if low < high:
        values = values.clip(low, high)
    centre, spread = values.mean(), max(values.std(), 1 / _HUGE)
    return centre, 1 / spread, max(10, 3 * np.abs(values - centre).max() / spread)


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRanker(Ranker):
    """Scores by a weighted sum. `coef_` holds each signal's weight, in the signal's own units."""

    iterations: int
    standardize: bool = True

    @property
    def coef_(self) -> Vector:
        return self.weights_[: self.n_features_in_] * self._scaling().factors

    @abstractmethod
    def _rounds(self, features: Matrix, lists: Lists) -> Iterator[Vector]:
        """The weights after each round."""

    def _learn(self, X: Matrix, lists: Lists, validation: Validation | None) -> int:
        self.scaling_: tuple[Any, ...] = tuple(Scaling.of(X, lists.rows, self.standardize))
        rounds, history = self._rounds(self._scaling().features(X, lists.rows), lists), []
        with progress.task("Weighing the signals", self.iterations) as advance:
            for weights in islice(rounds, self.iterations):
                self._keep(weights)
                history.append(dict(vars(self)))
                if validation and validation.says_stop(
                    self._in_slabs(self._score_into, validation.X, ())
                ):
                    break
                advance(1)
        kept = validation.best_round if validation else len(history)
        self.__dict__.update(history[kept - 1])
        return kept

    def _keep(self, weights: Vector) -> None:
        if not np.isfinite(weights).all():
            raise InputError(
                f"{type(self).__name__} diverged. Lower its rate or C, and leave standardize on."
            )
        self.weights_: Vector = weights.copy()  # of the features

    def _scaling(self) -> Scaling:
        return Scaling._make(self.scaling_)

    def _score_into(self, X: Matrix, scores: Vector) -> None:
        _score(self._scaling(), self.weights_, self._missing(), X, scores)

    def _explain_into(self, X: Matrix, contributions: Matrix) -> None:
        features = self._scaling().features(X, np.arange(len(X)))
        known = (features * self.weights_)[:, : X.shape[1]]
        contributions[:] = np.where(np.isnan(X), self._missing(), known)

    def _missing(self) -> Vector:
        """What each signal adds to the score when it is missing."""
        flags = self._scaling().flags
        return np.where(flags >= 0, self.weights_[flags], np.float32(0))


@inner
def score_list(
    features: Matrix, lists: Lists, number: int, weights: Pointer, scratch: Matrix
) -> None:
    start, width = lists.starts[number], features.shape[1]
    for i in range(lists.starts[number + 1] - start):
        row, products = at(features, (start + i) * width), pairs.zeros()
        for k in range(0, width, 8):
            products = products + load(row, k, 8) * load(weights, k, 8)
        pairs.part(scratch, pairs.SCORES)[i] = simd.total(products)


@inner
def pull_weights(
    features: Matrix, lists: Lists, number: int, scratch: Matrix, into: Pointer
) -> None:
    """The list's pull on each weight: its rows' features, weighted by their pulls."""
    start, width, pulls = lists.starts[number], features.shape[1], pairs.part(scratch, pairs.PULLS)
    for k in range(0, width, 8):
        total = pairs.zeros()
        for i in range(lists.starts[number + 1] - start):
            total = total + load(at(features, (start + i) * width), k, 8) * pulls[i]
        store(into, k, total)


@inner
def _scaled(scaling: Scaling, signal: int, value: float) -> float:
    limit = at(scaling.limits, signal)[0]
    scaled = (value - at(scaling.centres, signal)[0]) * at(scaling.factors, signal)[0]
    return min(max(scaled, -limit), limit)  # type: ignore[no-any-return]


@kernel
def _expand(scaling: Scaling, X: Matrix, rows: Positions, features: Matrix) -> None:
    for i in range(len(rows)):
        given, row = at(X, rows[i] * X.shape[1]), at(features, i * features.shape[1])
        for signal in range(X.shape[1]):
            if given[signal] == given[signal]:
                row[signal] = _scaled(scaling, signal, given[signal])
            elif scaling.flags[signal] >= 0:
                row[scaling.flags[signal]] = 1


@kernel
def _score(scaling: Scaling, weights: Vector, missing: Vector, X: Matrix, scores: Vector) -> None:
    for i in range(len(X)):
        given, total = at(X, i * X.shape[1]), np.float32(0)
        for signal in range(X.shape[1]):
            known = _scaled(scaling, signal, given[signal]) * at(weights, signal)[0]
            absent = at(missing, signal)[0]
            total += known if given[signal] == given[signal] else absent
        at(scores, i)[0] = total
