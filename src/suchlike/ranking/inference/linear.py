"""A weighted sum of signals, each scaled first, with a score for those that are missing."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from suchlike.core.compiled.kernel import inner, kernel
from suchlike.core.compiled.simd import at
from suchlike.core.storage.validation import have_type
from suchlike.ranking.inference.predictor import Matrix, Positions, Predictor, Vector

_ROWS_FOR_SCALES = 100_000
_HUGE = 1e30  # a stand-in for infinity, and no guide to a signal's scale


class Scaling(NamedTuple):
    """Turns signals into features, padded with zeros to whole vectors.

    A known value becomes (value − centre) × factor, within ± limit. A missing one becomes 0, and
    sets a feature of its own if it has one, so that what missing means is learned. Files hold
    the arrays in this order.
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


class LinearPredictor(Predictor):
    STATE: ClassVar = {"scaling_": "scaling_", "weights_": "weights_"}

    scaling_: tuple[Any, ...]
    weights_: Vector  # of the features

    def _is_valid(self) -> bool:
        width, (centres, factors, limits, flags) = self.n_features_in_, self._scaling()
        features = max(width, int(flags.max()) + 1)
        return (
            have_type(np.float32, (width,), centres, factors, limits)
            and have_type(np.int64, (width,), flags)
            and have_type(np.float32, (features + -features % 8,), self.weights_)
        )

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
