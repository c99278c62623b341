"""Reads Arrow and Parquet data through pyarrow, where it has a type that polars lacks."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from suchlike.data.formats.files import File
from suchlike.data.reading.table import (
    BATCH_ROWS,
    LINE,
    SAMPLE_ROWS,
    Table,
    check_width,
    unreadable,
)


def arrow_file_table(file: File) -> Table:
    def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
        row = 1
        try:
            for batch in _batches(file):
                yield to_polars(batch if rest else batch.select(columns)).with_row_index(LINE, row)
                row += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise unreadable(file.name, error) from error

    sample = next(read([], True), pl.DataFrame()).head(SAMPLE_ROWS).drop(LINE, strict=False)
    check_width(file.name, sample.width)
    return Table(name=file.name, sample=sample, read=read)


def _batches(file: File) -> Iterator[Any]:
    from pyarrow import parquet

    start, source = file.start(), file.path or pa.py_buffer(file.whole())
    if start.startswith(b"PAR1"):
        yield from parquet.ParquetFile(source).iter_batches(BATCH_ROWS)
    elif start.startswith(b"ARROW1"):
        reader = pa.ipc.open_file(source)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        yield from pa.ipc.open_stream(source)


def to_polars(table: Any) -> pl.DataFrame:
    """Converts a pyarrow table or batch. A column of a type that polars lacks becomes text."""
    columns = zip(table.schema.names, table.columns, strict=True)
    return pl.DataFrame([_series(cells).alias(name) for name, cells in columns])


def _series(cells: Any) -> pl.Series:
    if pa.types.is_timestamp(cells.type) and cells.type.tz:  # polars knows no zone like +05:30
        cells = cells.cast(pa.timestamp(cells.type.unit, "UTC"))
    if _is_supported(cells.type):
        return pl.Series(cells)
    return pl.Series([None if c is None else str(c) for c in cells.to_pylist()], dtype=pl.String)


def _is_supported(type: Any) -> bool:
    kinds = "decimal256", "interval", "union", "run_end_encoded", "list_view", "large_list_view"
    has_offset = pa.types.is_timestamp(type) and (type.tz or " ")[0] in "+-"
    inner = (type.field(at).type for at in range(type.num_fields))
    is_odd = has_offset or any(getattr(pa.types, f"is_{kind}")(type) for kind in kinds)
    return not is_odd and all(map(_is_supported, inner))
