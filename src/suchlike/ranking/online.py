"""The linear learners that take one list at a time, and so can learn from a stream."""

import copy
import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from suchlike.compiled import simd
from suchlike.compiled.kernel import inner, kernel
from suchlike.compiled.simd import at, load, store
from suchlike.ranking import pairs
from suchlike.ranking.linear import LinearRanker, Scaling, pull_weights, score_list
from suchlike.ranking.lists import Lists, Matrix, Positions, Vector
from suchlike.ranking.settings import Monotone, rising_signals


class State(NamedTuple):
    current: Vector
    averaged: Vector
    floors: Vector  # 0 for a weight that may not be negative
    squares: Vector  # AdaGrad's sums
    pull: Vector  # working memory
    seen: Positions  # lists, and triplets


class OnlineRanker(LinearRanker):
    """`fit` makes `iterations` shuffled passes; `partial_fit` makes one more, in order.

    The last step's weights swing with the last list, so with `average` the learner scores by a
    running mean of them, in which the latest quarter of the stream has most of the say.
    """

    average: bool
    monotone: Monotone

    def partial_fit(self, X: Any, y: ArrayLike, group: ArrayLike | None = None) -> Self:
        """Learn from more lists. The first that it learns from fix the signals' scales."""
        started = hasattr(self, "state_")
        X, lists = self._labelled(X, y, group, reset=not started)
        if not len(lists.rows):
            return self
        if not started:
            self.scaling_ = tuple(Scaling.of(X, lists.rows, self.standardize))
        features = self._scaling().features(X, lists.rows)
        # A copy, so that a batch that diverges leaves the learner as it was.
        state = State(*copy.deepcopy(self.state_)) if started else self._start(features)
        self._keep(self._pass(features, lists, np.arange(len(lists.starts) - 1), state))
        self.state_: tuple[Any, ...] = tuple(state)
        self.rounds_ = vars(self).get("rounds_", 0) + 1
        self._note_shares(X, lists)
        return self

    @abstractmethod
    def _steps(self, features: Matrix, lists: Lists, order: Positions, state: State) -> None: ...

    def _first_weight(self) -> float:
        return 0.0

    def _start(self, features: Matrix) -> State:
        signals = self.n_features_in_
        current, averaged, floors, squares, pull = np.zeros((5, features.shape[1]), np.float32)
        # No step would ever correct the weight of a signal that is blank throughout.
        current[:signals] = self._first_weight() * features[:, :signals].any(axis=0)
        floors[:] = -np.inf
        floors[:signals][rising_signals(self.monotone, signals)] = 0
        return State(current, averaged, floors, squares, pull, np.zeros(2, np.int64))

    def _rounds(self, features: Matrix, lists: Lists) -> Iterator[Vector]:
        state, random = self._start(features), np.random.default_rng(self.seed)
        while True:
            weights = self._pass(features, lists, random.permutation(len(lists.starts) - 1), state)
            self.state_ = copy.deepcopy(tuple(state))
            yield weights

    def _pass(self, features: Matrix, lists: Lists, order: Positions, state: State) -> Vector:
        self._steps(features, lists, order, state)
        return state.averaged if self.average else state.current


class SimTripletNet(OnlineRanker):
    """Gradient descent on Σ ln(1 + exp(−margin)): a linear RankNet (Burges et al., 2005).

    Each list makes one step on its summed loss, divided by the mean number of triplets in a list
    so that one `rate` suits lists of any length.
    """

    def __init__(
        self,
        rate: float = 0.01,
        *,
        iterations: int = 30,
        monotone: Monotone = False,
        average: bool = True,
        standardize: bool = True,
        patience: int = 10,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.rate, self.iterations, self.monotone = rate, iterations, monotone
        self.average, self.standardize = average, standardize
        self.patience, self.seed, self.threads = patience, seed, threads

    def _steps(self, features: Matrix, lists: Lists, order: Positions, state: State) -> None:
        state.seen[1] += lists.triplets()
        step = float(self.rate * (state.seen[0] + len(order)) / state.seen[1])
        _logistic_steps(features, lists, order, state, step, lists.scratch(pairs.SCRATCH_ARRAYS))


class OKWL(OnlineRanker):
    """Online kernel weight learning (Chen, Hoi, Li and Xiao, 2015).

    Each triplet makes one step on l2/2 × ‖w‖² + max(0, 1 − margin), from equal weights. Step t
    has the size rate / (1 + l2 × rate × t).
    """

    def __init__(
        self,
        rate: float = 0.001,
        *,
        l2: float = 0.01,
        iterations: int = 5,
        monotone: Monotone = False,
        average: bool = True,
        standardize: bool = True,
        patience: int = 10,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.rate, self.l2, self.iterations, self.monotone = rate, l2, iterations, monotone
        self.average, self.standardize = average, standardize
        self.patience, self.seed, self.threads = patience, seed, threads

    def _first_weight(self) -> float:
        return 1 / int(self.n_features_in_)

    def _steps(self, features: Matrix, lists: Lists, order: Positions, state: State) -> None:
        _hinge_steps(features, lists, order, state, float(self.rate), float(self.l2), False)


class OASIS(OnlineRanker):
    """Passive-aggressive steps on signal weights (Chechik, Sharma, Shalit and Bengio, 2010).

    From equal weights, each triplet makes the least step that gives it a margin of 1, capped at
    `C`. `BilinearOASIS` is the original form, on item vectors.
    """

    def __init__(
        self,
        C: float = 0.001,
        *,
        iterations: int = 5,
        monotone: Monotone = False,
        average: bool = True,
        standardize: bool = True,
        patience: int = 10,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.C, self.iterations, self.monotone = C, iterations, monotone
        self.average, self.standardize = average, standardize
        self.patience, self.seed, self.threads = patience, seed, threads

    def _first_weight(self) -> float:
        return 1 / int(self.n_features_in_)

    def _steps(self, features: Matrix, lists: Lists, order: Positions, state: State) -> None:
        _hinge_steps(features, lists, order, state, float(self.C), 0.0, True)


class OnlineSimListMKL(OnlineRanker):
    """SimListMKL's objective on signal weights, with one AdaGrad step for each list.

    `online_map_` is the MAP of the latest pass or batch, each list ranked before it was learned.
    """

    def __init__(
        self,
        rate: float = 0.1,
        *,
        l2: float = 1e-4,
        iterations: int = 10,
        monotone: Monotone = False,
        average: bool = True,
        standardize: bool = True,
        patience: int = 10,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.rate, self.l2, self.iterations, self.monotone = rate, l2, iterations, monotone
        self.average, self.standardize = average, standardize
        self.patience, self.seed, self.threads = patience, seed, threads

    def _steps(self, features: Matrix, lists: Lists, order: Positions, state: State) -> None:
        scratch = lists.scratch(pairs.SCRATCH_ARRAYS)
        self.online_map_ = _precision_steps(
            features, lists, order, state, float(self.rate), float(self.l2), scratch
        )


@kernel
def _logistic_steps(
    features: Matrix, lists: Lists, order: Positions, state: State, step: float, scratch: Matrix
) -> None:
    weights = at(state.current, 0)
    for number in order:
        score_list(features, lists, number, weights, scratch)
        pairs.logistic_pulls(lists, number, scratch)
        pull_weights(features, lists, number, scratch, at(state.pull, 0))
        _move(state, 1.0, step)
        _finish_list(state)


@kernel
def _precision_steps(
    features: Matrix,
    lists: Lists,
    order: Positions,
    state: State,
    rate: float,
    l2: float,
    scratch: Matrix,
) -> float:
    weights, pull, squares = at(state.current, 0), at(state.pull, 0), at(state.squares, 0)
    precisions = 0.0
    for number in order:
        score_list(features, lists, number, weights, scratch)
        precisions += pairs.precision_pulls(lists, number, scratch)
        pull_weights(features, lists, number, scratch, pull)
        for k in range(features.shape[1]):
            net = pull[k] - l2 * weights[k]
            squares[k] += net * net
            pull[k] = net / math.sqrt(squares[k] + 1e-8)
        _move(state, 1.0, rate)
        _finish_list(state)
    return precisions / len(order)


@kernel
def _hinge_steps(
    features: Matrix,
    lists: Lists,
    order: Positions,
    state: State,
    rate: float,
    l2: float,
    passive_aggressive: bool,
) -> None:
    width, weights, pull = features.shape[1], at(state.current, 0), at(state.pull, 0)
    for number in order:
        stop = lists.starts[number + 1]
        for i in range(lists.starts[number], stop):
            for j in range(lists.worse[i], stop):
                better, worse = at(features, i * width), at(features, j * width)
                margins, lengths = pairs.zeros(), pairs.zeros()
                for k in range(0, width, 8):
                    difference = load(better, k, 8) - load(worse, k, 8)
                    store(pull, k, difference)
                    margins = margins + difference * load(weights, k, 8)
                    lengths = lengths + difference * difference
                loss = max(1 - pairs.total(margins), 0.0)
                if passive_aggressive:
                    length = pairs.total(lengths)
                    if loss > 0 and length > 0:
                        _move(state, 1.0, min(rate, loss / length))
                else:
                    step = rate / (1 + l2 * rate * state.seen[1])
                    _move(state, 1 - step * l2, step * (loss > 0))
                at(state.seen, 1)[0] += 1
        _finish_list(state)


@inner
def _move(state: State, keep: float, step: float) -> None:
    weights = at(state.current, 0)
    for k in range(0, len(state.current), 8):
        moved = load(weights, k, 8) * keep + load(at(state.pull, 0), k, 8) * step
        store(weights, k, simd.larger(load(at(state.floors, 0), k, 8), moved))


@inner
def _finish_list(state: State) -> None:
    """Polynomial-decay averaging (Shamir and Zhang, 2013)."""
    at(state.seen, 0)[0] += 1
    share, averaged = 4 / (state.seen[0] + 3), at(state.averaged, 0)
    for k in range(0, len(state.current), 8):
        old = load(averaged, k, 8)
        store(averaged, k, old + (load(at(state.current, 0), k, 8) - old) * share)
