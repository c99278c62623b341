"""The linear learners that take one list at a time, and so can learn from a stream."""

import copy
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from suchlike.core.storage.validation import have_type
from suchlike.ranking import pairs
from suchlike.ranking.inference.linear import Scaling
from suchlike.ranking.linear import LinearRanker
from suchlike.ranking.lists import Lists, Matrix, Positions, Vector
from suchlike.ranking.online_steps import State, hinge_steps, logistic_steps, precision_steps
from suchlike.ranking.settings import Monotone, rising_signals


@dataclass(eq=False, repr=False, kw_only=True)
class OnlineRanker(LinearRanker):
    """`fit` makes `iterations` shuffled passes; `partial_fit` makes one more, in order.

    The last step's weights swing with the last list, so with `average` the learner scores by a
    running mean of them, in which the latest quarter of the stream has most of the say.
    """

    STATE: ClassVar = {"state_": "state_"}  # the arrays of a `State`, in order
    is_online = True

    monotone: Monotone = False
    average: bool = True
    patience: int = 10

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
        self._update_shares(X, lists)
        return self

    @abstractmethod
    def _steps(self, features: Matrix, lists: Lists, order: Positions, state: State) -> None: ...

    def _is_valid(self) -> bool:
        *vectors, seen = State(*self.state_)
        return (
            super()._is_valid()
            and have_type(np.float32, self.weights_.shape, *vectors)
            and have_type(np.int64, (2,), seen)
        )

    def _first_weight(self) -> float:
        return 0.0

    def _start(self, features: Matrix) -> State:
        signals = self.n_features_in_
        current, averaged, floors, squares, direction = np.zeros((5, features.shape[1]), np.float32)
        # No step would ever correct the weight of a signal that is blank throughout.
        current[:signals] = self._first_weight() * features[:, :signals].any(axis=0)
        floors[:] = -np.inf
        floors[:signals][rising_signals(self.monotone, signals)] = 0
        return State(current, averaged, floors, squares, direction, np.zeros(2, np.int64))

    def _rounds(self, features: Matrix, lists: Lists) -> Iterator[Vector]:
        state, random = self._start(features), np.random.default_rng(self.seed)
        while True:
            weights = self._pass(features, lists, random.permutation(len(lists.starts) - 1), state)
            self.state_ = copy.deepcopy(tuple(state))
            yield weights

    def _pass(self, features: Matrix, lists: Lists, order: Positions, state: State) -> Vector:
        self._steps(features, lists, order, state)
        return state.averaged if self.average else state.current


@dataclass(eq=False, repr=False)
class SimTripletNet(OnlineRanker):
    """Gradient descent on Σ ln(1 + exp(−margin)): a linear RankNet (Burges et al., 2005).

    Each list makes one step on its summed loss, divided by the mean number of triplets in a list
    so that one `rate` suits lists of any length.
    """

    tag = "SimTripletNet"

    rate: float = 0.01
    _: KW_ONLY
    iterations: int = 30

    def _steps(self, features: Matrix, lists: Lists, order: Positions, state: State) -> None:
        state.seen[1] += lists.triplets()
        step = float(self.rate * (state.seen[0] + len(order)) / state.seen[1])
        logistic_steps(features, lists, order, state, step, lists.scratch(pairs.SCRATCH_ARRAYS))


@dataclass(eq=False, repr=False)
class OKWL(OnlineRanker):
    """Online kernel weight learning (Chen, Hoi, Li and Xiao, 2015).

    Each triplet makes one step on l2/2 × ‖w‖² + max(0, 1 − margin), from equal weights. Step t
    has the size rate / (1 + l2 × rate × t).
    """

    tag = "OKWL"

    rate: float = 0.001
    _: KW_ONLY
    l2: float = 0.01
    iterations: int = 5

    def _first_weight(self) -> float:
        return 1 / int(self.n_features_in_)

    def _steps(self, features: Matrix, lists: Lists, order: Positions, state: State) -> None:
        hinge_steps(features, lists, order, state, float(self.rate), float(self.l2), False)


@dataclass(eq=False, repr=False)
class OASIS(OnlineRanker):
    """Passive-aggressive steps on signal weights (Chechik, Sharma, Shalit and Bengio, 2010).

    From equal weights, each triplet makes the least step that gives it a margin of 1, capped at
    `C`. `BilinearOASIS` is the original form, on item vectors.
    """

    tag = "OASIS"

    C: float = 0.001
    _: KW_ONLY
    iterations: int = 5

    def _first_weight(self) -> float:
        return 1 / int(self.n_features_in_)

    def _steps(self, features: Matrix, lists: Lists, order: Positions, state: State) -> None:
        hinge_steps(features, lists, order, state, float(self.C), 0.0, True)


@dataclass(eq=False, repr=False)
class OnlineSimListMKL(OnlineRanker):
    """SimListMKL's objective on signal weights, with one AdaGrad step for each list.

    `online_map_` is the MAP of the latest pass or batch, each list ranked before it was learned.
    """

    tag = "OnlineSimListMKL"
    STATE: ClassVar = {"online_map_": "online_map_"}

    rate: float = 0.1
    _: KW_ONLY
    l2: float = 1e-4
    iterations: int = 10

    def _steps(self, features: Matrix, lists: Lists, order: Positions, state: State) -> None:
        scratch = lists.scratch(pairs.SCRATCH_ARRAYS)
        self.online_map_ = precision_steps(
            features, lists, order, state, float(self.rate), float(self.l2), scratch
        )
