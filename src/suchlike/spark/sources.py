"""Files or a DataFrame as tables that executors open. The driver sees only the first rows."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from suchlike.core.errors import InputError
from suchlike.core.urls import Url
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
from suchlike.spark import s3
from suchlike.spark.cluster import Cluster
from suchlike.spark.distributed import Distributed

T = TypeVar("T")
_BYTES_PER_ROW, _PACKED_BYTES_PER_ROW = 16, 4  # on the low side, so that shards come out small


@dataclass(frozen=True)
class Source:
    parts: Distributed[Any]
    tables: Callable[[int, Any], Iterator[Table]]  # of a partition, given its number
    roles: Roles
    rows: int  # about
    name: str
    files: list[str]  # as URIs


def open_source(source: Any, layout: Layout, cluster: Cluster) -> Source:
    if isinstance(source, DataFrame):
        return _from_frame(source, layout, "the frame", cluster)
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
    if any("://" in name and not s3.url_of(name) for name in names):
        for name in names:
            is_delta = _exists(f"{name}/_delta_log", cluster.spark)
            refuse_versioned(name, {"_delta_log"} if is_delta else set())
        return _from_frame(cluster.spark.read.parquet(*names), layout, ", ".join(names), cluster)
    places = [s3.url_of(name) or Path(name).absolute() for name in names]
    first, roles, slices = cluster.near_files(partial(_survey, places, layout, cluster.block_size))
    rows, files = sum(part.rows for part in slices), {part.name: part.uri for part in slices}
    count = min(len(slices), cluster.parts_for(2 * rows))
    ends = [len(slices) * at // count for at in range(count + 1)]
    return Source(
        Distributed.of(cluster, [slices[start:stop] for start, stop in pairwise(ends)]),
        partial(_open_slices, first, layout),
        roles,
        rows,
        first.name if len(files) == 1 else counted(len(files), "file"),
        [*filter(None, files.values())],
    )


def _exists(url: str, spark: SparkSession) -> bool:
    try:
        spark.read.text(url).inputFiles()
    except AnalysisException:
        return False
    return True


class _Slice(NamedTuple):
    """A file, or some rows of a Parquet file."""

    name: str
    uri: str | None
    rows: int  # about
    open: Callable[[], list[Table]]


def _survey(
    places: list[Path | Url], layout: Layout, most: int
) -> tuple[Table, Roles, list[_Slice]]:
    """The first table without its rows, the roles of its columns, and what tasks will read."""
    files: list[File | s3.Object] = [*files_of([p for p in places if isinstance(p, Path)], layout)]
    files += s3.objects_at([place for place in places if isinstance(place, Url)])
    first = recognised(_slices(layout, None, files[0])[0].open()[0], layout)
    check_columns(first, first)
    empty = lazy_table(first.name, first.sample.clear().lazy(), has_header=first.has_header)
    # A platform's rows may depend on those above.
    cut = partial(_slices, layout, None if first.roles else most)
    with ThreadPoolExecutor(s3.REQUESTS) as pool:
        return empty, event_roles(first, layout), [*chain(*pool.map(cut, files))]


def _slices(layout: Layout, most: int | None, file: File | s3.Object) -> list[_Slice]:
    scan: Callable[[], pl.LazyFrame]
    uri: str | None
    if isinstance(file, s3.Object):
        uri, is_packed, is_parquet = file.name, file.is_packed, file.is_parquet
        whole, scan = partial(file.tables, layout), file.scan
    else:
        uri, is_packed = file.path.as_uri() if file.path else None, file.path is None
        is_parquet = not is_packed and file.start().startswith(PARQUET)
        whole = partial(lambda: [file_table(file, layout)])
        scan = partial(pl.scan_parquet, file.path or "", glob=False, hive_partitioning=False)
    rows = whole()[0].likely_rows if is_parquet else 0
    if not rows or not most or rows <= most:
        rows = rows or file.stored_bytes // (_PACKED_BYTES_PER_ROW if is_packed else _BYTES_PER_ROW)
        return [_Slice(file.name, uri, rows, whole)]

    def some(start: int) -> list[Table]:
        table = lazy_table(file.name, scan().slice(start, most), first_row=start + 1)
        return [table.with_constants(File.in_memory(file.name, b"").partition())]

    starts = range(0, rows, most)
    return [_Slice(file.name, uri, min(most, rows - at), partial(some, at)) for at in starts]


def _open_slices(first: Table, layout: Layout, _: int, slices: list[_Slice]) -> Iterator[Table]:
    for table in chain.from_iterable(part.open() for part in slices):
        check_columns(table := recognised(table, layout), first)
        yield table


def _from_frame(frame: DataFrame, layout: Layout, name: str, cluster: Cluster) -> Source:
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
        Distributed.of_frame(cluster, needed),
        partial(_open_partition, name, sample[columns], layout if platform else FileLayout()),
        roles,
        frame.count(),
        name,
        frame.inputFiles(),
    )


def _open_partition(
    name: str,
    sample: pl.DataFrame,
    layout: FileLayout,
    number: int,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[Table]:
    def read(*_: object) -> Iterator[pl.DataFrame]:
        row = 1
        frames = (to_polars(pa.Table.from_batches([batch])) for batch in batches)
        for frame in map(pl.concat, in_groups(frames, len, BATCH_ROWS)):
            yield frame.with_row_index(LINE, row)
            row += len(frame)

    yield recognised(Table(name=f"{name}, partition {number}", sample=sample, read=read), layout)


def in_groups(batches: Iterable[T], size: Callable[[T], int], least: int) -> Iterator[list[T]]:
    """Each of at least that size in all, but for the last."""
    held: list[T] = []
    for batch in batches:
        held.append(batch)
        if sum(map(size, held)) >= least:
            yield held
            held = []
    if held:
        yield held
