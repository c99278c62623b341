"""Checks whatever was passed as X, y and sample_weight, and gives each one form."""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d

from suchlike.core import forks
from suchlike.core.csr import Integers
from suchlike.core.errors import InputError
from suchlike.data.formats.frames import whole_frame
from suchlike.data.sparse_files import MAX_FIELD, SparseFile

Input: TypeAlias = pl.DataFrame | sparse.csr_array | SparseFile


def as_input(X: Any) -> tuple[Input, bool]:
    """X, and whether its columns have names. Those of a dense array become "0", "1" and so on."""
    pandas = sys.modules.get("pandas")
    if isinstance(X, SparseFile):
        return X, False
    if not sparse.issparse(X):
        forks.require_polars()
    if pandas and isinstance(X, pandas.DataFrame):
        frame = whole_frame(X.reset_index(drop=True).rename(columns=str))
        # The conversion takes NaN for null, but among numbers it is more often an accident.
        floats = [isinstance(kind, np.dtype) and kind.kind == "f" for kind in X.dtypes]
        columns = [
            c.fill_null(np.nan) if is_float else c
            for c, is_float in zip(frame, floats, strict=True)
        ]
        return pl.DataFrame(columns), all(isinstance(name, str) for name in X.columns)
    if isinstance(X, pl.DataFrame):
        return X, True
    if isinstance(X, pl.LazyFrame) or hasattr(X, "__arrow_c_stream__"):
        return whole_frame(X), True
    array = _checked(check_array, X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    if sparse.issparse(array):
        matrix = sparse.csr_array(array)
        _checked(matrix.check_format)  # the kernels trust its indices
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix, False
    cells = [column.tolist() if array.dtype == object else column for column in array.T]
    return pl.DataFrame([pl.Series(str(at), c, strict=False) for at, c in enumerate(cells)]), False


def shape_of(X: Input) -> tuple[int, int]:
    rows, columns = X.X.shape if isinstance(X, SparseFile) else X.shape
    return rows, columns


def as_targets(y: Any, rows: int) -> NDArray[Any]:
    if y is None:
        raise InputError("This model requires y to be passed, but the target y is None.")
    targets = _checked(column_or_1d, y, warn=True)
    if len(targets) != rows:
        raise InputError(f"X has {rows:,} rows and y has {len(targets):,}. Give one for each row.")
    if targets.dtype.kind in "fO":
        cells = pl.Series(targets.tolist() if targets.dtype == object else targets, strict=False)
        is_bad = ~cells.is_finite().fill_null(False) if cells.dtype.is_float() else cells.is_null()
        for row in is_bad.arg_true()[:1]:
            raise InputError(f"y is NaN, infinite or missing in row {row + 1}. Drop that row.")
    return np.asarray(targets)


def as_importance(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = _checked(np.asarray, sample_weight, np.float64)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight must have the shape ({rows},), not {weights.shape}.")
    for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        raise InputError(f"sample_weight is {weights[row]} in row {row + 1}. Give 0 or more.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. Give some row a weight above zero.")
    return np.asarray(weights, np.float64)


def as_fields(fields: Any, columns: int) -> Integers | None:
    if fields is None:
        return None
    numbers = np.asarray(fields)
    is_sound = numbers.shape == (columns,) and numbers.dtype.kind in "iu"
    if not is_sound or not 0 <= numbers.min() <= numbers.max() <= MAX_FIELD:
        raise InputError(
            f"fields must hold a whole number from 0 to {MAX_FIELD:,} for each of the "
            f"{columns:,} columns of X."
        )
    return numbers


def _checked(check: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return check(*arguments, **options)
    except ValueError as error:
        raise InputError(str(error)) from error
