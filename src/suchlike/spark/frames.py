"""The executors' lists as a Spark DataFrame."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame

from suchlike.model.shelves import Shelf
from suchlike.spark.distributed import Distributed

_ROWS_AT_ONCE = 200_000
_TYPES = {"rank": pa.int32(), "score": pa.float32()}  # and the rest are ids


def as_spark_frame(frames: Distributed[pl.DataFrame], shelf: Shelf) -> DataFrame:
    schema = pa.schema({name: _TYPES.get(name, pa.string()) for name in shelf.columns})

    def batches(frame: pl.DataFrame) -> Iterator[pa.RecordBatch]:
        for rows in frame.iter_slices(_ROWS_AT_ONCE):
            yield from rows.to_arrow().cast(schema).to_batches()

    names = (f"{field.name} {field.type}" for field in schema)
    return frames.to_frame(batches, ", ".join(names).replace("int32", "int"))
