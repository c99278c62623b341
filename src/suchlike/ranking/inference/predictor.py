"""The base class for scoring with a trained ranker."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.errors import InputError
from suchlike.core.storage.estimators import Record, Storable

Matrix = NDArray[np.float32]
Vector = NDArray[np.float32]
Positions = NDArray[np.int64]

_ROWS_PER_TASK = 1 << 15


class Predictor(Storable):
    STATE: ClassVar = {
        "n_features_in_": "n_features_in_",
        "rounds_": "rounds_",
        "signal_shares_": "signal_shares_",
    }

    is_online = False  # whether the learner has `partial_fit`
    threads: int | None = None
    n_features_in_: int
    rounds_: int
    signal_shares_: NDArray[np.float64]
    _source: Record

    @classmethod
    def from_record(cls, record: Record) -> Self:
        predictor = cls()
        predictor.tag, predictor.threads = record.tag, record.parameters.get("threads")
        predictor.is_online, predictor._source = "state_" in record.state, record
        return predictor._restore(record)

    def predict(self, X: Any) -> Vector:
        """Each row's score. Larger is closer; scores compare only within one query's list."""
        return self._in_batches(self._score_into, self._signals(X), ())

    def contributions(self, X: Any) -> Matrix:
        """What each signal adds to each row's score. A row sums to its score, less a constant."""
        return self._in_batches(self._explain_into, self._signals(X), (self.n_features_in_,))

    @abstractmethod
    def _score_into(self, X: Matrix, scores: Vector) -> None: ...

    @abstractmethod
    def _explain_into(self, X: Matrix, contributions: Matrix) -> None: ...

    def _record(self) -> Record:
        return self._source  # with all that the learner needs to train further

    def _signals(self, X: Any) -> Matrix:
        if X.shape[1:] != (self.n_features_in_,):
            raise InputError("The model's learner does not suit its signals. Fit it again.")
        return np.ascontiguousarray(X, np.float32)

    def _in_batches(self, fill: Any, X: Matrix, shape: tuple[int, ...]) -> NDArray[np.float32]:
        result = np.zeros((len(X), *shape), np.float32)
        threads = pool.thread_count(self.threads)
        if len(X) <= _ROWS_PER_TASK:
            fill(X, result)
            return result
        batches = (slice(at, at + _ROWS_PER_TASK) for at in range(0, len(X), _ROWS_PER_TASK))
        pool.run(lambda rows: fill(X[rows], result[rows]), batches, threads)
        return result
