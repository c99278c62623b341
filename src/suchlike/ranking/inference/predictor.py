"""The half of a learner that scores."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.errors import InputError

Matrix = NDArray[np.float32]
Vector = NDArray[np.float32]
Positions = NDArray[np.int64]

_ROWS_PER_TASK = 1 << 15


class Predictor(ABC):
    threads: int | None = None
    n_features_in_: int

    def predict(self, X: Any) -> Vector:
        """Each row's score. Larger is closer; scores compare only within one query's list."""
        return self._in_slabs(self._score_into, self._signals(X), ())

    def contributions(self, X: Any) -> Matrix:
        """What each signal adds to each row's score. A row sums to its score, less a constant."""
        return self._in_slabs(self._explain_into, self._signals(X), (self.n_features_in_,))

    @abstractmethod
    def _score_into(self, X: Matrix, scores: Vector) -> None: ...

    @abstractmethod
    def _explain_into(self, X: Matrix, contributions: Matrix) -> None: ...

    def _signals(self, X: Any) -> Matrix:
        if X.shape[1:] != (self.n_features_in_,):
            raise InputError("The model's learner does not suit its signals. Fit it again.")
        return np.ascontiguousarray(X, np.float32)

    def _in_slabs(self, fill: Any, X: Matrix, shape: tuple[int, ...]) -> NDArray[np.float32]:
        result = np.zeros((len(X), *shape), np.float32)
        slabs = (slice(at, at + _ROWS_PER_TASK) for at in range(0, len(X), _ROWS_PER_TASK))
        pool.run(lambda slab: fill(X[slab], result[slab]), slabs, pool.thread_count(self.threads))
        return result
