"""ListNet: a small network that is trained on the softmax of each list."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from suchlike import progress
from suchlike.core.csr import CSR, running_total
from suchlike.core.errors import InputError
from suchlike.engine.dense import serial_blas
from suchlike.ranking.inference.network import FIRST, SECOND, LogScaling, Network, NetworkPredictor
from suchlike.ranking.lists import Lists, Matrix, Positions, Vector
from suchlike.ranking.objective import Validation
from suchlike.ranking.ranker import Ranker

_ROWS_PER_STEP, _MIN_STEPS_PER_PASS = 1500, 40
_WARM_UP = 20  # steps


@dataclass(eq=False, repr=False)
class ListNet(Ranker, NetworkPredictor):
    """Two hidden layers under the top-one listwise loss (Cao, Qin, Liu, Tsai and Li, 2007).

    AdamW makes `iterations` shuffled passes, at a `rate` that falls to 0 and with the decay `l2`.
    """

    tag = "ListNet"

    iterations: int = 5
    _: KW_ONLY
    rate: float = 0.004
    l2: float = 0.5

    def _learn(self, X: Matrix, lists: Lists, validation: Validation | None) -> int:
        scaling, random = LogScaling.of(X, lists.rows), np.random.default_rng(self.seed)
        self.log_scaling_, sizes = tuple(scaling), lists.sizes()
        entries = CSR.from_sizes(sizes, lists.rows, _targets(lists), len(X))
        steps = max(min(len(lists.rows) // _ROWS_PER_STEP, len(sizes)), _MIN_STEPS_PER_PASS)
        weights, network = _initial(X.shape[1], random)
        optimizer, history = _AdamW(weights, self.l2), []
        with serial_blas(), progress.task("Training the ranker", self.iterations) as advance:
            for _ in range(self.iterations):
                order = np.resize(random.permutation(len(sizes)), max(len(sizes), steps))
                for some in np.array_split(order, steps):
                    batch, done = entries.take(some), optimizer.steps
                    inputs = scaling.inputs(X, batch.indices.astype(np.int64))
                    left = 1 - done / (steps * self.iterations)
                    rate = self.rate * min((done + 1) / _WARM_UP, 1) * left
                    optimizer.step(_gradient(network, inputs, batch), rate)
                if not np.isfinite(weights).all():
                    raise InputError("ListNet diverged. Lower its rate.")
                history.append(tuple(part.copy() for part in network))
                self.network_ = history[-1]
                if validation and validation.should_stop(
                    self._in_batches(self._score_into, validation.X, ())
                ):
                    break
                advance(1)
        kept = validation.best_round if validation else len(history)
        self.network_ = history[kept - 1]
        return kept


class _AdamW:
    def __init__(self, weights: Vector, decay: float) -> None:
        self.weights, self.decay, self.steps = weights, decay, 0
        self.means, self.squares = np.zeros_like(weights), np.zeros_like(weights)

    def step(self, gradient: Vector, rate: float) -> None:
        self.steps += 1
        self.means += 0.1 * (gradient - self.means)
        self.squares += 0.01 * (gradient * gradient - self.squares)
        self.weights *= 1 - rate * self.decay
        self.weights -= rate * self.means / (np.sqrt(self.squares / (1 - 0.99**self.steps)) + 1e-8)


def _targets(lists: Lists) -> Vector:
    """Each row's grade above its list's lowest. A list with many hits counts for their root."""
    sizes = lists.sizes()
    gains = lists.grades - lists.grades[lists.starts[1:] - 1].repeat(sizes)
    return np.asarray(gains / np.sqrt(np.add.reduceat(gains, lists.starts[:-1])).repeat(sizes))


def _initial(signals: int, random: np.random.Generator) -> tuple[Vector, Network]:
    """All weights as one vector, and the layers as views of it."""
    shapes = (signals, FIRST), (FIRST,), (FIRST, SECOND), (SECOND,), (SECOND,)
    spreads = signals**-0.5, 0, FIRST**-0.5, 0, 0.05
    sizes: Positions = np.array([np.prod(shape) for shape in shapes])
    weights = (random.standard_normal(sizes.sum()) * np.repeat(spreads, sizes)).astype(np.float32)
    parts = np.split(weights, running_total(sizes)[1:-1])
    return weights, Network(*map(np.reshape, parts, shapes))


def _gradient(network: Network, inputs: Matrix, lists: CSR) -> Vector:
    """Of the mean cross-entropy. The lists' values are the targets."""
    starts, sizes, targets = lists.indptr[:-1], lists.sizes(), lists.values_or_ones()
    first = inputs @ network.first
    np.maximum(np.add(first, network.first_biases, out=first), 0, out=first)
    second = first @ network.second
    np.maximum(np.add(second, network.second_biases, out=second), 0, out=second)
    scores = second @ network.last
    odds = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes))
    odds *= (np.add.reduceat(targets, starts) / np.add.reduceat(odds, starts)).repeat(sizes)
    errors = (odds - targets) / np.float32(len(lists))
    at_second = (second > 0) * network.last
    at_second *= errors[:, np.newaxis]
    at_first = at_second @ network.second.T
    at_first *= first > 0
    ones = np.ones_like(errors)
    parts = inputs.T @ at_first, ones @ at_first, first.T @ at_second, ones @ at_second
    return np.concatenate([part.ravel() for part in (*parts, errors @ second)])
