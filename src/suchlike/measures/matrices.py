"""Measures on the rows of a SciPy or NumPy matrix."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from suchlike.core.csr import CSR, Integers
from suchlike.core.errors import InputError, suggestion, whole_number
from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.engine import Signal
from suchlike.measures import lin
from suchlike.measures.config import MeasureConfig
from suchlike.measures.sizes import all_nearest


def neighbors(
    X: Any, k: int = 100, measure: str = "cosine", *, threads: int | None = None, **settings: Any
) -> sparse.csr_array:
    """The k rows most similar to each row of X, exactly: row i holds its neighbours, best first.

    Rows count as items and columns as users. A 0 in a dense matrix is no entry; one stored in
    a sparse matrix is. The settings are those of `MeasureConfig`: `params`, `binary`, `normalize`,
    `shrink`, `min_overlap` and `mutual`. Ties go to the row with more entries, then to the lower
    row. For `lin_ordinal`, `lin_strings` and `lin_taxonomy`, X lists one value per object.
    """
    k = whole_number(k, name="k")
    if signal := _value_signal(X, measure, settings):
        return signal.top_k(k, threads=threads).to_scipy()
    return all_nearest(_config(measure, settings), _as_matrix(X), k, threads).to_scipy()


def score_pairs(
    X: Any,
    pairs: ArrayLike,
    measure: str = "cosine",
    *,
    threads: int | None = None,
    **settings: Any,
) -> NDArray[np.float32]:
    """The score of each (query row, candidate row) in `pairs`; NaN where it is undefined."""
    if signal := _value_signal(X, measure, settings):
        size = len(X)
    else:
        similarity, objects = _config(measure, settings), _as_matrix(X)
        signal, size = similarity.fit(objects), len(objects)
    queries, candidates = _row_numbers(pairs, size).T
    return signal.score(queries, candidates, threads)


def _value_signal(X: Any, measure: str, settings: dict[str, Any]) -> Signal | None:
    """The signal of one of Lin's measures of single values, or None for any other measure."""
    if not (isinstance(measure, str) and measure in lin.BY_NAME):
        return None
    if settings:
        raise InputError(f"{measure} takes no settings, such as {next(iter(settings))}.")
    return lin.BY_NAME[measure](X)


def _config(measure: str, settings: dict[str, Any]) -> MeasureConfig:
    known = [field.name for field in fields(MeasureConfig)]
    for name in settings.keys() - known:
        raise InputError(
            f"There is no setting named {name!r}.{suggestion(name, known)} "
            f"A measure's own parameters go in params={{{name!r}: ...}}."
        )
    return MeasureConfig(measure, **settings)


def _as_matrix(X: Any) -> InteractionMatrix:
    try:
        matrix: Any = X if sparse.issparse(X) else np.asarray(X, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a SciPy or NumPy matrix of numbers: {error}") from error
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise InputError(
            f"X must have 2 dimensions and real numbers, not {matrix.ndim} of {matrix.dtype}."
        )
    if sparse.issparse(matrix) and matrix.format == "coo":
        matrix = _in_float64(matrix)  # repeated entries add up, and must not wrap around
    matrix = matrix.tocsr() if sparse.issparse(matrix) else sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = _in_float64(matrix)
        matrix.sum_duplicates()
    with np.errstate(over="ignore"):
        rows = CSR.from_scipy(matrix)
    if not np.isfinite(values := rows.values_or_ones()).all():
        entry = np.isfinite(values).argmin()
        raise InputError(
            f"X[{rows.row_of_entries()[entry]}, {rows.indices[entry]}] is {matrix.data[entry]}. "
            "Values must be finite in float32; leave a missing one out, or set it to 0."
        )
    return InteractionMatrix(rows, lists_empty=True)


def _in_float64(matrix: Any) -> Any:
    """Unlike SciPy's `astype`, this never merges repeated entries of the original."""
    copy = matrix.copy()
    copy.data = copy.data.astype(np.float64)
    return copy


def _row_numbers(pairs: ArrayLike, size: int) -> Integers:
    numbers = np.asarray(pairs)
    if numbers.size == 0:
        return np.empty((0, 2), np.int64)
    if numbers.ndim != 2 or numbers.shape[1] != 2 or numbers.dtype.kind not in "iu":
        raise InputError("pairs must be a list of (query row, candidate row), as whole numbers.")
    if len(outside := numbers[(numbers < 0) | (numbers >= size)]):
        raise InputError(f"X has rows 0 to {size - 1}, but pairs names row {outside[0]}.")
    return numbers
