"""OASIS in its original form: a similarity between item vectors, learned from triplets."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from suchlike import progress
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, load, total, zeros
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.core.storage.estimators import Savable
from suchlike.core.storage.validation import have_type
from suchlike.ranking.lists import Matrix, Positions, Vector
from suchlike.ranking.settings import check_settings

_MAX_DIMENSIONS = 16_384  # W then takes 1 GiB
_TRIPLETS_PER_CALL = 2_000


class BilinearOASIS(Savable, BaseEstimator):  # type: ignore[misc]
    """S(q, p) = qᵀWp, from W = I (Chechik, Sharma, Shalit and Bengio, 2010).

    X holds a vector for each item, dense or sparse, and best of unit length. A triplet names three
    of its rows: a query, a similar item and a less similar one. `W_` need not be symmetric.
    """

    tag = "BilinearOASIS"
    STATE: ClassVar = {"W_": "W_"}

    def __init__(self, C: float = 0.1, *, iterations: int = 5, seed: int = 0) -> None:
        self.C, self.iterations, self.seed = C, iterations, seed

    def fit(self, X: Any, triplets: ArrayLike) -> Self:
        """Make `iterations` shuffled passes over the triplets."""
        self.__dict__.pop("W_", None)
        vectors, checked = self._checked(X, triplets)
        random = np.random.default_rng(self.seed)
        with progress.task("Learning the similarity", self.iterations) as advance:
            for _ in range(self.iterations):
                self._pass(vectors, random.permutation(checked))
                advance(1)
        return self

    def partial_fit(self, X: Any, triplets: ArrayLike) -> Self:
        """Make one more pass, in the order given. X may hold other items than before."""
        self._pass(*self._checked(X, triplets))
        return self

    def similarity(self, queries: Any, candidates: Any) -> Matrix:
        """The score of each candidate (column) for each query (row)."""
        if not hasattr(self, "W_"):
            raise InputError("This BilinearOASIS has learned nothing yet. Call fit.")
        return np.asarray(self._vectors(queries) @ self.W_ @ self._vectors(candidates).T)

    def _is_valid(self) -> bool:
        return have_type(np.float32, (len(self.W_),) * 2, self.W_)

    def _vectors(self, X: Any) -> Any:
        try:
            X = check_array(X, accept_sparse="csr", dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"X must hold a vector for each item. {error}") from None
        if X.shape[1] > _MAX_DIMENSIONS:
            raise InputError(
                f"The vectors have {X.shape[1]:,} dimensions, and the limit is "
                f"{_MAX_DIMENSIONS:,}, as W grows with the square. Reduce them, say by SVD."
            )
        if hasattr(self, "W_") and X.shape[1] != len(self.W_):
            raise InputError(f"The vectors have {X.shape[1]} dimensions, not {len(self.W_)}.")
        return X

    def _checked(self, X: Any, triplets: ArrayLike) -> tuple[CSR, Positions]:
        check_settings(self.get_params())
        X, rows = self._vectors(X), np.asarray(triplets)
        matrix = csr_array(X, copy=issparse(X))
        matrix.sum_duplicates()
        is_table = rows.dtype.kind in "iu" and rows.shape[1:] == (3,)
        if not is_table or ((rows < 0) | (rows >= X.shape[0])).any():
            raise InputError(
                "triplets must have three columns (query, similar, less similar) of row numbers "
                f"of X, from 0 to {X.shape[0] - 1:,}."
            )
        return CSR.from_scipy(matrix), np.ascontiguousarray(rows, np.int64)

    def _pass(self, vectors: CSR, triplets: Positions) -> None:
        if not hasattr(self, "W_"):
            self.W_: Matrix = np.eye(vectors.width, dtype=np.float32)
        entries = vectors.indptr, vectors.indices, vectors.values_or_ones()
        difference = np.zeros(vectors.width, np.float32)
        for start in range(0, len(triplets), _TRIPLETS_PER_CALL):  # so that Ctrl-C is heard
            some = triplets[start : start + _TRIPLETS_PER_CALL]
            _steps(*entries, some, float(self.C), self.W_, difference)


@kernel
def _steps(
    starts: Positions,
    columns: NDArray[np.int32],
    values: Vector,
    triplets: Positions,
    cap: float,
    W: Matrix,
    difference: Vector,
) -> None:
    width, d = len(W), at(difference, 0)
    whole = width - width % 8
    for t in range(len(triplets)):
        query = triplets[t, 0]
        for k in range(width):
            d[k] = 0
        for side, sign in (triplets[t, 1], 1), (triplets[t, 2], -1):
            for entry in range(starts[side], starts[side + 1]):
                d[columns[entry]] += sign * values[entry]
        margin = query_length = length = 0.0
        for k in range(width):
            length += d[k] ** 2
        for entry in range(starts[query], starts[query + 1]):
            row, products = at(W, columns[entry] * width), zeros()
            for k in range(0, whole, 8):
                products = products + load(row, k, 8) * load(d, k, 8)
            product = total(products)
            for k in range(whole, width):
                product += row[k] * d[k]
            margin += values[entry] * product
            query_length += values[entry] ** 2
        if margin < 1 and query_length * length > 0:
            step = min(cap, (1 - margin) / (query_length * length))
            for entry in range(starts[query], starts[query + 1]):
                row, scale = at(W, columns[entry] * width), np.float32(step * values[entry])
                for k in range(width):
                    row[k] += scale * d[k]
