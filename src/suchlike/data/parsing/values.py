"""Reads cells as text, lists, numbers, dates or vectors. What does not fit is missing."""

import json
import re
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.data.parsing.numbers import Amounts, other_mark
from suchlike.data.parsing.times import (
    CLEAR_DATES,
    COMPACT,
    DAY_FIRST,
    MONTH_FIRST,
    YEAR_1000,
    respelt,
)
from suchlike.data.units import DAY

_NO_VALUE = frozenset(
    ["", "-", "--", "?", "n/a", "#n/a", "nan", "null", "none", "unknown", "\\n", "[]", "{}"]
)
_DEEPEST = 32  # lists within lists; anything deeper counts as missing
_NONE_LISTED = re.compile(r"\(no \w+( \w+)?\)")
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\s,'"][^,]*)""")
# Sizes of one column often come in several units. These are grams, metres, litres and megabytes.
_QUANTITIES: tuple[dict[str, float], ...] = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "lb": 453.6, "lbs": 453.6, "oz": 28.35},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3},
    {"ml": 1e-3, "cl": 1e-2, "l": 1},
    {"k": 1e-3, "kb": 1e-3, "m": 1, "mb": 1, "gb": 1e3, "tb": 1e6},
)
_UNITS: dict[str, float] = {
    unit: size for quantity in _QUANTITIES for unit, size in quantity.items()
}
_SAMPLE = 2000
_CLOCK = r"(?:T|,? )\d\d?:\d\d.*$"


def column_of(name: str, cells: Sequence[Any]) -> pl.Series:
    """A column of any Python values, however mixed."""
    if all(
        isinstance(cell, int | float | np.number | None)
        and not isinstance(cell, bool)
        and abs(cast(float, cell or 0)) < 2**53
        for cell in cells
    ):
        return pl.Series(
            name, [None if cell is None else float(cell) for cell in cells], pl.Float64
        )
    if all(isinstance(cell, str | None) for cell in cells):
        return pl.Series(name, cells, pl.String)
    return pl.Series(name, [_values(cell, None) for cell in cells], pl.List(pl.String))


def as_lists(cells: pl.Series, separator: str | None = None) -> list[list[str]]:
    """The values in each cell: a list's, those of a list written as text, or those separated."""
    if cells.dtype.is_float() or cells.dtype == pl.Object or cells.dtype.is_nested():
        return [_values(cell, separator) for cell in cells.to_list()]
    if cells.dtype in (pl.Binary, pl.Duration):
        return [[] for _ in cells]
    return [_values(cell, separator) for cell in cells.cast(pl.String).to_list()]


def _values(cell: Any, separator: str | None, depth: int = 0) -> list[str]:
    if depth > _DEEPEST:
        return []
    if isinstance(cell, str):
        cell = cell.strip()
        if cell[:1] not in "[{(" and not (separator and separator in cell):  # most cells
            return [] if len(cell) < 8 and cell.lower() in _NO_VALUE else [cell]
        if cell[:1] + cell[-1:] in ("[]", "{}") and (listed := _written_list(cell)) is not None:
            return _values(listed, None, depth + 1)
        if separator and separator in cell:
            return _values(cell.split(separator), None, depth + 1)
        is_blank = len(cell) < 30 and (cell.lower() in _NO_VALUE or _NONE_LISTED.fullmatch(cell))
        return [] if is_blank else [cell]
    if isinstance(cell, dict):
        return [
            f"{key}: {value}"
            for key, part in cell.items()
            for value in _values(part, None, depth + 1)
        ]
    if isinstance(cell, (list, tuple, set, np.ndarray)):
        return [value for part in cell for value in _values(part, None, depth + 1)]
    if isinstance(cell, float):
        return _values(str(int(cell) if cell.is_integer() else cell), None, depth + 1)
    if isinstance(cell, bool):
        return [str(cell).lower()]
    return [] if cell is None else _values(str(cell), None, depth + 1)


def _written_list(text: str) -> Any:
    """A list as JSON, Python or PostgreSQL writes it."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if "[" in text[1:] or "{" in text[1:]:
            return None
        return ["".join(groups) for groups in _QUOTED.findall(text[1:-1])]


def as_text(cells: pl.Series, between: str = ", ") -> pl.Series:
    """Each cell's values as one text, or null."""
    if cells.dtype != pl.String:
        return _joined(cells, between)
    text = cells.str.strip_chars()
    # Only the few cells that may be lists or blanks take the slow way.
    rows = (text.str.contains(r"^[\[{(]") | text.str.to_lowercase().is_in(_NO_VALUE)).arg_true()
    return text.scatter(rows, _joined(text[rows], between)) if len(rows) else text


def _joined(cells: pl.Series, between: str) -> pl.Series:
    texts = [between.join(values) or None for values in as_lists(cells)]
    return pl.Series(cells.name, texts, pl.String)


def sample_of(cells: pl.Series) -> pl.Series:
    """Filled cells, from all over the column."""
    cells = cells.drop_nulls()
    if isinstance(cells.dtype, pl.List):
        cells = cells.filter(cells.list.len() > 0)
    return cells.gather_every(len(cells) // _SAMPLE + 1)


def share(holds: pl.Series) -> float:
    """The share of cells that are true."""
    return float(holds.sum()) / max(len(holds), 1)


def decimal_mark(text: pl.Series) -> str:
    votes = Amounts.of(text).votes()
    return max(votes, key=votes.__getitem__)


def as_numbers(cells: pl.Series, decimal: str) -> NDArray[np.float64]:
    """A cell that does not fit the column's decimal mark is read with the other."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        numbers = cells.cast(pl.Float64).to_numpy()
    else:
        amounts = Amounts.of(as_text(cells))
        read = amounts.numbers(decimal).fill_null(amounts.numbers(other_mark(decimal)))
        sizes = amounts.units.replace_strict(_UNITS, default=1, return_dtype=pl.Float64)
        numbers = (read * sizes).to_numpy()
    return np.where(np.abs(numbers) < 1e100, numbers, np.nan)


def unit_size(unit: str | None) -> float:
    return _UNITS.get(unit or "", 1)


def are_one_quantity(units: pl.Series) -> bool:
    """Whether amounts in these units can be compared, as grams and kilograms can."""
    named = set(units.drop_nulls())
    return len(named) < 2 or any(named <= quantity.keys() for quantity in _QUANTITIES)


def are_numbers(text: pl.Series) -> bool:
    """Whether most cells are, with few different signs and units."""
    if share(text.str.contains(r"\d")) < 0.8:  # which spares words the slow patterns
        return False
    _, signs, units = Amounts.of(text)
    is_read = pl.Series(np.isfinite(as_numbers(text, decimal_mark(text))))
    return share(is_read) >= 0.8 and max(signs.n_unique(), units.n_unique()) <= 6


def are_dates(text: pl.Series) -> bool:
    """Whether nearly all cells are."""
    if share(text.str.len_bytes() < 40) < 0.9 or share(text.str.contains(r"\d")) < 0.9:
        return False
    return bool(np.isfinite(as_days(text.head(200), date_formats(text.head(200)))).mean() >= 0.9)


def date_formats(text: pl.Series) -> list[str]:
    """The formats that a column uses, the most used first, so that it settles 01/02/2024."""
    dates = _without_clock(text.unique()).unique()
    formats = [*CLEAR_DATES, *DAY_FIRST, *MONTH_FIRST, COMPACT[0], "%Y-%m", "%B %Y"]
    counts = {format: np.isfinite(_days(dates, format)).sum() for format in formats}
    return sorted((format for format in formats if counts[format]), key=lambda f: -counts[f])


def as_days(cells: pl.Series, formats: Sequence[str]) -> NDArray[np.float64]:
    """Days since 1970."""
    dates, days = _without_clock(as_text(cells)), np.full(len(cells), np.nan)
    for format in dict.fromkeys([*formats, "%Y-%m-%d"]):
        days = np.where(np.isnan(days), _days(dates, format), days)
    return days


def _without_clock(text: pl.Series) -> pl.Series:
    return respelt(text).str.replace(_CLOCK, "")


def _days(dates: pl.Series, format: str) -> NDArray[np.float64]:
    times = dates.str.to_date(format, strict=False).dt.epoch("us").cast(pl.Float64).to_numpy()
    return np.where(times < YEAR_1000, np.nan, times / DAY)


def number_lists(cells: pl.Series) -> pl.Series:
    """Each cell as a list of numbers, with null for a part that is no number."""
    if isinstance(cells.dtype, pl.Struct) and all(f.dtype.is_numeric() for f in cells.dtype.fields):
        cells = cells.struct.unnest().select(pl.concat_list(pl.all())).to_series()
    if not (isinstance(cells.dtype, (pl.List, pl.Array)) and cells.dtype.inner.is_numeric()):
        text = cells if cells.dtype == pl.String else as_text(cells)
        cells = text.str.extract_all(r"[^\s,;|\[\](){}]+")
    return cells.cast(pl.List(pl.Float32), strict=False)


def as_vectors(cells: pl.Series, width: int) -> NDArray[np.float32]:
    """One row for each cell; zeros unless it holds `width` finite numbers."""
    lists, vectors = number_lists(cells), np.zeros((len(cells), width), np.float32)
    fits = (lists.list.len() == width).fill_null(False)
    if fits.any():
        vectors[fits.to_numpy()] = lists.filter(fits).explode().to_numpy().reshape(-1, width)
    vectors[~np.isfinite(vectors).all(axis=1)] = 0
    return vectors
