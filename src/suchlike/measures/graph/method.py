"""What the graph measures share: a cost estimate before the work, and deferred setup."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core import memory
from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR, Integers
from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.engine.dense import Adjust, Dense

Mask = NDArray[np.bool_]
Result = TypeVar("Result")

_SLOW = 60  # seconds


class Cost(NamedTuple):
    """The estimated cost of finding every object's list, on one core."""

    seconds: float
    bytes: float


@dataclass(frozen=True, eq=False)
class SearchedSignal:
    """A dense signal whose `top_k` has a faster search than scoring every object."""

    dense: Dense
    search: Callable[[int, Integers, Mask | None, int], CSR]  # takes what `top_k` does

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: Mask | None = None,
        threads: int | None = None,
    ) -> CSR:
        queries = np.arange(len(self.dense.popularity)) if queries is None else queries
        return self.search(k, queries, allowed, thread_count(threads))

    def score(
        self, queries: Integers, candidates: Integers, threads: int | None = None
    ) -> NDArray[np.float32]:
        return self.dense.score(queries, candidates, threads)

    def adjusted(self, adjust: Adjust) -> Dense:
        return self.dense.adjusted(adjust)


@dataclass(frozen=True)
class Method:
    """A measure's `build`. Both functions take the rows and the measure's parameters."""

    title: str
    signal: Callable[..., Dense | SearchedSignal]
    cost: Callable[..., Cost]
    instead: str = "Use rp3beta, whose memory grows only with the events."

    def __call__(
        self, objects: InteractionMatrix, rows: CSR, **settings: float
    ) -> Dense | SearchedSignal:
        cost = self.cost(rows, **settings)
        work = f"{self.title} on {len(rows):,} {'users' if objects.are_users else 'items'}"
        memory.require(cost.bytes, work, self.instead)
        if cost.seconds > _SLOW:
            progress.note(f"{work} takes about {cost.seconds / 60:,.0f} min of one core's time.")
        return self.signal(rows.with_values(None), **settings)


class Deferred(Generic[Result]):
    """A value that the first query computes, since only a query knows its thread count."""

    value: Result

    def __init__(self, make: Callable[[int], Result]) -> None:
        self._make, self._lock = make, threading.Lock()

    def __call__(self, threads: int) -> None:
        with self._lock:
            if not hasattr(self, "value"):
                self.value = self._make(threads)
