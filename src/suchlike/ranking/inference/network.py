"""A network of two hidden layers, on signals that are first put on a logarithmic scale."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inner, kernel
from suchlike.core.compiled.simd import Pointer, at, load, reinterpret, store
from suchlike.core.storage.validation import have_type
from suchlike.ranking.inference.predictor import Matrix, Positions, Predictor, Vector

FIRST, SECOND = 64, 32  # units in each hidden layer
_ROWS, _LANES = 16, 16  # that are scored together
_ROWS_FOR_SCALES = 20_000
_REACH = 4  # times the distance from the median to nearly the farthest value


class LogScaling(NamedTuple):
    """Clips a signal to the range seen in training, takes about ±log₂(1 + |x| × rate), and
    standardizes that. So a network learns alike from counts, ages and shares.
    """

    lows: Vector
    highs: Vector
    rates: Vector
    blanks: Vector  # the logarithm that stands for a missing signal
    centres: Vector
    factors: Vector  # 0 for a signal that never varied, of which nothing was learned

    @classmethod
    def of(cls, X: Matrix, rows: Positions) -> Self:
        rows = rows[:: -(-len(rows) // _ROWS_FOR_SCALES)]
        lows, highs, rates = np.array([*map(_range_of, X[rows].T)], np.float32).T.copy()
        zeros, ones = np.zeros_like(lows), np.ones_like(lows)
        plain = cls(lows, highs, rates, zeros, zeros, ones)
        plain = plain._replace(blanks=plain.inputs(lows[np.newaxis], np.zeros(1, np.int64))[0] - 2)
        logs = plain.inputs(X, rows)
        spans = np.ptp(logs, axis=0)
        # A signal that is nearly always 0 has little spread, and would become huge.
        factors = (spans > 0) / np.maximum(logs.std(axis=0), (spans / 12).clip(1e-6, 0.4))
        return plain._replace(centres=logs.mean(axis=0), factors=factors)

    def inputs(self, X: Matrix, rows: Positions) -> Matrix:
        inputs = np.empty((len(rows), X.shape[1]), np.float32)
        _scale_rows(self, X, rows, inputs)
        return inputs


def _range_of(column: Vector) -> tuple[float, float, float]:
    values = column[np.isfinite(column)].astype(float)
    if not values.any():
        return 0, 0, 1
    values, has_zero = values[values != 0], not values.all()
    low, middle, high = np.quantile(values, [0.002, 0.5, 0.998])
    # A few wild values must not decide the scale.
    low = max(values.min(), middle - _REACH * (middle - low))
    high = min(values.max(), middle + _REACH * (high - middle))
    low, high = (min(low, 0), max(high, 0)) if has_zero else (low, high)
    return low, high, min(3 / np.median(np.abs(values)), 1e30)


class Network(NamedTuple):
    first: Matrix  # signals × FIRST
    first_biases: Vector
    second: Matrix  # FIRST × SECOND
    second_biases: Vector
    last: Vector

    def sums(self, inputs: Matrix) -> tuple[Matrix, Matrix]:
        """What each hidden layer's units receive."""
        first = inputs @ self.first + self.first_biases
        return first, first.clip(min=0) @ self.second + self.second_biases


class NetworkPredictor(Predictor):
    STATE: ClassVar = {"log_scaling_": "log_scaling_", "network_": "network_"}

    log_scaling_: tuple[Any, ...]
    network_: tuple[Any, ...]

    def _is_valid(self) -> bool:
        width = self.n_features_in_
        shapes = (width, FIRST), (FIRST,), (FIRST, SECOND), (SECOND,), (SECOND,)
        return have_type(np.float32, (width,), *LogScaling(*self.log_scaling_)) and all(
            have_type(np.float32, *part) for part in zip(shapes, self.network_, strict=True)
        )

    def _score_into(self, X: Matrix, scores: Vector) -> None:
        scratch = np.zeros(_ROWS * (X.shape[1] + FIRST + SECOND), np.float32)
        scaling, network = LogScaling._make(self.log_scaling_), Network._make(self.network_)
        _score(scaling, network, X, scratch, np.empty(FIRST + X.shape[1], np.int64), scores)

    def _explain_into(self, X: Matrix, contributions: Matrix) -> None:
        """DeepLIFT's rescale rule (Shrikumar et al., 2017), against the average row."""
        network = Network._make(self.network_)
        inputs = LogScaling._make(self.log_scaling_).inputs(X, np.arange(len(X)))
        first, second = (
            (now.clip(min=0) - usual.clip(min=0)) / np.where(now == usual, 1, now - usual)
            for now, usual in zip(network.sums(inputs), network.sums(0 * inputs[:1]), strict=True)
        )
        slopes = ((second * network.last) @ network.second.T * first) @ network.first.T
        contributions[:] = slopes * inputs


@inner
def _scale(scaling: LogScaling, given: Pointer, into: Pointer) -> None:
    lows, highs, rates = at(scaling.lows, 0), at(scaling.highs, 0), at(scaling.rates, 0)
    blanks, centres, factors = at(scaling.blanks, 0), at(scaling.centres, 0), at(scaling.factors, 0)
    for i in range(len(scaling.lows)):
        value = given[i]
        clipped = min(max(value, lows[i]), highs[i])
        # A float's bits are its logarithm, joined by straight lines between powers of two.
        bits = reinterpret(abs(clipped) * rates[i] + np.float32(1), np.int32)
        size = np.float32(bits) * np.float32(2.0**-23) - np.float32(127)
        logarithm = (size if clipped >= 0 else -size) if value == value else blanks[i]
        into[i] = (logarithm - centres[i]) * factors[i]


@kernel
def _scale_rows(scaling: LogScaling, X: Matrix, rows: Positions, inputs: Matrix) -> None:
    width = X.shape[1]
    for i in range(len(rows)):
        _scale(scaling, at(X, rows[i] * width), at(inputs, i * width))


@kernel
def _score(
    scaling: LogScaling,
    network: Network,
    X: Matrix,
    scratch: Vector,
    numbers: Positions,
    scores: Vector,
) -> None:
    """BLAS would round one row differently from many."""
    width, varying, count = X.shape[1], at(numbers, FIRST), 0
    for i in range(FIRST):
        at(numbers, i)[0] = i
    for i in range(width):
        varying[count] = i
        count += scaling.factors[i] != 0
    first, second = at(scratch, 0), at(scratch, _ROWS * FIRST)
    inputs, last = at(second, _ROWS * SECOND), load(at(network.last, 0), 0, SECOND)
    for start in range(0, len(X), _ROWS):
        rows = min(_ROWS, len(X) - start)
        for row in range(rows):
            _scale(scaling, at(X, (start + row) * width), at(inputs, row * width))
        _layer(inputs, rows, varying, count, network.first, network.first_biases, first)
        _layer(first, rows, at(numbers, 0), FIRST, network.second, network.second_biases, second)
        for row in range(rows):
            at(scores, start)[row] = simd.total(load(second, row * SECOND, SECOND) * last)


@inner
def _layer(
    inputs: Pointer,
    rows: int,
    used: Pointer,
    count: int,
    weights: Matrix,
    biases: Vector,
    into: Pointer,
) -> None:
    """Of the `used` inputs. Four rows' sums stay in registers, and their weights in the cache."""
    simd.never_inline()
    width, units = weights.shape
    for unit in range(0, units, _LANES):
        for row in range(0, rows, 4):
            a = b = c = d = load(at(biases, 0), unit, _LANES)
            for place in range(count):
                own = at(inputs, row * width + used[place])
                part = load(at(weights, unit), used[place] * units, _LANES)
                a = simd.multiply_add(part, own[0], a)
                b = simd.multiply_add(part, own[width], b)
                c = simd.multiply_add(part, own[2 * width], c)
                d = simd.multiply_add(part, own[3 * width], d)
            sums = at(into, row * units + unit)
            store(sums, 0, simd.larger(a, 0.0))
            store(sums, units, simd.larger(b, 0.0))
            store(sums, 2 * units, simd.larger(c, 0.0))
            store(sums, 3 * units, simd.larger(d, 0.0))
