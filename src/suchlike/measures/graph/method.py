"""What the costly measures share: an estimate before the work, and work put off until needed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from suchlike import memory, progress
from suchlike.engine.dense import Dense
from suchlike.measures.objects import Objects
from suchlike.rows import Rows

Result = TypeVar("Result")

_LONG = 60  # seconds


class Cost(NamedTuple):
    """Of every object's list, on one core."""

    seconds: float
    bytes: float


@dataclass(frozen=True)
class Method:
    """A measure's `build`. Both functions take the rows and the measure's parameters."""

    title: str
    signal: Callable[..., Dense]
    cost: Callable[..., Cost]
    instead: str = "Use rp3beta, whose memory grows only with the events."

    def __call__(self, objects: Objects, rows: Rows, **settings: float) -> Dense:
        cost = self.cost(rows, **settings)
        work = f"{self.title} on {len(rows):,} {'users' if objects.are_users else 'items'}"
        memory.require(cost.bytes, work, self.instead)
        if cost.seconds > _LONG:
            progress.note(f"{work} takes about {cost.seconds / 60:,.0f} min of one core's time.")
        return self.signal(rows.with_values(None), **settings)


class Prepared(Generic[Result]):
    """Work that is done once, by the first query, which knows how many threads it may use."""

    value: Result

    def __init__(self, make: Callable[[int], Result]) -> None:
        self._make, self._lock = make, threading.Lock()

    def __call__(self, threads: int) -> None:
        with self._lock:
            if not hasattr(self, "value"):
                self.value = self._make(threads)
