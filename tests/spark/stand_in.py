"""The cluster's few calls, on lists in this process: hundreds of fits take seconds.

Code and values are pickled wherever Spark would move them. `test_cluster.py` runs the real calls.
"""

import pickle
from functools import cache
from types import SimpleNamespace

import polars as pl
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import SparkSession

from suchlike.spark import cluster


def moved(value):
    return pickle.loads(cloudpickle.dumps(value))


def install(monkeypatch):
    """Returns the session, whose `conf` a test may change."""
    session = SimpleNamespace(conf={cluster.BLOCK_SIZE: "1400"})
    monkeypatch.setattr(SparkSession, "getActiveSession", lambda: session)
    monkeypatch.setattr("suchlike.spark.fitting.Cluster", Cluster)
    return session


class Cluster(cluster.Cluster):
    """In place of a DataFrame, a function that gives each part's values."""

    cores, has_local_default = 2, True

    def empty(self, parts):
        return cluster.Cells(lambda: [[] for _ in range(parts)])

    def run(self, cells, task):
        return self.shuffle(cells, task, None)

    def shuffle(self, source, task, parts):
        def deliver():
            held = source.frame()
            received = [[] for _ in range(parts or len(held))]
            for part, values in enumerate(held):
                for to, value in work(part, iter(values)) if values is not None else ():
                    received[to].append(value)
            return moved([values or None for values in received])  # no task runs on nothing

        work = moved(task)
        return cluster.Cells(deliver)

    def keep(self, cells):
        return cluster.Cells(cache(cells.frame))

    def followed_by(self, cells, others):
        assert all(hasattr(each.frame, "cache_info") for each in (cells, others))
        return cluster.Cells(lambda: [own and own + self.collect(others) for own in cells.frame()])

    def to_frame(self, cells, work, schema):
        work, parts = moved(work), enumerate(cells.frame())
        batches = [
            batch for part, held in parts if held is not None for batch in work(part, iter(held))
        ]
        return pl.DataFrame(pa.Table.from_batches(batches))

    def collect(self, cells):
        return [value for values in cells.frame() for value in values or ()]

    one_by_one = collect
