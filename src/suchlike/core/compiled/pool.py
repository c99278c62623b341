"""Runs serial kernels side by side, a chunk at a time.

Unlike Numba's own `parallel=True`, this gives progress and Ctrl-C between chunks, and is safe
under fork and when called from several threads.
"""

import contextvars
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from suchlike.core import resources
from suchlike.core.errors import whole_number

Task = TypeVar("Task")
Result = TypeVar("Result")
Memory = TypeVar("Memory")


def thread_count(threads: int | None) -> int:
    """The threads asked for, or one for each core that this process may use."""
    return resources.cores() if threads is None else whole_number(threads, name="threads")


def each(work: Callable[[Task], Result], tasks: Iterable[Task], threads: int) -> Iterator[Result]:
    """The result of each task, in order. An error or Ctrl-C cancels those not yet begun."""
    tasks = list(tasks)
    if threads == 1 or len(tasks) <= 1:
        yield from map(work, tasks)
        return
    context = contextvars.copy_context()  # it holds the progress reporter
    pool = ThreadPoolExecutor(min(threads, len(tasks)))
    try:
        yield from pool.map(lambda task: context.copy().run(work, task), tasks)
    finally:
        pool.shutdown(cancel_futures=True)


def run(work: Callable[[Task], object], tasks: Iterable[Task], threads: int) -> None:
    """Run the tasks as `each` does, and drop their results."""
    for _ in each(work, tasks, threads):
        pass


def split(cumulative: NDArray[Any], parts: int) -> list[tuple[int, int]]:
    """At most `parts` ranges of about equal cost; `cumulative[i]` is the cost before row i."""
    if parts <= 1:
        return [(0, len(cumulative) - 1)] * (len(cumulative) > 1)
    shares = np.linspace(0, cumulative[-1], parts + 1)[1:-1].astype(cumulative.dtype)
    return list(
        pairwise(sorted({0, *cumulative.searchsorted(shares).tolist(), len(cumulative) - 1}))
    )


class Spares(Generic[Memory]):
    """A pool of working memory that tasks borrow, so that there is at most one per thread."""

    def __init__(self, make: Callable[[], Memory]) -> None:
        self._make = make
        self._idle: list[Memory] = []

    @contextmanager
    def borrow(self) -> Iterator[Memory]:
        try:
            memory = self._idle.pop()
        except IndexError:
            memory = self._make()
        yield memory
        self._idle.append(memory)
