"""Turns a frame whose columns are fields into rows of features."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.csr import CSR, running_total
from suchlike.core.errors import InputError
from suchlike.data.reading.table import listed, shortened
from suchlike.factorization.checks import one_of
from suchlike.factorization.vocabulary import UNKNOWN, Distinct, Vocabulary
from suchlike.factorization.weights import Singles

KINDS = ("category", "tags", "number")
SCALINGS = ("zscore", "minmax")
TAG_SEPARATOR = "|"


class _Field(NamedTuple):
    sizes: NDArray[Any] | None  # None: one entry in every row
    features: NDArray[np.int32]
    values: Singles | None


def frame_vocabulary(frame: pl.DataFrame, kinds: Mapping[Any, str], scaling: str) -> Vocabulary:
    """Settles each column's kind and scaling. `frame_rows` adds the features."""
    given = {one_of(str(name), frame.columns, name="A key of kinds"): kinds[name] for name in kinds}
    vocabulary = Vocabulary("frame", frame.columns)
    for cells in frame:
        kind = given.get(cells.name) or kind_of(cells)
        vocabulary.kinds.append(one_of(kind, KINDS, name=f"The kind of {cells.name!r}"))
        vocabulary.features.append({})
        vocabulary.scalings.append(_scaling(cells, scaling) if kind == "number" else (0, 1))
    return vocabulary


def kind_of(cells: pl.Series) -> str:
    """A column's default kind. Integers are categories, since most are ids or codes."""
    if cells.dtype.is_float() or cells.dtype.is_decimal() or cells.dtype.is_temporal():
        return "number"
    if cells.dtype in (pl.Categorical, pl.Enum):
        cells = cells.unique().cast(pl.String)
    has_tags = cells.dtype == pl.String and cells.str.contains(TAG_SEPARATOR, literal=True).any()
    return "tags" if has_tags or cells.dtype in (pl.List, pl.Array) else "category"


def frame_rows(frame: pl.DataFrame, vocabulary: Vocabulary, *, grow: bool) -> CSR:
    if missing := [name for name in vocabulary.names if name not in frame.columns]:
        raise InputError(
            f"The model was trained with {listed(missing)}, which the input lacks. "
            f"Its columns are {listed(frame.columns)}."
        )
    encoders = {"category": _category, "tags": _tags, "number": _number}
    fields = [
        encoders[kind](frame[name], vocabulary, position, grow)
        for position, (name, kind) in enumerate(
            zip(vocabulary.names, vocabulary.kinds, strict=True)
        )
    ]
    return _side_by_side(fields, len(frame), len(vocabulary.field_of))


def _category(cells: pl.Series, vocabulary: Vocabulary, position: int, grow: bool) -> _Field:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(
            f"Column {cells.name!r} holds {cells.dtype}, which cannot be a category or a tag. "
            "Convert it to text, or leave it out."
        )
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    distinct = Distinct(cells.drop_nulls())
    texts = distinct.values.cast(pl.String)
    if cells.dtype.is_float():  # 7.0 is the id 7, in a column that a gap turned to floats
        texts = texts.str.strip_suffix(".0")
    if grow:  # sorted as text, so that 7 and "7" give the same model
        vocabulary.add(position, texts.filter(texts != "").sort().to_list(), position)
    known = vocabulary.find(position, texts.to_list())
    features = distinct.spread(known)
    if not cells.has_nulls() and UNKNOWN not in known:
        return _Field(None, features, None)
    is_known = cells.is_not_null().to_numpy(writable=True)
    is_known[is_known.copy()] = features != UNKNOWN
    return _Field(is_known, features[features != UNKNOWN], None)


def _tags(cells: pl.Series, vocabulary: Vocabulary, position: int, grow: bool) -> _Field:
    """Encode a column of tags. Each row has length 1, so a long list drowns no other field."""
    if cells.dtype == pl.Categorical:  # each distinct list is split only once
        distinct = Distinct(cells.fill_null(""))
        sizes, features, values = _tags(distinct.values.cast(pl.String), vocabulary, position, grow)
        assert sizes is not None
        places = distinct.spread(np.arange(len(sizes), dtype=np.int32))
        rows = CSR.from_sizes(sizes, features, values, 0).take(places)
        return _Field(sizes[places], rows.indices, rows.values)
    if cells.dtype == pl.Array:
        cells = cells.arr.to_list()
    elif not cells.dtype.is_nested():
        cells = cells.cast(pl.String).str.split(TAG_SEPARATOR)
    if cells.dtype != pl.List:
        return _category(cells, vocabulary, position, grow)
    tags = cells.explode(empty_as_null=False, keep_nulls=False)
    tags = tags.str.strip_chars() if tags.dtype == pl.String else tags
    is_known, features, _ = _category(tags, vocabulary, position, grow)
    starts = running_total(cells.list.len().fill_null(0).to_numpy())
    starts = starts if is_known is None else running_total(is_known)[starts]
    matrix = CSR(starts, features.copy(), None, len(vocabulary.field_of)).to_scipy()
    matrix.sum_duplicates()
    sizes = np.diff(matrix.indptr)
    return _Field(sizes, matrix.indices, np.repeat(sizes.clip(min=1).astype("f") ** -0.5, sizes))


def _number(cells: pl.Series, vocabulary: Vocabulary, position: int, grow: bool) -> _Field:
    if grow:
        vocabulary.add(position, [cells.name], position)
    shift, factor = vocabulary.scalings[position]
    # A value this far from those of training would overflow the pair terms.
    values = ((_numbers(cells) - shift) * factor).clip(-1e6, 1e6).astype(np.float32)
    features = np.repeat(vocabulary.find(position, [cells.name]), len(values))
    return _Field(cells.is_not_null().to_numpy() if cells.has_nulls() else None, features, values)


def _numbers(cells: pl.Series) -> NDArray[np.float64]:
    """A column's non-null cells as finite numbers."""
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        raise InputError(f"Column {cells.name!r} holds {cells.dtype}, not numbers.")
    if cells.dtype in (pl.Date, pl.Datetime):  # in one unit, whichever they came in
        cells = cells.dt.epoch("ms")
    numbers = cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells
    numbers = numbers.cast(pl.Float64, strict=False)
    is_bad = cells.is_not_null() & ~numbers.is_finite().fill_null(False)
    for row in is_bad.arg_true()[:1]:
        shown = "NaN" if cells[row] != cells[row] else shortened(repr(cells[row]))
        raise InputError(
            f"Column {cells.name!r}, row {row + 1}: {shown} is not a finite number. "
            "Correct it, make it null to leave it out, or give the column the kind 'category'."
        )
    return numbers.drop_nulls().to_numpy()


def _scaling(cells: pl.Series, scaling: str) -> tuple[float, float]:
    numbers = _numbers(cells)
    if not len(numbers) or numbers.min() == numbers.max():
        return 0.0, 0.0
    if scaling == "minmax":
        return float(numbers.min()), 1 / float(np.ptp(numbers))
    return float(numbers.mean()), 1 / float(numbers.std())


def _side_by_side(fields: list[_Field], height: int, width: int) -> CSR:
    sizes = np.zeros(height, np.int32)
    for field in fields:
        sizes += 1 if field.sizes is None else field.sizes
    starts = running_total(sizes)
    features = np.empty(starts[-1], np.int32)
    has_values = any(field.values is not None for field in fields)
    values = np.ones(starts[-1], np.float32) if has_values else None
    is_full = all(field.sizes is None for field in fields)
    free = starts[: 0 if is_full else -1].copy()
    for position, field in enumerate(fields):
        places: Any = slice(position, None, len(fields))
        if not is_full:
            own = np.ones(height, bool) if field.sizes is None else field.sizes
            places = np.repeat(free - running_total(own)[:-1], own) + np.arange(len(field.features))
            free += own
        features[places] = field.features
        if values is not None and field.values is not None:
            values[places] = field.values
    return CSR(starts, features, values, width)
