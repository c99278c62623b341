"""Lists as a Spark DataFrame, and as a folder of Parquet files that is replaced whole."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import urlparse

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import RDD, Broadcast
from pyspark.sql import DataFrame, SparkSession

from suchlike.core.errors import InputError
from suchlike.model import frames
from suchlike.model.shelves import exported_as
from suchlike.spark.ranked import Ranked

_ROWS_AT_ONCE = 200_000
_MARK = "_SUCHLIKE"  # readers pass over a name that begins like this
_WRITTEN = re.compile(rf"\.?(part-.*\.parquet|_SUCCESS|{_MARK})(\.crc)?")


def to_frame(
    spark: SparkSession, ranked: "RDD[Ranked]", item_ids: "Broadcast[pl.Series]", what: str, n: int
) -> DataFrame:
    cells = spark.createDataFrame(ranked.flatMap(partial(_as_cells, item_ids, what, n)), "b binary")
    query, rank, answer, score = exported_as(what).columns
    return cells.mapInArrow(
        _from_cells, f"{query} string, {rank} int, {answer} string, {score} float"
    )


def _as_cells(
    item_ids: "Broadcast[pl.Series]", what: str, n: int, ranked: Ranked
) -> Iterator[tuple[bytes]]:
    def ids(labels: pl.DataFrame) -> pl.Series:
        keys = labels["key"]
        return keys if keys.dtype == pl.String else item_ids.value.gather(keys)

    queries, answers, lists = ids(ranked.queries), ids(ranked.candidates), ranked.lists.head(n)
    for some in np.array_split(np.arange(len(lists)), len(lists.indices) // _ROWS_AT_ONCE + 1):
        frame = frames.of_lists(exported_as(what), queries.gather(some), answers, lists.take(some))
        yield (frame.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue(),)


def _from_cells(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for cell in batch.column(0):
            table = pa.ipc.open_stream(cell.as_buffer()).read_all()
            types = pa.string(), pa.int32(), pa.string(), pa.float32()
            yield from table.cast(
                pa.schema(zip(table.column_names, types, strict=True))
            ).to_batches()


class Folder:
    """A destination on any file system that Spark can write."""

    def __init__(self, spark: SparkSession, name: str, inputs: Sequence[str]) -> None:
        context: Any = spark.sparkContext
        self._hadoop = context._jvm.org.apache.hadoop.fs
        path = self._hadoop.Path(name)
        self._files = path.getFileSystem(context._jsc.hadoopConfiguration())
        self._name, self._path = name, self._files.makeQualified(path)
        if not self._files.exists(self._path):
            return
        names = [status.getPath().getName() for status in self._files.listStatus(self._path)]
        if names and (_MARK not in names or not all(map(_WRITTEN.fullmatch, names))):
            raise InputError(f"{name} holds more than an export, so it stays. Choose another name.")
        folders = {urlparse(file).path.rpartition("/")[0] for file in inputs}
        if self._path.toUri().getRawPath() in folders:
            raise InputError(f"The events are read from {name}, so it stays. Choose another name.")

    def replace(self, frame: DataFrame, *, private: bool) -> None:
        """Earlier files stay until all the new ones are written."""
        files, draft = self._files, self._beside(f"draft-{os.urandom(4).hex()}")
        for status in files.listStatus(self._made(self._path.getParent())):
            if status.getPath().getName().startswith(self._beside("draft-").getName()):
                files.delete(status.getPath(), True)
        try:
            mark = self._hadoop.Path(self._made(draft), _MARK)
            if private:
                files.setPermission(draft, self._hadoop.permission.FsPermission("700"))
            files.create(mark).close()
            frame.write.mode("append").parquet(draft.toString())
            if not files.exists(mark):  # another job took this draft for litter
                raise InputError(f"Another job began to write {self._name}, so this one stops.")
            self._swap_in(draft)
        finally:
            files.delete(draft, True)

    def _swap_in(self, draft: Any) -> None:
        files, path, earlier = self._files, self._path, self._beside("earlier")
        if files.exists(path):
            files.delete(earlier, True)
            self._rename(path, earlier)
        try:
            self._rename(draft, path)
        except BaseException:
            files.delete(path, True)  # an object store renames file by file
            if files.exists(earlier):
                self._rename(earlier, path)
            raise
        files.delete(earlier, True)

    def _beside(self, ending: str) -> Any:
        return self._hadoop.Path(self._path.getParent(), f".{self._path.getName()}.{ending}")

    def _made(self, folder: Any) -> Any:
        self._files.mkdirs(folder)
        return folder

    def _rename(self, source: Any, target: Any) -> None:
        if not self._files.rename(source, target):
            raise InputError(f"Cannot write {self._name}: {source.toString()} was not renamed.")
