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
