"""Files or a DataFrame as tables that executors open. The driver sees only the first rows."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from suchlike.core.errors import InputError
from suchlike.data.formats.arrow import to_polars
from suchlike.data.formats.files import File, refuse_versioned
from suchlike.data.formats.frames import lazy_table
from suchlike.data.platforms.registry import platform_of, recognised
from suchlike.data.reading.columns import event_roles
from suchlike.data.reading.layout import FileLayout, Layout
from suchlike.data.reading.queries import DatabaseQuery
from suchlike.data.reading.roles import Roles
from suchlike.data.reading.sources import PARQUET, check_columns, file_table, files_of
from suchlike.data.reading.table import BATCH_ROWS, LINE, SAMPLE_ROWS, Table, counted
from suchlike.spark.shuffle import block_size, parts_for

_BYTES_PER_ROW, _PACKED_BYTES_PER_ROW = 16, 4  # on the low side, so that shards come out small


@dataclass(frozen=True)
class Source:
    parts: "RDD[Any]"
    tables: Callable[[int, Iterable[Any]], Iterator[Table]]  # of a partition, given its number
    roles: Roles
    rows: int  # about
    name: str
    files: list[str]  # as URIs


def open_source(source: Any, layout: Layout, spark: SparkSession) -> Source:
    if isinstance(source, DataFrame):
        return _from_frame(source, layout, "the frame")
    given = list(source) if isinstance(source, (list, tuple)) else [source]
    if any(isinstance(part, DatabaseQuery) for part in given):
        raise InputError(
            "Executors do not run --query. Leave out --spark, or pass suchlike.spark.fit a "
            "DataFrame from spark.read.jdbc."
        )
    if not given or not all(isinstance(path, (str, os.PathLike)) for path in given):
        raise InputError("On Spark, events are a Spark DataFrame, or the names of files.")
    names = list(map(str, given))
    if "-" in names:
        raise InputError("Executors cannot read standard input. Name files that they can reach.")
    if any("://" in name for name in names):
        for name in names:
            refuse_versioned(
                name, {"_delta_log"} if _exists(f"{name}/_delta_log", spark) else set()
            )
        return _from_frame(spark.read.parquet(*names), layout, ", ".join(names))
    return _from_files([Path(name).absolute() for name in names], layout, spark)


def _exists(url: str, spark: SparkSession) -> bool:
    try:
        spark.read.text(url)
    except AnalysisException:
        return False
    return True


class _Slice(NamedTuple):
    file: File
    rows: int
    start: int | None = None  # only Parquet can be read in part


def _from_files(paths: list[Path], layout: Layout, spark: SparkSession) -> Source:
    files, context = files_of(paths, layout), spark.sparkContext
    first = recognised(file_table(files[0], layout), layout)
    check_columns(first, first)
    empty = lazy_table(first.name, first.sample.clear().lazy(), has_header=first.has_header)
    most = None if first.roles else block_size()  # a platform's rows may depend on those above
    slices = [part for file in files for part in _slices(file, most)]
    rows = sum(part.rows for part in slices)
    return Source(
        context.parallelize(slices, min(len(slices), parts_for(2 * rows, context))),
        partial(_open_slices, empty, layout),
        event_roles(first, layout),
        rows,
        first.name if len(files) == 1 else counted(len(files), "file"),
        [file.path.as_uri() for file in files if file.path],
    )


def _slices(file: File, most: int | None) -> list[_Slice]:
    if file.path is None:
        return [_Slice(file, file.stored_bytes // _PACKED_BYTES_PER_ROW)]
    rows = file_table(file, Layout()).likely_rows if file.start().startswith(PARQUET) else 0
    if not rows or not most:
        return [_Slice(file, rows or file.stored_bytes // _BYTES_PER_ROW)]
    return [_Slice(file, min(most, rows - start), start) for start in range(0, rows, most)]


def _open_slices(first: Table, layout: Layout, _: int, slices: Iterable[_Slice]) -> Iterator[Table]:
    for file, rows, start in slices:
        if start is None or file.path is None:
            table = file_table(file, layout)
        else:
            frame = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
            table = lazy_table(file.name, frame.slice(start, rows), first_row=start + 1)
            table = table.with_constants(file.partition())
        check_columns(table := recognised(table, layout), first)
        yield table


def _from_frame(frame: DataFrame, layout: Layout, name: str) -> Source:
    # Arrow cannot carry every kind of interval, and none plays a role.
    frame = frame.drop(
        *(name for name, type in frame.dtypes if re.search(r"\binterval\b(?!:)", type))
    )
    sample = to_polars(frame.limit(SAMPLE_ROWS).toArrow())
    table = lazy_table(name, sample.lazy())
    platform, roles = platform_of(table, layout), event_roles(recognised(table, layout), layout)
    if platform and platform.continued_by:
        frame = frame.coalesce(1)
    columns = table.columns if platform else list(dict.fromkeys(roles.chosen.values()))
    needed = frame.select(*("`" + column.replace("`", "``") + "`" for column in columns))
    return Source(
        needed.mapInArrow(_as_cells, "batch binary").rdd,
        partial(_open_partition, name, sample[columns], layout if platform else FileLayout()),
        roles,
        frame.count(),
        name,
        frame.inputFiles(),
    )


def _as_cells(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Each batch as one cell, which is how Arrow's columns can pass from a DataFrame to an RDD."""
    for batch in batches:
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, batch.schema) as writer:
            writer.write(batch)
        yield pa.record_batch({"batch": [stream.getvalue().to_pybytes()]})


def _open_partition(
    name: str, sample: pl.DataFrame, layout: FileLayout, number: int, cells: Iterable[Any]
) -> Iterator[Table]:
    def read(*_: object) -> Iterator[pl.DataFrame]:
        row = 1
        frames = (to_polars(pa.ipc.open_stream(bytes(cell)).read_all()) for (cell,) in cells)
        for frame in joined(frames, BATCH_ROWS):
            yield frame.with_row_index(LINE, row)
            row += len(frame)

    yield recognised(Table(name=f"{name}, partition {number}", sample=sample, read=read), layout)


def joined(frames: Iterable[pl.DataFrame], least: int) -> Iterator[pl.DataFrame]:
    """In batches of at least that many rows, but for the last."""
    held: list[pl.DataFrame] = []
    for frame in frames:
        held.append(frame)
        if sum(map(len, held)) >= least:
            yield pl.concat(held)
            held = []
    if held:
        yield pl.concat(held)
