"""The base class of the linear learners."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from suchlike import progress
from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inner
from suchlike.core.compiled.simd import Pointer, at, load, store, zeros
from suchlike.core.errors import InputError
from suchlike.ranking import pairs
from suchlike.ranking.inference.linear import LinearPredictor, Scaling
from suchlike.ranking.lists import Lists, Matrix, Vector
from suchlike.ranking.objective import Validation
from suchlike.ranking.ranker import Ranker


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRanker(Ranker, LinearPredictor):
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
        self.scaling_ = tuple(Scaling.of(X, lists.rows, self.standardize))
        rounds, history = self._rounds(self._scaling().features(X, lists.rows), lists), []
        with progress.task("Weighing the signals", self.iterations) as advance:
            for weights in islice(rounds, self.iterations):
                self._keep(weights)
                history.append(dict(vars(self)))
                if validation and validation.should_stop(
                    self._in_batches(self._score_into, validation.X, ())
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
        self.weights_ = weights.copy()


@inner
def score_list(
    features: Matrix, lists: Lists, number: int, weights: Pointer, scratch: Matrix
) -> None:
    start, width = lists.starts[number], features.shape[1]
    for i in range(lists.starts[number + 1] - start):
        row, products = at(features, (start + i) * width), zeros()
        for k in range(0, width, 8):
            products = products + load(row, k, 8) * load(weights, k, 8)
        pairs.part(scratch, pairs.SCORES)[i] = simd.total(products)


@inner
def weight_gradient(
    features: Matrix, lists: Lists, number: int, scratch: Matrix, into: Pointer
) -> None:
    """The negative gradient of a list's loss: its rows' features, weighted by their lambdas."""
    start, width, lambdas = (
        lists.starts[number],
        features.shape[1],
        pairs.part(scratch, pairs.LAMBDAS),
    )
    for k in range(0, width, 8):
        total = zeros()
        for i in range(lists.starts[number + 1] - start):
            total = total + load(at(features, (start + i) * width), k, 8) * lambdas[i]
        store(into, k, total)
