"""Turns X, in whichever form a model was first given it, into rows of features."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from scipy.sparse import csr_array

from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.data.sparse_files import SparseFile
from suchlike.factorization.frames import frame_rows, frame_vocabulary
from suchlike.factorization.inputs import Input, as_fields
from suchlike.factorization.matrices import matrix_rows
from suchlike.factorization.vocabulary import Vocabulary

_IN_WORDS = {"frame": "a table", "matrix": "a sparse matrix or libsvm", "libffm": "libffm"}


def first_vocabulary(X: Input, kinds: Mapping[Any, str], scaling: str) -> Vocabulary:
    if isinstance(X, pl.DataFrame):
        return frame_vocabulary(X, kinds, scaling)
    return Vocabulary(_source(X), features=[{}])


def by_position(frame: pl.DataFrame, is_named: bool, vocabulary: Vocabulary) -> Input:
    """The frame as the model's own columns, in order. A dense array can stand for a sparse one."""
    if vocabulary.source == "frame":
        return frame.rename(dict(zip(frame.columns, vocabulary.names, strict=True)))
    return csr_array(frame.to_numpy()) if vocabulary.source == "matrix" and not is_named else frame


def encode(X: Input, vocabulary: Vocabulary, *, grow: bool, fields: Any = None) -> CSR:
    """Encode X as rows of features. New features are added with `grow`, and else left out."""
    if (source := _source(X)) != vocabulary.source:
        raise InputError(
            f"The model was trained on {_IN_WORDS[vocabulary.source]} input, so it cannot read "
            f"{_IN_WORDS[source]} input. Pass the form that it was trained on."
        )
    if fields is not None and source != "matrix":
        raise InputError("fields is for a sparse matrix. This input has fields of its own.")
    if isinstance(X, pl.DataFrame):
        return frame_rows(X, vocabulary, grow=grow)
    matrix, of_entries = (X.X, X.fields) if isinstance(X, SparseFile) else (X, None)
    of_columns = as_fields(fields, matrix.shape[1])
    return matrix_rows(
        matrix, vocabulary, grow=grow, column_fields=of_columns, entry_fields=of_entries
    )


def _source(X: Input) -> str:
    if isinstance(X, pl.DataFrame):
        return "frame"
    return "libffm" if isinstance(X, SparseFile) and X.fields is not None else "matrix"
