"""SimTripletSVM: a ranking SVM, trained by cutting planes."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.ranking import pairs
from suchlike.ranking.linear import LinearRanker, score_list, weight_gradient
from suchlike.ranking.lists import Lists, Matrix, Vector

Doubles = NDArray[np.float64]

_MAX_DUAL_STEPS = 20_000


@dataclass(eq=False, repr=False)
class SimTripletSVM(LinearRanker):
    """Minimises ½‖w‖² + C × the mean hinge loss of the triplets (Joachims, 2006).

    It stops within C × `tolerance` of the optimum, or after `iterations` planes.
    """

    tag = "SimTripletSVM"

    C: float = 10.0
    _: KW_ONLY
    iterations: int = 200
    tolerance: float = 1e-3

    def _rounds(self, features: Matrix, lists: Lists) -> Iterator[Vector]:
        threads = pool.thread_count(self.threads)
        chunks, triplets = lists.chunks(), lists.triplets()

        def violations(weights: Vector, chunk: tuple[int, int]) -> Doubles:
            sums, scratch = np.zeros(len(weights) + 1), lists.scratch(pairs.SCRATCH_ARRAYS)
            _violations(features, lists, *chunk, weights, sums, scratch, np.empty_like(weights))
            return sums

        def plane_at(weights: Vector) -> Doubles:
            """(a, b) such that the loss is at least b − a·w everywhere, and equal to it here."""
            parts = list(pool.each(partial(violations, weights), chunks, threads))
            return np.asarray(np.sum(parts, axis=0) / triplets)

        best = np.zeros(features.shape[1], np.float32)
        # The plane "loss ≥ 0" takes up the slack, so the dual's variables sum to exactly C.
        planes = np.stack([np.zeros(len(best) + 1), plane_at(best)])
        dual, least = np.array([self.C, 0.0]), np.inf
        while True:
            slopes, heights = planes[:, :-1], planes[:, -1]
            products = np.einsum("ik,jk->ij", slopes, slopes)
            gains = heights - (products * dual).sum(axis=1)
            _solve_dual(products, gains, dual, self.tolerance / 10)
            exact = (dual[:, None] * slopes).sum(axis=0)
            weights, penalty = exact.astype(np.float32), (exact**2).sum() / 2
            plane = plane_at(weights)
            reached = penalty + self.C * (plane[-1] - (plane[:-1] * exact).sum())
            if not reached >= least:  # The objective does not fall at every round.
                best, least = weights, reached
            yield best
            if least - ((dual * heights).sum() - penalty) <= self.C * self.tolerance:
                return
            planes, dual = np.vstack([planes, plane]), np.append(dual, 0)


@kernel
def _violations(
    features: Matrix,
    lists: Lists,
    first: int,
    last: int,
    weights: Vector,
    sums: Doubles,
    scratch: Matrix,
    direction: Vector,
) -> None:
    """Sum better − worse over the triplets with a margin under 1. Their count comes last."""
    for number in range(first, last):
        score_list(features, lists, number, at(weights, 0), scratch)
        at(sums, len(weights))[0] += pairs.hinge_lambdas(lists, number, scratch)
        weight_gradient(features, lists, number, scratch, at(direction, 0))
        for k in range(len(weights)):
            at(sums, k)[0] += at(direction, k)[0]


@kernel
def _solve_dual(products: Doubles, gains: Doubles, dual: Doubles, tolerance: float) -> None:
    """Move weight between two planes at a time (SMO). `gains` is the dual's gradient."""
    for _ in range(_MAX_DUAL_STEPS):
        up = 0
        for plane in range(len(dual)):
            if gains[plane] > gains[up]:
                up = plane
        down, step, most = -1, 0.0, 0.0
        for plane in range(len(dual)):
            gap = gains[up] - gains[plane]
            if dual[plane] > 0 and gap > tolerance:
                curve = products[up, up] - 2 * products[up, plane] + products[plane, plane]
                ideal = gap / max(curve, 1e-300)
                if ideal * gap > most:
                    down, step, most = plane, min(ideal, dual[plane]), ideal * gap
        if down < 0:
            return
        at(dual, up)[0] += step
        at(dual, down)[0] -= step
        for plane in range(len(dual)):
            at(gains, plane)[0] -= step * (products[up, plane] - products[down, plane])
