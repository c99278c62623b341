"""Reads a column of a batch as ids, as text or as numbers."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.data.parsing.numbers import Amounts
from suchlike.data.reading.table import Batch, listed

_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,500 is 1500 in London and 1.5 in Paris
_NEGATIVE = r"^[^\d(]*([-−–]\D*[0.,]*[1-9]|\(\D*[0.,]*[1-9][^)]*\)\D*$|[0.,]*[1-9][\d.,]* ?-\D*$)"
_ANSWERS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_UUID_PARTS = (0, 8), (8, 4), (12, 4), (16, 4), (20, 12)


def read_ids(batch: Batch, column: str) -> pl.Series:
    """Ids as text, with null for an empty one. Typed whole numbers become their digits."""
    cells = batch.frame[column]
    if cells.dtype.is_float():
        exact_below = 2**53 if cells.dtype == pl.Float64 else 2**24
        batch.refuse(
            column,
            cells.fill_nan(None).abs() > exact_below,
            "is too large for a float to hold exactly, so different ids may have merged. "
            "Load this column as text or as integers.",
        )
    return read_text(batch, column)


def mangled_id_notes(ids: pl.Series) -> list[str]:
    """A spreadsheet saves the barcode 4006381333931 as 4.00638E+12, and so merges items."""
    mangled = ids.filter(ids.str.contains(r"^\d[.,]\d+E\+\d\d$")).head(3).to_list()
    warning = f"Ids such as {listed(mangled)} look rounded by a spreadsheet. Export them as text."
    return [warning] if mangled else []


def read_text(batch: Batch, column: str) -> pl.Series:
    cells = batch.frame[column]
    dtype = batch.table.sample.get_column(column, default=cells).dtype  # JSON gives a list as text
    if dtype.is_nested() or dtype == pl.Duration:
        batch.refuse(column, cells.is_not_null(), "is not text or a number. Use another column.")
        return pl.Series(dtype=pl.String).clear(len(cells))
    if cells.dtype == pl.Binary:
        cells = _bytes_as_text(batch, column)
    elif cells.dtype == pl.Object:
        cells = pl.Series([None if c is None else str(c) for c in cells], dtype=pl.String)
    elif cells.dtype.is_float() or cells.dtype.is_decimal():
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
        whole = cells.cast(pl.Int128, strict=False).cast(pl.String)
        is_whole = (cells == cells.floor()) & whole.is_not_null()
        cells = whole.zip_with(is_whole, cells.cast(pl.String))
    text = cells.cast(pl.String)
    is_empty = text == ""
    return text.set(is_empty, None) if is_empty.any() else text


def _bytes_as_text(batch: Batch, column: str) -> pl.Series:
    """Parquet and Arrow store a UUID as 16 bytes, and older programs store text as bytes too."""
    cells = batch.frame[column]
    digits = cells.bin.encode("hex")
    if (cells.bin.size() == 16).all() and not digits.str.contains("^([2-7].)*$").all():
        parts = (pl.first().str.slice(*part) for part in _UUID_PARTS)
        return digits.to_frame().select(pl.concat_str(parts, separator="-")).to_series()
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        row = digits.str.contains("^(..)*[89a-f]").arg_true()[0]
        batch.fail(column, row, "is not text, a number or a UUID. Use another column.")


def read_titles(batch: Batch, column: str) -> pl.Series:
    titles = read_text(batch, column).str.strip_chars().str.normalize("NFC")
    titles = titles.str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)
    return titles.set(titles == "", None)


def read_numbers(batch: Batch, column: str, decimal: str | None, fix: str) -> NDArray[np.float32]:
    """Finite numbers; any other cell is an error that ends with `fix`."""
    cells = batch.frame[column]
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        numbers = cells.cast(pl.Float64)
    else:
        text = read_text(batch, column)
        numbers = text.cast(pl.Float64, strict=False)
        is_suspect = batch.table.may_group_with_points and text.str.contains(_EITHER_MARK).any()
        if numbers.has_nulls() or decimal == "," or is_suspect:
            numbers = _typed_numbers(batch, column, text, decimal)
    values = numbers.cast(pl.Float32).to_numpy()
    for row in np.flatnonzero(~np.isfinite(values))[:1].tolist():
        batch.fail(column, row, f"is not a usable number. {fix}")
    return values


def are_negative(cells: pl.Series) -> pl.Series:
    """Whether each is an amount below 0, such as -5, $-5, 5.00- or (5.00). Any cell will do."""
    if cells.dtype.is_numeric():
        return (cells < 0).fill_null(False)
    if cells.dtype != pl.String:
        return pl.repeat(False, len(cells), eager=True)
    return cells.str.contains(_NEGATIVE).fill_null(False)


def looks_like_number(text: pl.Series) -> bool:
    """Whether most cells do, so that one bad cell is reported and does not hide its column."""
    return text.str.contains(r"^[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?$").sum() * 2 >= max(len(text), 1)


def _typed_numbers(batch: Batch, column: str, text: pl.Series, decimal: str | None) -> pl.Series:
    """Numbers as people type them, with any one unit; or yes or no. Null for another cell."""
    distinct = text.unique()
    words = distinct.str.strip_chars().str.to_lowercase()
    amounts = Amounts.of(words.replace_strict(_ANSWERS, default=distinct))
    if decimal is None:
        votes = amounts.votes()
        if votes["."] == votes[","]:
            fault = "depends on the decimal mark. Pass --decimal . or --decimal , to say which."
            unclear = distinct.filter(amounts.digits.str.contains(_EITHER_MARK))
            batch.refuse(column, text.is_in(unclear.implode()), fault)
        decimal = max(votes, key=votes.__getitem__)
    is_odd = amounts.units.is_not_null() & amounts.units.ne_missing(amounts.usual_unit())
    return text.replace_strict(distinct, amounts.numbers(decimal).set(is_odd, None))
