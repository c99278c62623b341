"""Moves Python values between Spark's tasks, with DataFrames alone, so that Spark Connect can too.

Values are large, and made of whole arrays. They travel pickled, in rows of a quarter of a
megabyte, so Spark does nothing for each event.
"""

import gc
import io
import math
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext, cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import running_total
from suchlike.core.errors import InputError

BLOCK_SIZE = "spark.suchlike.blockSize"
_DEFAULT_BLOCK_SIZE = 10_000_000  # events, and places in lists
_SCHEMA = "part int, key int, position long, cell binary"
_CELL_BYTES, _BATCH_BYTES = 1 << 18, 1 << 23
_MAX_INLINE_BYTES = 1 << 20  # of a task's code and data, in a request to Spark Connect
_PROBED = 1 << 14  # numbers

Result = TypeVar("Result")
# From a part's number and the values in it, to values with the parts that they are for.
Task = Callable[[int, Iterator[Any]], Iterable[tuple[int, Any]]]
_Batches = Iterator[pa.RecordBatch]
_Row = tuple[int, int, pa.Buffer]  # part, position and cell


class Cells(NamedTuple):
    """A DataFrame with a partition for each part. Its cells, end to end, are the part's pickles."""

    frame: DataFrame
    is_shuffled: bool = False  # so its rows must be sorted by position


def cores() -> int:
    """Those of the running task, or else the driver's."""
    task = TaskContext.get()
    return max(1, int(task.cpus())) if task else thread_count(None)


class Cluster:
    """A session, and what one fit keeps on its executors."""

    def __init__(self, spark: SparkSession) -> None:
        self.spark, self._kept = spark, list[DataFrame]()
        self._is_remote = ".connect." in type(spark).__module__
        self._probe = cache(partial(_probe, spark))
        given = str(spark.conf.get(BLOCK_SIZE, str(_DEFAULT_BLOCK_SIZE)))
        if not given.isdecimal() or not int(given):
            raise InputError(
                f"{BLOCK_SIZE} must be a whole number, such as 20000000, not {given!r}."
            )
        self.block_size = int(given)

    @property
    def cores(self) -> int:
        return self._probe(_PROBED)[0]

    @cached_property
    def has_local_default(self) -> bool:
        """Whether a name with no scheme is a local path, and not one on HDFS or the like."""
        (setting,) = self.spark.sql("SET fs.defaultFS").collect()
        return str(setting.value).startswith(("file:", "<undefined>"))

    def parts_for(self, size: float) -> int:
        """Enough parts that each fits a block; more where that fills idle cores and is worth it."""
        if (needed := size / self.block_size) <= 1 / 32:
            return 1
        return min(math.ceil(needed / self.cores) * self.cores, math.ceil(32 * needed))

    def empty(self, parts: int) -> Cells:
        columns = "int(id) AS part", "0 AS key", "0L AS position", "X'' AS cell"
        return Cells(self.spark.range(0, parts, 1, parts).selectExpr(*columns))

    def run(self, cells: Cells, task: Task) -> Cells:
        """Each part's results stay in that part."""
        return Cells(self.to_frame(cells, partial(_pickled, task, None), _SCHEMA))

    def shuffle(self, source: Cells | DataFrame, task: Task, parts: int) -> Cells:
        """A part gets its values in the order of their senders, so a task that runs again gives
        the same result. The values of a user's DataFrame are its Arrow batches.
        """
        sending = partial(_pickled, task, self._keys(parts))
        if isinstance(source, Cells):
            sent = self.to_frame(source, sending, _SCHEMA)
        else:
            sent = source.mapInArrow(partial(_on_batches, _code(sending)), _SCHEMA)
        return Cells(sent.repartition(parts, "key"), is_shuffled=True)

    def keep(self, cells: Cells) -> Cells:
        """On the executors' disks, from which a lost partition is worked out again."""
        self._kept.append(cells.frame.persist(StorageLevel.DISK_ONLY))
        return cells

    def release(self) -> None:
        while self._kept:
            with suppress(Exception):  # the session may have ended, and taken them with it
                self._kept.pop().unpersist()

    def followed_by(self, cells: Cells, others: Cells) -> Cells:
        """In each part its own values, then those of all the other's parts. Both must be kept.

        Each task fetches the others from where they lie, so nothing is copied for each pair.
        """
        others.frame.count()  # or the first task on each executor would build them all
        stream = others.frame.coalesce(1)
        return Cells(_prepended(cells.frame.hint("shuffle_replicate_nl"), stream, "first"))

    def to_frame(
        self, cells: Cells, work: Callable[[int, Iterator[Any]], _Batches], schema: str
    ) -> DataFrame:
        """`work` may hold tables of any size."""
        frame, code = cells.frame, _code(work)
        # Classic Spark broadcasts a large function. Spark Connect would put it in every request.
        if len(code) > _MAX_INLINE_BYTES and self._is_remote:
            batches = _batches(chain(_rows(0, -1 << 32, code), [_end(0, -1)]), None)
            table = self.spark.createDataFrame(pa.Table.from_batches(batches))
            frame, code = _prepended(F.broadcast(table), frame, "then"), b""
        return frame.mapInArrow(partial(_on_cells, code, cells.is_shuffled), schema)

    def collect(self, cells: Cells) -> list[Any]:
        return [*_unpickled(row[2] for row in _read(cells.frame.toArrow().to_batches()))]

    def one_by_one(self, cells: Cells) -> Iterator[Any]:
        """For kept values that together would be more than Spark hands over at once."""
        cells.frame.count()  # all at once, since the driver then takes one part at a time
        return _unpickled(row.cell for row in cells.frame.select("cell").toLocalIterator())

    def near_files(self, work: Callable[[], Result]) -> Result:
        """On the driver; or in a task, since a client of Spark Connect may be anywhere."""
        if not self._is_remote:
            return work()
        result: Result = self.collect(self.run(self.empty(1), lambda *_: [(0, work())]))[0]
        return result

    def _keys(self, parts: int) -> list[int]:
        """For each part, a number that Spark's hash sends to that very partition."""
        if parts == 1:
            return [0]
        _, hashes = self._probe(max(_PROBED, 32 * parts))
        found, keys = np.unique(hashes % parts, return_index=True)
        assert len(found) == parts
        return [*map(int, keys)]


def _probe(spark: SparkSession, count: int) -> tuple[int, np.ndarray]:
    """The number of cores, by which Spark splits a range; and its hash of each number in that."""
    table = spark.range(count).selectExpr("spark_partition_id()", "hash(int(id))").toArrow()
    return int(table[0].to_numpy().max()) + 1, table[1].to_numpy()


def _prepended(first: DataFrame, then: DataFrame, parts_of: str) -> DataFrame:
    """For each pair of their partitions, the rows of the first and then those of the other.

    It is a join in which the first row of `then` meets all the rows of `first`, and each later
    row only the last of them, which is empty.
    """
    first = first.selectExpr("struct(*) AS first")
    starts = f"monotonically_increasing_id() & {2**33 - 1} = 0 AS starts"
    pairs = then.selectExpr("struct(*) AS then", starts).crossJoin(first)
    is_end = "length(first.cell) = 0"
    return pairs.where(f"starts OR {is_end}").selectExpr(
        f"{parts_of}.part",
        *(f"if({is_end}, then.{c}, first.{c}) AS {c}" for c in ("key", "position", "cell")),
    )


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # NumPy would load a copy of the type, with which `ufunc.at` is ten times as slow.
        if isinstance(value, np.dtype) and value.kind in "biuf":
            return np.dtype, (value.str,)
        return super().reducer_override(value)  # type: ignore[no-untyped-call]


def _dumps(value: Any) -> memoryview:
    _Pickler(file := io.BytesIO()).dump(value)  # type: ignore[no-untyped-call]
    return file.getbuffer()


@cache
def _freeze_modules() -> None:
    """Spark collects garbage after each task, and would search them every time."""
    gc.freeze()


def _code(work: Any) -> bytes:
    # Spark takes equal bytes for the same table, though the files may have changed since.
    return bytes(_dumps((work, os.urandom(8))))


def _on_batches(code: bytes, batches: Iterable[pa.RecordBatch]) -> _Batches:
    work, _ = pickle.loads(code)
    task = TaskContext.get()
    assert task is not None
    yield from work(task.partitionId(), iter(batches))


def _on_cells(code: bytes, is_shuffled: bool, batches: Iterable[pa.RecordBatch]) -> _Batches:
    """Without `code`, the first value is that."""
    rows = _read(batches)
    if is_shuffled:
        held = sorted(rows, key=itemgetter(1))[::-1]
        rows = (held.pop() for _ in range(len(held)))
    # Not the task's number: one task may be working out another's lost partition.
    for part, _, cell in rows:
        values = _unpickled(chain([cell], (row[2] for row in rows)))
        work, _ = pickle.loads(code) if code else next(values)
        yield from work(part, values)
        for _ in rows:  # Spark starts a new Python process if any are left unread
            pass
    _freeze_modules()


def _pickled(task: Task, keys: list[int] | None, part: int, values: Iterator[Any]) -> _Batches:
    def rows() -> Iterator[_Row]:
        position = part << 32
        for to, value in task(part, values):
            for row in _rows(to, position, _dumps(value)):
                position += 1
                yield row
        if keys is None:
            yield _end(part, position)

    return _batches(rows(), keys)


def _rows(part: int, position: int, data: bytes | memoryview) -> Iterator[_Row]:
    whole = pa.py_buffer(data)
    for number, start in enumerate(range(0, len(data), _CELL_BYTES), position):
        yield part, number, whole[start : start + _CELL_BYTES]


def _end(part: int, position: int) -> _Row:
    return part, position, pa.py_buffer(b"")


def _batches(rows: Iterable[_Row], keys: list[int] | None) -> _Batches:
    def batch() -> pa.RecordBatch:
        parts, positions, cells = zip(*held, strict=True)
        ends = running_total(np.array([*map(len, cells)])).astype(np.int32)
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(cells))]
        return pa.record_batch(
            {
                "part": _array(parts, np.int32),
                "key": _array([keys[part] if keys else 0 for part in parts], np.int32),
                "position": _array(positions, np.int64),
                "cell": pa.Array.from_buffers(pa.binary(), len(cells), buffers),
            }
        )

    held, size = list[_Row](), 0
    for row in rows:
        if size >= _BATCH_BYTES:
            yield batch()
            held, size = [], 0
        held.append(row)
        size += len(row[2])
    if held:
        yield batch()


def _array(numbers: Sequence[int], dtype: Any) -> pa.Array:
    """`pa.array` would import pandas."""
    buffers = [None, pa.py_buffer(np.array(numbers, dtype))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(dtype), len(numbers), buffers)


def _read(batches: Iterable[pa.RecordBatch]) -> Iterator[_Row]:
    for batch in batches:
        cells = (cell.as_buffer() for cell in batch["cell"])
        yield from zip(batch["part"].to_pylist(), batch["position"].to_pylist(), cells, strict=True)


def _unpickled(cells: Iterable[Any]) -> Iterator[Any]:
    stream = io.BufferedReader(_Joined(cells))
    while stream.peek(1):
        yield pickle.load(stream)


class _Joined(io.RawIOBase):
    """Cells end to end, so that a pickle's arrays are copied straight to their places."""

    def __init__(self, cells: Iterable[Any]) -> None:
        self._cells = (memoryview(cell).cast("B") for cell in cells if len(cell))
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        rest = self._rest or next(self._cells, self._rest)
        size = min(len(rest), len(target))
        target[:size], self._rest = rest[:size], rest[size:]
        return size
