"""Files or a DataFrame as batches of raw cells on the executors. The driver sees only a sample."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from suchlike.data.columns import Roles, event_roles
from suchlike.data.files import File, find_files
from suchlike.data.frames import lazy_table
from suchlike.data.layout import Layout
from suchlike.data.sources import check_columns, file_table, own_names
from suchlike.data.table import LINE, SAMPLE_ROWS, Table, counted
from suchlike.errors import InputError
from suchlike.spark.moving import block_size, parts_for

_BYTES_PER_ROW, _PACKED_BYTES_PER_ROW = 16, 4  # on the low side, so that shards come out small
_ROWS_AT_ONCE = 1_000_000


class Cells(NamedTuple):
    """Some rows of one file, or of one partition."""

    source: int  # its place among the others
    table: Table  # only to name its rows and columns
    frame: pl.DataFrame


@dataclass(frozen=True)
class Opened:
    cells: "RDD[Cells]"
    roles: Roles
    rows: int  # about
    name: str
    files: list[str]  # as URIs


def open_source(source: Any, layout: Layout, spark: SparkSession) -> Opened:
    if isinstance(source, DataFrame):
        return _from_frame(source, layout, "the frame")
    given = list(source) if isinstance(source, (list, tuple)) else [source]
    if not given or not all(isinstance(path, (str, os.PathLike)) for path in given):
        raise InputError("On Spark, events are a Spark DataFrame, or the names of files.")
    names = list(map(str, given))
    if "-" in names:
        raise InputError("Executors cannot read standard input. Name files that they can reach.")
    if any("://" in name for name in names):
        return _from_frame(spark.read.parquet(*names), layout, ", ".join(names))
    return _from_files([Path(name).absolute() for name in names], layout, spark)


class _Slice(NamedTuple):
    file: File
    rows: int
    start: int | None = None  # only Parquet can be read in part


def _from_files(paths: list[Path], layout: Layout, spark: SparkSession) -> Opened:
    files, context = list(find_files(paths)), spark.sparkContext
    first = file_table(files[0], layout)
    check_columns(first, first)
    roles = event_roles(first, layout)
    slices = [part for file in files for part in _slices(file, block_size(context))]
    rows = sum(part.rows for part in slices)
    tasks = min(len(slices), parts_for(2 * rows, context))
    read = partial(_read_slice, _stub(first), list(roles.chosen.values()), layout)
    cells = context.parallelize(list(enumerate(slices)), tasks).flatMap(lambda each: read(*each))
    name = first.name if len(files) == 1 else counted(len(files), "file")
    return Opened(cells, roles, rows, name, [file.path.as_uri() for file in files if file.path])


def _slices(file: File, most: int) -> list[_Slice]:
    if file.path is None or not file.start().startswith(b"PAR1"):
        return [
            _Slice(
                file, file.stored_bytes // (_BYTES_PER_ROW if file.path else _PACKED_BYTES_PER_ROW)
            )
        ]
    file_table(file, Layout())  # which refuses a damaged one in plain words
    rows = pl.scan_parquet(file.path, glob=False).select(pl.len()).collect().item()
    return [_Slice(file, min(most, rows - start), start) for start in range(0, max(rows, 1), most)]


def _read_slice(
    first: Table, names: list[str], layout: Layout, source: int, part: _Slice
) -> Iterator[Cells]:
    if part.start is None or part.file.path is None:
        table = file_table(part.file, layout)
    else:
        rows = pl.scan_parquet(part.file.path, glob=False).slice(part.start, part.rows)
        table = lazy_table(part.file.name, rows)
    check_columns(table, first)
    columns = list(dict.fromkeys(own_names(table, names)))
    frames = (batch.frame.select(LINE, *columns) for batch in table.batches(columns))
    for frame in _joined(frames):
        yield Cells(source, _stub(table), frame.with_columns(pl.col(LINE) + (part.start or 0)))


def _from_frame(frame: DataFrame, layout: Layout, name: str) -> Opened:
    table = lazy_table(name, pl.DataFrame(frame.limit(SAMPLE_ROWS).toArrow()).lazy())
    roles = event_roles(table, layout)
    columns = list(dict.fromkeys(roles.chosen.values()))
    needed = frame.select(*("`" + column.replace("`", "``") + "`" for column in columns))
    packed = needed.mapInArrow(_packed, "batch binary").rdd
    cells = packed.mapPartitionsWithIndex(partial(_unpacked, _stub(table)))
    return Opened(cells, roles, frame.count(), name, frame.inputFiles())


def _packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Each batch as one cell, which is how Arrow's columns can pass from a DataFrame to an RDD."""
    for batch in batches:
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, batch.schema) as writer:
            writer.write(batch)
        yield pa.record_batch({"batch": [stream.getvalue().to_pybytes()]})


def _unpacked(table: Table, source: int, packed: Iterable[Any]) -> Iterator[Cells]:
    table, line = replace(table, name=f"{table.name}, partition {source}"), 1
    for frame in _joined(pl.read_ipc_stream(bytes(batch)) for (batch,) in packed):
        yield Cells(source, table, frame.with_row_index(LINE, line))
        line += len(frame)


def _joined(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """In batches that are still worth sending once they are split among the shards."""
    held: list[pl.DataFrame] = []
    for frame in frames:
        held.append(frame)
        if sum(map(len, held)) >= _ROWS_AT_ONCE:
            yield pl.concat(held, how="vertical_relaxed")
            held = []
    if held:
        yield pl.concat(held, how="vertical_relaxed")


def _stub(table: Table) -> Table:
    return replace(table, sample=table.sample.clear(), read=partial(replay, []), split=None)


def replay(frames: list[pl.DataFrame], *_: object) -> Iterator[pl.DataFrame]:
    """Stands for `Table.read`."""
    return iter(frames)
