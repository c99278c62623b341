"""SimListMKL's objective over many lists, and the early stopping that watches it."""

import numpy as np

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import Floats
from suchlike.ranking import pairs
from suchlike.ranking.lists import Lists, Matrix, Vector

# The Hessian of a badly misordered pair vanishes while its gradient does not.
_MIN_HESSIAN = 1e-6


class Objective:
    """Called with the rows' scores, it fills `gradients` and `hessians` and returns MAP."""

    def __init__(self, lists: Lists, threads: int) -> None:
        self.gradients = np.empty(len(lists.rows), np.float32)
        self.hessians = np.empty(len(lists.rows), np.float32)
        self._lists, self._chunks, self._threads = lists, lists.chunks(), threads
        self._scratch = pool.Spares(lambda: lists.scratch(pairs.SCRATCH_ARRAYS))

    def __call__(self, scores: Floats) -> float:
        scores = np.ascontiguousarray(scores, np.float64)

        def work(chunk: tuple[int, int]) -> float:
            with self._scratch.borrow() as scratch:
                return _derivatives(
                    self._lists, *chunk, scores, self.gradients, self.hessians, scratch
                )

        return sum(pool.each(work, self._chunks, self._threads)) / (len(self._lists.starts) - 1)


class Validation:
    """Held-out lists, which say when to stop and which round to keep."""

    def __init__(self, X: Matrix, lists: Lists, patience: int, threads: int) -> None:
        self.X = X[lists.rows]
        self.best_round, self._best_map, self._round = 0, -1.0, 0
        # Ties count against the learner, or an early round that barely decides could look best.
        ends = np.repeat(lists.starts[:-1] + lists.starts[1:] - 1, lists.sizes())
        worst_first = lists._replace(shuffled=ends - np.arange(len(ends)))
        self._objective, self._patience = Objective(worst_first, threads), patience

    def should_stop(self, scores: Floats) -> bool:
        """Record the scores of `X` after one more round. True once patience has run out."""
        self._round += 1
        if (reached := self._objective(scores)) > self._best_map:
            self.best_round, self._best_map = self._round, reached
        return self._round - self.best_round >= self._patience


@kernel
def _derivatives(
    lists: Lists,
    first: int,
    last: int,
    scores: Floats,
    gradients: Vector,
    hessians: Vector,
    scratch: Matrix,
) -> float:
    precisions = 0.0
    for number in range(first, last):
        start, stop = lists.starts[number], lists.starts[number + 1]
        for i in range(stop - start):
            pairs.part(scratch, pairs.SCORES)[i] = at(scores, start)[i]
        precisions += pairs.precision_lambdas(lists, number, scratch)
        for i in range(stop - start):
            at(gradients, start)[i] = -pairs.part(scratch, pairs.LAMBDAS)[i]
            hessian = pairs.part(scratch, pairs.HESSIANS)[i]
            at(hessians, start)[i] = max(hessian, np.float32(_MIN_HESSIAN))
    return precisions
