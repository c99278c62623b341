"""The executors' lists as a Spark DataFrame."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame

from suchlike.model.shelves import Shelf
from suchlike.spark.distributed import Distributed

_ROWS_AT_ONCE = 200_000
_TYPES = {"rank": "int", "score": "float"}  # and the rest are ids


def as_spark_frame(frames: Distributed[pl.DataFrame], shelf: Shelf) -> DataFrame:
    types = {name: _TYPES.get(name, "string") for name in shelf.columns}
    schema = pa.schema(
        {name: pa.type_for_alias(kind.replace("int", "int32")) for name, kind in types.items()}
    )

    def batches(frame: pl.DataFrame) -> Iterator[pa.RecordBatch]:
        for rows in frame.iter_slices(_ROWS_AT_ONCE):
            yield from rows.to_arrow().cast(schema).to_batches()

    return frames.to_frame(batches, ", ".join(f"{name} {kind}" for name, kind in types.items()))
