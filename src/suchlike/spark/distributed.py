"""A value in each of some parts, on the executors, and the few ways in which data moves on."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame

from suchlike.spark.cluster import Cells, Cluster

Held = TypeVar("Held")
Sent = TypeVar("Sent")
Result = TypeVar("Result")
_Work = Callable[[int, Iterator[Any]], Any]

_FAN_IN = 8


@dataclass(frozen=True, eq=False)
class Distributed(Generic[Held]):
    """Steps between two moves run in one task. A part whose value is None is passed over."""

    cluster: Cluster
    count: int  # of parts
    _cells: Cells | DataFrame
    _work: _Work  # that makes a part's value from what its cells hold
    _is_kept: bool = False  # whether the cells are

    @staticmethod
    def of(cluster: Cluster, values: Sequence[Result]) -> "Distributed[Result]":
        """From the driver. Every task is sent them all."""
        return Distributed(cluster, len(values), cluster.empty(len(values)), partial(_nth, values))

    @staticmethod
    def of_frame(cluster: Cluster, frame: DataFrame) -> "Distributed[Iterator[pa.RecordBatch]]":
        """Each partition's batches. Their number is not known, so an exchange must follow."""
        return Distributed(cluster, 0, frame, lambda _, batches: batches)

    def map(self, work: Callable[[Held], Result | None]) -> "Distributed[Result]":
        return self.map_numbered(lambda _, value: work(value))

    def map_numbered(self, work: Callable[[int, Held], Result | None]) -> "Distributed[Result]":
        step = partial(_then, self._work, work)
        return Distributed(self.cluster, self.count, self._cells, step, self._is_kept)

    def kept(self) -> "Distributed[Held]":
        """Worked out only once, however often it is used."""
        if self._is_final:
            return self
        return replace(self, _cells=self.cluster.keep(self._run()), _work=_first, _is_kept=True)

    def exchange(
        self, count: int, send: Callable[[int, Held], Iterable[tuple[int, Sent]]]
    ) -> "Distributed[list[Sent]]":
        """For each part, one list of what was sent to it. `send` is told its own part's number."""
        sending = partial(_then, self._work, send)
        cells = self.cluster.shuffle(self._cells, lambda *given: sending(*given) or (), count)
        return Distributed(self.cluster, count, cells, lambda _, received: [*received])

    def against(
        self, others: "Distributed[Sent]", work: Callable[[Held, Iterator[Sent]], Result | None]
    ) -> "Distributed[Result]":
        """Gives each part's value all the others, one at a time, so that few are ever held."""
        own = self if self._is_kept else self.kept()
        cells = self.cluster.followed_by(own._stored, others.kept()._stored)
        return Distributed(self.cluster, self.count, cells, partial(_against, own._work, work))

    def collect(self) -> list[Held]:
        return [*_present(self.cluster.collect(self._stored if self._is_final else self._run()))]

    def one_by_one(self) -> Iterator[Held]:
        return _present(self.cluster.one_by_one(self.kept()._stored))

    def reduce(self, pool: Callable[[list[Held]], Held]) -> Held:
        """All the values as one, on the driver. Executors pool many first, a few at a time."""
        values = self
        while values.count > _FAN_IN:
            groups = math.ceil(values.count / _FAN_IN)
            values = values.exchange(groups, lambda at, value: [(at // _FAN_IN, value)]).map(pool)
        return pool(values.collect())

    def to_frame(
        self, batches: Callable[[Held], Iterable[pa.RecordBatch]], schema: str
    ) -> DataFrame:
        work = self.map(batches)._work
        return self.cluster.to_frame(self._stored, lambda *given: iter(work(*given) or ()), schema)

    @property
    def _is_final(self) -> bool:
        return self._is_kept and self._work is _first

    @property
    def _stored(self) -> Cells:
        assert not isinstance(self._cells, DataFrame)
        return self._cells

    def _run(self) -> Cells:
        work = self._work
        return self.cluster.run(self._stored, lambda part, held: [(part, work(part, held))])


def _nth(values: Sequence[Any], part: int, _: object) -> Any:
    return values[part]


def _first(_: int, held: Iterator[Any]) -> Any:
    return next(held)


def _then(earlier: _Work, work: Callable[[int, Any], Any], part: int, held: Iterator[Any]) -> Any:
    value = earlier(part, held)
    return None if value is None else work(part, value)


def _against(own: _Work, work: Callable[..., Any], part: int, held: Iterator[Any]) -> Any:
    value = own(part, held)
    return None if value is None else work(value, _present(held))


def _present(values: Iterable[Any]) -> Iterator[Any]:
    return (value for value in values if value is not None)
