"""Runs serial kernels side by side, a chunk at a time.

Unlike Numba's own `parallel=True`, this gives progress and Ctrl-C between chunks, and is safe
under fork and when called from several threads.
"""

import contextvars
from collections import deque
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


def as_done(
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    """As `each`, in any order. The caller is one of the threads, so none has to wake it."""
    tasks = list(tasks)
    if (count := min(threads, len(tasks)) - 1) < 1:
        yield from map(work, tasks)
        return
    waiting, done = iter(tasks), deque[Result]()

    def help_out() -> None:
        try:
            for task in waiting:
                done.append(work(task))
        finally:
            deque(waiting, 0)  # drops those that an error has left

    with ThreadPoolExecutor(count) as pool:
        try:
            helpers = [pool.submit(contextvars.copy_context().run, help_out) for _ in range(count)]
            for task in waiting:
                yield work(task)
                while done:
                    yield done.popleft()
        finally:
            deque(waiting, 0)
    for helper in helpers:
        helper.result()
    yield from done


def run(work: Callable[[Task], object], tasks: Iterable[Task], threads: int) -> None:
    """Run the tasks as `as_done` does, and drop their results."""
    for _ in as_done(work, tasks, threads):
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

    def take(self) -> Memory:
        try:
            return self._idle.pop()
        except IndexError:
            return self._make()

    def put_back(self, memory: Memory) -> None:
        self._idle.append(memory)

    @contextmanager
    def borrow(self) -> Iterator[Memory]:
        memory = self.take()
        yield memory
        self.put_back(memory)
