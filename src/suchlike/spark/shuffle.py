"""The few ways in which data moves between tasks.

Each partition holds a few large values, made of whole arrays, so Spark does nothing for each
event. Values arrive in a fixed order, so a task that runs again gives the same result.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import itemgetter
from typing import Any, TypeVar

from pyspark import RDD, SparkContext, StorageLevel, TaskContext
from pyspark.sql import SparkSession

from suchlike.core.errors import InputError

Held = TypeVar("Held")
Sent = TypeVar("Sent")
Result = TypeVar("Result")

BLOCK_SIZE = "spark.suchlike.blockSize"
_DEFAULT_BLOCK_SIZE = 10_000_000  # events, and places in lists
_FAN_IN = 8


def block_size() -> int:
    given = str(SparkSession.active().conf.get(BLOCK_SIZE, str(_DEFAULT_BLOCK_SIZE)))
    if not given.isdecimal() or not int(given):
        raise InputError(f"{BLOCK_SIZE} must be a whole number, such as 20000000, not {given!r}.")
    return int(given)


def parts_for(size: float, context: SparkContext) -> int:
    """Enough parts that each fits a block; more where that fills idle cores and is worth it."""
    needed, cores = size / block_size(), context.defaultParallelism
    return max(1, min(math.ceil(needed / cores) * cores, math.ceil(32 * needed)))


def cores() -> int:
    """Those of the running task."""
    task = TaskContext.get()
    return max(1, int(task.cpus())) if task else 1


def kept(values: "RDD[Held]") -> "RDD[Held]":
    """On the executors' disks, from which a lost partition is worked out again."""
    return values.persist(StorageLevel.DISK_ONLY)


def exchange(
    values: "RDD[Held]", parts: int, send: Callable[[int, Held], Iterable[tuple[int, Sent]]]
) -> "RDD[list[Sent]]":
    """For each part, one list of what was sent to it. `send` is told its own part's number."""

    def post(sender: int, held: Iterable[Held]) -> Iterator[tuple[int, Any]]:
        for to, sent in chain.from_iterable(send(sender, value) for value in held):
            yield to, (sender, sent)

    def deliver(posted: Iterable[tuple[int, Any]]) -> Iterator[list[Sent]]:
        # One sender's values keep their order by themselves.
        if received := sorted(map(itemgetter(1), posted), key=itemgetter(0)):
            yield list(map(itemgetter(1), received))

    return values.mapPartitionsWithIndex(post).partitionBy(parts, int).mapPartitions(deliver)


def stream_against(
    values: "RDD[Held]", others: "RDD[Sent]", work: Callable[[Held, Iterator[Sent]], Result]
) -> "RDD[Result]":
    """Gives each part's one value all the others, one at a time, so that few are ever held."""
    # Built beforehand. Or the first task on each executor would build them all, on its own disk.
    kept(others).count()

    def stream(pairs: Iterable[tuple[Held, Sent]]) -> Iterator[Result]:
        pairs = iter(pairs)
        for value, first in pairs:
            yield work(value, chain([first], map(itemgetter(1), pairs)))

    return values.cartesian(others.coalesce(1)).mapPartitions(stream)


def tree_reduce(values: "RDD[Held]", pool: Callable[[list[Held]], Held]) -> Held:
    """All the values as one, on the driver. Executors pool them first, a few at a time."""
    while (parts := values.getNumPartitions()) > 2:
        groups = math.ceil(parts / _FAN_IN)
        values = exchange(values, groups, lambda part, value: [(part // _FAN_IN, value)]).map(pool)
    return pool(values.collect())
