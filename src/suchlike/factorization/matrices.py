"""Turns a sparse matrix, or a libsvm or libffm file, into rows of features.

Only the columns that training saw get weights, so a wide hashed space costs nothing.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from suchlike.core.csr import CSR, Integers
from suchlike.core.errors import InputError
from suchlike.factorization.vocabulary import UNKNOWN, Distinct, Vocabulary

MAX_GUESSED_FIELDS = 64


def matrix_rows(
    matrix: csr_array,
    vocabulary: Vocabulary,
    *,
    grow: bool,
    column_fields: Integers | None = None,
    entry_fields: Integers | None = None,
) -> CSR:
    values = _finite_values(matrix)
    keys = matrix.indices
    if entry_fields is not None:  # a hashed feature in two fields is two features
        keys = entry_fields.astype(np.int64) << 32 | keys
    distinct = Distinct(pl.Series(keys))
    columns = distinct.values.to_list()
    if grow:
        if entry_fields is not None:
            fields = distinct.values.to_numpy() >> 32
        elif column_fields is not None:
            fields = column_fields[distinct.values.to_numpy()]
        else:
            fields = _guessed_fields(matrix, distinct, vocabulary)
        vocabulary.add(0, columns, fields)
        vocabulary.names = list(map(str, range(vocabulary.field_of.max(initial=0) + 1)))
    known = vocabulary.find(0, columns)
    rows = CSR(
        matrix.indptr.astype(np.int64), distinct.spread(known), values, len(vocabulary.field_of)
    )
    if UNKNOWN in known:
        rows = rows.where(rows.indices != UNKNOWN)
    return _scaled(rows, vocabulary)


def _finite_values(matrix: csr_array) -> NDArray[np.float32] | None:
    if (matrix.data == 1).all():
        return None
    with np.errstate(over="ignore"):
        values: NDArray[np.float32] = np.ascontiguousarray(matrix.data, np.float32)
    for entry in np.flatnonzero(~np.isfinite(values))[:1]:
        row, shown = matrix.indptr.searchsorted(entry, "right") - 1, f"{matrix.data[entry]}"
        raise InputError(
            f"X[{row}, {matrix.indices[entry]}] is {shown.replace('nan', 'NaN')}, which is not a "
            "finite 32-bit number. Correct it, or remove the entry."
        )
    return values


def _scaled(rows: CSR, vocabulary: Vocabulary) -> CSR:
    """Divide each column that went past ±1, when first seen, by its largest magnitude.

    The model can express the same functions, and one learning rate suits every column.
    """
    if (old := len(vocabulary.divisors)) < rows.width:
        largest = np.ones(rows.width, np.float32)
        if rows.values is not None:
            np.maximum.at(largest, rows.indices, np.abs(rows.values))
        vocabulary.divisors = np.concatenate([vocabulary.divisors, largest[old:]])
    if vocabulary.divisors.max(initial=1) == 1:
        return rows
    return rows.with_values(rows.values_or_ones() / vocabulary.divisors[rows.indices])


def _guessed_fields(matrix: csr_array, distinct: Distinct, vocabulary: Vocabulary) -> Integers:
    """Guess the fields: the longest runs of columns in which no row has two entries."""
    columns = distinct.values.to_numpy()
    if known := vocabulary.features[0]:  # a later column joins the nearest earlier one below it
        earlier = np.fromiter(known, np.int64, len(known))
        order = np.argsort(earlier)
        below = (earlier[order].searchsorted(columns, "right") - 1).clip(0)
        return np.asarray(vocabulary.field_of[order[below]])
    ranks = distinct.spread(np.arange(len(columns), dtype=np.int32))
    before = np.roll(ranks, 1)
    before[matrix.indptr[:-1][np.diff(matrix.indptr) > 0]] = -1
    nearest_before = np.full(len(columns), -1, np.int32)
    np.maximum.at(nearest_before, ranks, before)
    reach, cuts = np.maximum.accumulate(nearest_before), [0]
    while len(cuts) < MAX_GUESSED_FIELDS:
        cuts.append(int(reach.searchsorted(cuts[-1])))
    return np.searchsorted(cuts, np.arange(len(columns)), "right") - 1
