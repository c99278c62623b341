"""Exact top-k for scores that come as dense blocks: a few queries against every object."""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR, Floats, Integers
from suchlike.engine.results import Lists
from suchlike.engine.search import tie_order
from suchlike.engine.select import LANES, LARGEST, SMALLEST, Scratch, select

Adjust = Callable[[Integers, Floats], None]

_BLOCK_CELLS = 1 << 22
_MAX_QUERIES = 256

_limits: list[Any] = []  # one for each context that is open, on any thread
_limits_lock = threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """A context in which BLAS uses one thread, since its rounding depends on how many it has."""
    with _limits_lock:
        _limits.append(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
        _hand_back_control()
    try:
        yield
    finally:
        with _limits_lock:  # whoever leaves last restores what the first found
            _limits.pop().restore_original_limits()
            _hand_back_control()


def _hand_back_control() -> None:
    """threadpoolctl ignores other threads' limits until the last to set one leaves a block."""
    with _libraries(len(sys.modules)).limit():
        pass


@functools.lru_cache(1)
def _libraries(modules: int) -> Any:
    """Sought anew after any import, since SciPy brings a BLAS of its own."""
    return ThreadpoolController()


@dataclass(frozen=True, eq=False)
class Dense:
    """A signal made of a function that scores some queries against every object.

    `block(queries)` returns a new array of queries × objects, NaN where a pair has no score.
    Several threads call it at once, with batches that do not depend on how many they are.
    """

    block: Callable[[Integers], Floats]
    popularity: Integers  # of each object: ties go to the more popular, then to the lower number
    positive: bool = False  # list only scores above 0
    outside: bool = False  # queries are numbered apart from the objects, so none is left out
    batch: int | None = None  # queries in a block; by default, about 16 MB of scores
    prepare: Callable[[int], object] | None = None  # gets the thread count before any block
    # A cheaper way to score (queries, candidates) than through whole blocks.
    pairs: Callable[[Integers, Integers], Floats] | None = None

    def adjusted(self, adjust: Adjust) -> Self:
        """The signal after `adjust(queries, scores)` has changed each block in place."""

        def block(queries: Integers) -> Floats:
            scores = self.block(queries)
            adjust(queries, scores)
            return scores

        return replace(self, block=block, pairs=None)

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: NDArray[np.bool_] | None = None,
        threads: int | None = None,
    ) -> CSR:
        size, order = len(self.popularity), tie_order(self.popularity)
        order = order if allowed is None else order[allowed[order]]
        asked = np.arange(size) if queries is None else queries
        k = min(k, len(order))
        lists = Lists.of(np.full(len(asked), k), 1)
        numbers = np.arange(len(order) + -len(order) % LANES, dtype=np.int32)
        floor = SMALLEST if self.positive else -np.inf

        def keep_best(first: int, scores: NDArray[np.float32]) -> None:
            if not self.outside:
                scores[np.arange(len(scores)), asked[first : first + len(scores)]] = np.nan
            row = np.full(len(numbers), np.nan, np.float32)
            _select(scores, first, order, numbers, row, floor, k, Scratch.for_lists_of(k), lists)

        if k:
            self._each_block("Finding neighbours", asked, keep_best, threads)
        return lists.packed(0, size)

    def score(
        self, queries: Integers, candidates: Integers, threads: int | None = None
    ) -> NDArray[np.float32]:
        if self.pairs is not None:
            self._prepare(threads)
            return self.pairs(queries, candidates).clip(-LARGEST, LARGEST).astype(np.float32)
        distinct, row_of = np.unique(queries, return_inverse=True)
        by_query = np.argsort(row_of)
        rows, results = row_of[by_query], np.empty(len(queries), np.float32)

        def look_up(first: int, scores: NDArray[np.float32]) -> None:
            wanted = by_query[slice(*rows.searchsorted([first, first + len(scores)]))]
            results[wanted] = scores[row_of[wanted] - first, candidates[wanted]]

        self._each_block("Scoring pairs", distinct, look_up, threads)
        return results.clip(-LARGEST, LARGEST)

    def _prepare(self, threads: int | None) -> None:
        if self.prepare is not None and len(self.popularity):
            with serial_blas():
                self.prepare(pool.thread_count(threads))

    def _each_block(
        self,
        title: str,
        queries: Integers,
        use: Callable[[int, NDArray[np.float32]], None],
        threads: int | None,
    ) -> None:
        self._prepare(threads)
        size = len(self.popularity)
        batch = self.batch or min(_BLOCK_CELLS // max(size, 1) + 1, _MAX_QUERIES)

        def work(first: int) -> int:
            some = queries[first : first + batch]
            with np.errstate(all="ignore"):
                scores = np.ascontiguousarray(self.block(some), np.float32)
            assert scores.shape == (len(some), size)
            use(first, scores)
            return len(some)

        with serial_blas(), progress.task(title, len(queries)) as advance:
            for done in pool.as_done(
                work, range(0, len(queries), batch), pool.thread_count(threads)
            ):
                advance(done)


@kernel
def _select(
    block: NDArray[Any],
    first: int,
    order: NDArray[Any],
    numbers: NDArray[Any],
    padded_row: NDArray[Any],
    floor: float,
    k: int,
    scratch: Scratch,
    lists: Lists,
) -> None:
    names, row = at(order, 0), at(padded_row, 0)
    for query in range(first, first + len(block)):
        scores, room = at(block, (query - first) * block.shape[1]), lists.room[query]
        for place in range(len(order)):
            row[place] = scores[names[place]]
        best_names, best_scores = at(lists.candidates, room), at(lists.scores, room)
        at(lists.sizes, 0)[query] = select(
            row, at(numbers, 0), len(numbers), floor, k, scratch, names, best_names, best_scores
        )
