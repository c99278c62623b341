import threading

import numpy as np
import pytest

from suchlike.core.compiled import pool
from suchlike.core.csr import running_total


def test_an_interruption_cancels_the_tasks_not_yet_begun():
    begun, never = [], threading.Event()

    def work(task):
        begun.append(task)
        if task == 0:
            raise KeyboardInterrupt
        never.wait(0.02)

    with pytest.raises(KeyboardInterrupt):
        pool.run(work, range(1000), threads=2)
    assert len(begun) < 1000


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_each_task_is_done_once_in_some_order(threads):
    pause = threading.Event().wait
    results = pool.as_done(lambda task: pause(1e-4) or task, range(100), threads)
    assert sorted(results) == list(range(100))


def test_an_error_on_another_thread_reaches_the_caller_and_cancels_the_rest():
    caller, begun, failing = threading.current_thread(), [], threading.Event()

    def work(task):
        begun.append(task)
        if threading.current_thread() is not caller:
            failing.set()
            raise MemoryError
        failing.wait()
        threading.Event().wait(0.01)

    with pytest.raises(MemoryError):
        pool.run(work, range(1000), threads=2)
    assert len(begun) < 1000


@pytest.mark.parametrize(
    ("costs", "parts", "expected"),
    [
        ([], 3, []),
        ([0, 0], 3, [(0, 2)]),
        ([4, 1, 1, 1, 1], 2, [(0, 1), (1, 5)]),
        ([1], 0, [(0, 1)]),
    ],
)
def test_split_covers_every_row_once(costs, parts, expected):
    assert pool.split(running_total(np.array(costs, int)), parts) == expected
