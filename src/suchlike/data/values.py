"""Reads cells as text, lists, numbers, dates or vectors. What does not fit is missing."""

import json
import re
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.data import DAY
from suchlike.data.cells import SPELLINGS
from suchlike.data.times import CLEAR_DATES, COMPACT, DAY_FIRST, MONTH_FIRST, YEAR_1000

_NO_VALUE = frozenset(
    ["", "-", "--", "?", "n/a", "#n/a", "nan", "null", "none", "unknown", "\\n", "[]", "{}"]
)
_DEEPEST = 32  # lists within lists; anything deeper counts as missing
_NONE_LISTED = re.compile(r"\(no \w+( \w+)?\)")
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\s,'"][^,]*)""")
_CURRENCY = r"\p{Sc}|(?:US|CA|AU|NZ|HK|[ACR])\$|(?:EUR|USD|GBP|CHF|SEK|NOK|DKK|PLN|JPY|CNY|kr\.?)"
_AMOUNT = (
    rf"^(?:{_CURRENCY})? ?([-+]?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)?)(?:[.,]-+)?"
    r" ?(\p{Sc}|[%+]|\pL{1,7}\.?)?$"
)
# Sizes of one column often come in several units.
_UNITS = {"mg": 1e-3, "kg": 1e3, "mm": 1e-3, "cm": 1e-2, "km": 1e3, "ml": 1e-3, "cl": 1e-2}
_UNITS |= {"kb": 1e-3, "gb": 1e3, "tb": 1e6, "k": 1e-3, "lb": 453.6, "lbs": 453.6, "oz": 28.35}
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


def as_text(cells: pl.Series) -> pl.Series:
    texts = [", ".join(values) or None for values in as_lists(cells)]
    return pl.Series(cells.name, texts, pl.String)


def amounts_and_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The parts of cells such as $1,299.00, 12,50 € and 1.5 kg."""
    text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    digits, units = text.str.extract_groups(_AMOUNT).struct.unnest()
    return digits.str.replace_all(r"[ '](\d{3})", "$1").str.strip_chars(), units.str.to_lowercase()


def decimal_mark(text: pl.Series) -> str:
    digits, _ = amounts_and_units(text)
    return max(".,", key=lambda mark: digits.str.contains(SPELLINGS[mark]).sum())


def as_numbers(cells: pl.Series, decimal: str) -> NDArray[np.float64]:
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        numbers = cells.cast(pl.Float64).to_numpy()
    else:
        digits, units = amounts_and_units(as_text(cells))
        read = pl.Series(dtype=pl.Float64).clear(len(cells))
        for mark in (decimal, _other(decimal)):
            plain = digits.str.replace_all(_other(mark), "", literal=True).str.replace(",", ".")
            fits = digits.str.contains(SPELLINGS[mark]).fill_null(False)
            read = read.fill_null(plain.cast(pl.Float64, strict=False).set(~fits, None))
        numbers = read.to_numpy() * np.array([_UNITS.get(unit, 1) for unit in units.to_list()])
    return np.where(np.abs(numbers) < 1e100, numbers, np.nan)


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def date_formats(text: pl.Series) -> list[str]:
    """The formats that a column uses, the most used first, so that it settles 01/02/2024."""
    dates = text.str.replace(_CLOCK, "").unique()
    formats = [*CLEAR_DATES, *DAY_FIRST, *MONTH_FIRST, COMPACT[0], "%Y-%m", "%B %Y"]
    counts = {format: np.isfinite(_days(dates, format)).sum() for format in formats}
    return sorted((format for format in formats if counts[format]), key=lambda f: -counts[f])


def as_days(cells: pl.Series, formats: Sequence[str]) -> NDArray[np.float64]:
    """Days since 1970."""
    dates, days = as_text(cells).str.replace(_CLOCK, ""), np.full(len(cells), np.nan)
    for format in dict.fromkeys([*formats, "%Y-%m-%d"]):
        days = np.where(np.isnan(days), _days(dates, format), days)
    return days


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
