"""Spark's few calls that we use, on lists in this process: hundreds of fits take seconds.

Values are pickled wherever Spark would move them, and arrive with their senders shuffled.
"""

import pickle
import random
from functools import cache
from itertools import chain, product
from types import SimpleNamespace

import polars as pl
import pyarrow as pa


def moved(value):
    return pickle.loads(pickle.dumps(value))


class RDD:
    def __init__(self, context, count, compute):
        self.context, self.count_of_parts = context, count
        self.part = cache(lambda at: [*compute(at)])

    def getNumPartitions(self):
        return self.count_of_parts

    def mapPartitionsWithIndex(self, work):
        return RDD(self.context, self.count_of_parts, lambda at: work(at, iter(self.part(at))))

    def mapPartitions(self, work):
        return self.mapPartitionsWithIndex(lambda _, values: work(values))

    def map(self, work):
        return self.mapPartitions(lambda values: map(work, values))

    def flatMap(self, work):
        return self.mapPartitions(lambda values: chain.from_iterable(map(work, values)))

    def persist(self, _):
        return self

    def unpersist(self):
        return self

    def partitionBy(self, count, part_of):
        senders = random.Random(0).sample(range(self.count_of_parts), self.count_of_parts)

        def receive(at):
            return moved([p for s in senders for p in self.part(s) if part_of(p[0]) % count == at])

        return RDD(self.context, count, receive)

    def coalesce(self, count):
        assert count == 1
        # On Spark, a task would build each missing part itself, and keep it on its own disk.
        assert self.part.cache_info().currsize == self.count_of_parts
        return RDD(self.context, 1, lambda _: moved(self.collect()))

    def cartesian(self, other):
        assert other.count_of_parts == 1
        return self.mapPartitions(lambda values: product(values, other.part(0)))

    def collect(self):
        return [value for at in range(self.count_of_parts) for value in self.part(at)]

    def count(self):
        return len(self.collect())

    def toLocalIterator(self):
        return iter(self.collect())


class Session:
    defaultParallelism = 2

    def __init__(self, block_size):
        self.sparkContext, self.conf = self, {"spark.suchlike.blockSize": str(block_size)}

    def broadcast(self, value):
        return SimpleNamespace(value=moved(value))

    def parallelize(self, values, count):
        bounds = [len(values) * at // count for at in range(count + 1)]
        return RDD(self, count, lambda at: values[bounds[at] : bounds[at + 1]])

    def createDataFrame(self, rdd, _):
        def map_in_arrow(work, _):
            batch = pa.record_batch({"b": [cell for (cell,) in rdd.collect()]})
            return pl.DataFrame(pa.Table.from_batches(work([batch])))

        return SimpleNamespace(mapInArrow=map_in_arrow)
