"""Typed sources: polars, pandas and Arrow frames, and SciPy matrices."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from suchlike.core.errors import InputError
from suchlike.data.reading.table import (
    BATCH_ROWS,
    LINE,
    SAMPLE_ROWS,
    Table,
    check_width,
    distinct_names,
    unreadable,
)


def frame_table(source: Any) -> Table:
    # Whoever passes a pandas frame or a matrix has imported its library already.
    pandas, sparse = sys.modules.get("pandas"), sys.modules.get("scipy.sparse")
    if isinstance(source, (pl.DataFrame, pl.LazyFrame)):
        return lazy_table("the frame", source.lazy())
    if pandas and isinstance(source, pandas.DataFrame):
        has_header = not all(isinstance(name, int) for name in source.columns)
        return lazy_table("the frame", _from_pandas(source, has_header), has_header=has_header)
    if sparse and sparse.issparse(source) and source.ndim == 2:
        return lazy_table("the matrix", _from_scipy(source))
    if hasattr(source, "__arrow_c_stream__"):
        try:
            return lazy_table("the frame", from_arrow(source).lazy())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise unreadable("the frame", error) from error
    raise InputError(
        f"Cannot read a table from a value of type {type(source).__name__}. Pass a path, "
        "a polars, pandas or Arrow frame, or a SciPy sparse matrix of users by items."
    )


def from_arrow(source: Any) -> pl.DataFrame:
    """Converts anything that offers an Arrow stream."""
    if pyarrow := sys.modules.get("pyarrow"):
        from suchlike.data.formats.arrow import to_polars

        return to_polars(pyarrow.table(source))
    return pl.DataFrame(source)


def whole_frame(source: Any) -> pl.DataFrame:
    table = frame_table(source)
    batches = [batch.frame.drop(LINE) for batch in table.batches([], rest=True)]
    return pl.concat(batches) if batches else table.sample


def lazy_table(
    name: str,
    frame: pl.LazyFrame,
    *,
    has_header: bool = True,
    knows_length: bool = False,
    first_row: int = 1,
) -> Table:
    def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
        wanted = frame if rest else frame.select(columns)
        yield from wanted.with_row_index(LINE, first_row).collect_batches(chunk_size=BATCH_ROWS)

    try:
        check_width(name, len(schema := frame.collect_schema()))
        extended = [column for column, type in schema.items() if isinstance(type, pl.BaseExtension)]
        frame = frame.with_columns(pl.col(extended).ext.storage())
        sample = frame.head(SAMPLE_ROWS).collect()
        rows = frame.select(pl.len()).collect().item() if knows_length else 0
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise unreadable(name, error) from error
    return Table(name=name, sample=sample, read=read, likely_rows=rows, has_header=has_header)


def _from_pandas(frame: Any, has_header: bool) -> pl.LazyFrame:
    if has_header and any(name and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = distinct_names(str(name) if has_header else None for name in frame.columns)
    return pl.LazyFrame({n: _pandas_column(frame.iloc[:, at]) for at, n in enumerate(names)})


def _pandas_column(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):  # polars knows no zone like +05:30
        column = column.dt.tz_convert("UTC")
    # Arrow would make floats of integers that lie among floats, and round the large ones.
    if sys.modules["pandas"].api.types.infer_dtype(column) != "mixed-integer-float":
        try:
            return pl.Series(pl.from_pandas(column))
        except (ImportError, TypeError, ValueError, OverflowError, NotImplementedError):
            pass  # Arrow is not installed, or has no one type for these cells
    cells = zip(column, column.isna(), strict=True)
    return pl.Series([None if missing else _text(cell) for cell, missing in cells], dtype=pl.String)


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _from_scipy(matrix: Any) -> pl.LazyFrame:
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"The matrix must hold real numbers, not {matrix.dtype}.")
    entries = matrix.tocsr(copy=True)
    entries.sum_duplicates()
    entries = entries.tocoo()
    frame = pl.LazyFrame({"user": entries.row, "item": entries.col, "value": entries.data})
    return frame.filter("value").drop("value") if matrix.dtype == bool else frame
