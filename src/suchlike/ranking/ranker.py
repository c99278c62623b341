"""The base class of the learners that rank candidates by their signals."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from suchlike.core.compiled import pool
from suchlike.core.csr import running_total
from suchlike.core.errors import InputError
from suchlike.core.storage.estimators import Savable
from suchlike.evaluation.metrics import of_groups
from suchlike.ranking.inference import Predictor
from suchlike.ranking.lists import Lists, Matrix, arranged, checked_labels
from suchlike.ranking.objective import Validation
from suchlike.ranking.settings import check_settings

_LISTS_FOR_SHARES = 300


@dataclass(eq=False, repr=False, kw_only=True)
class Ranker(Savable, BaseEstimator, Predictor):  # type: ignore[misc]
    """Scores (query, candidate) pairs: one row of X for each pair, one column for each signal.

    NaN is a missing signal. After `fit`, `signal_shares_` holds each signal's share of the
    ranking, and `rounds_` the number of trees, passes or planes that were kept.
    """

    STATE: ClassVar = {"spreads_": "spreads_"}

    patience: int = 30
    seed: int = 0
    threads: int | None = None

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        group: ArrayLike | None = None,
        validation: tuple[Any, ArrayLike, ArrayLike] | None = None,
    ) -> Self:
        """Learn to put higher grades `y` first. `group` holds the number of rows in each list.

        With `validation`, another (X, y, group), keep the round that ranks those lists best, and
        stop after `patience` rounds without a gain.
        """
        self._reset()
        try:
            X, lists = self._labelled(X, y, group, reset=True)
            if not len(lists.rows):
                raise InputError(
                    "No list has candidates of different grades, so there is nothing to learn. "
                    "Give each query both similar and dissimilar candidates."
                )
            held_out = None if validation is None else self._validation(validation)
            self.rounds_ = self._learn(X, lists, held_out)
            self._update_shares(X, lists)
        except BaseException:
            self._reset()
            raise
        return self

    def score(self, X: Any, y: ArrayLike, group: ArrayLike | None = None) -> float:
        """MAP, with grades above 0 as relevant. Ties count against the learner."""
        scores = self.predict(X)
        return float(of_groups(scores, *checked_labels(len(scores), y, group))["map"].mean())

    @abstractmethod
    def _learn(self, X: Matrix, lists: Lists, validation: Validation | None) -> int:
        """Fit on `X[lists.rows]`, and return the number of rounds kept."""

    def _reset(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _signals(self, X: Any) -> Matrix:
        if not hasattr(self, "rounds_"):
            raise InputError(f"This {type(self).__name__} has learned nothing yet. Call fit.")
        return self._matrix(X, reset=False)

    def _matrix(self, X: Any, *, reset: bool) -> Matrix:
        try:
            with np.errstate(over="ignore"):
                matrix: Matrix = validate_data(
                    self,
                    X.astype(np.float32).toarray() if issparse(X) else X,
                    reset=reset,
                    dtype=np.float32,
                    order="C",
                    ensure_all_finite=False,
                    ensure_min_samples=0,
                )
        except (TypeError, ValueError) as error:
            raise InputError(f"X must be a table of signals, a row a candidate. {error}") from None
        return matrix

    def _labelled(
        self, X: Any, y: ArrayLike, group: ArrayLike | None, *, reset: bool
    ) -> tuple[Matrix, Lists]:
        check_settings(self.get_params())
        X = self._matrix(X, reset=reset)
        return X, arranged(*checked_labels(len(X), y, group), self.seed)

    def _validation(self, given: tuple[Any, ArrayLike, ArrayLike]) -> Validation:
        if len(given) != 3:
            raise InputError("validation must be (X, y, group), like the training data.")
        X, lists = self._labelled(*given, reset=False)
        if not len(lists.rows):
            raise InputError("No validation list has candidates of different grades. Add some.")
        return Validation(X, lists, self.patience, pool.thread_count(self.threads))

    def _update_shares(self, X: Matrix, lists: Lists) -> None:
        """Update `signal_shares_`: how far each signal's contributions spread within lists."""
        sizes = lists.sizes()
        sampled = np.arange(len(sizes)) % -(-len(sizes) // _LISTS_FOR_SHARES) == 0
        rows, sizes = lists.rows[np.repeat(sampled, sizes)], sizes[sampled]
        parts = self._in_batches(self._explain_into, X[rows], X.shape[1:])
        means = np.add.reduceat(parts, running_total(sizes)[:-1], dtype=float) / sizes[:, None]
        spreads = np.abs(parts - np.repeat(means, sizes, axis=0)).sum(axis=0) / sampled.mean()
        # `partial_fit` adds to the total. The small constant shares out a model that is flat.
        self.spreads_: NDArray[np.float64] = vars(self).get("spreads_", 1e-30) + spreads
        self.signal_shares_ = self.spreads_ / self.spreads_.sum()
