"""EASE, through the inverse for the objects or, if they are fewer, for their dimensions.

With X the rows and P the inverse of XX' + l2 × I, a score is -P(query, candidate) over
P(candidate, candidate). By Woodbury's identity, l2 × P is also I - X (X'X + l2 × I)⁻¹ X'.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR, Floats, Integers
from suchlike.engine.dense import Dense
from suchlike.engine.postings import transpose
from suchlike.engine.statistics import column_sizes, column_totals_by_row
from suchlike.measures.graph.inverse import TILE, invert_in_place
from suchlike.measures.graph.method import Cost, Deferred, Method

_BATCH = 64
_SMALL = 1000  # a matrix up to this size is inverted in float64, as is one conditioned worse than:
_WORST_CONDITION = 1e4


def _signal(rows: CSR, l2: float) -> Dense:
    cheaper = _direct_cost(rows, l2).seconds <= _woodbury_cost(rows, l2).seconds
    return (direct if cheaper else woodbury)(rows, l2)


def direct(rows: CSR, l2: float) -> Dense:
    def solve(threads: int) -> Floats:
        weights = _inverse(rows, l2, _precision(rows, len(rows), l2), threads)
        weights /= -weights.diagonal()
        np.fill_diagonal(weights, 0)
        return weights

    weights = Deferred(solve)
    return Dense(
        lambda queries: weights.value[queries],
        rows.sizes(),
        positive=True,
        prepare=weights,
        pairs=lambda queries, candidates: weights.value[queries, candidates],
    )


def woodbury(rows: CSR, l2: float) -> Dense:
    dtype = _precision(rows, rows.width, l2)
    matrix = rows.to_scipy().astype(dtype)

    def solve(threads: int) -> tuple[Floats, Floats]:
        inverse = _inverse(transpose(rows, threads), l2, dtype, threads)

        def diagonal(first: int) -> Any:
            some = matrix[first : first + _BATCH]
            return 1 - some.multiply(some @ inverse).sum(axis=1)

        return inverse, np.hstack([*pool.each(diagonal, range(0, len(rows), _BATCH), threads)])

    solved = Deferred(solve)

    def block(queries: Integers) -> Floats:
        inverse, diagonal = solved.value
        scores: Floats = np.divide((matrix @ (matrix[queries] @ inverse).T).T, diagonal, order="C")
        scores[np.arange(len(queries)), queries] = 0
        return scores

    return Dense(block, rows.sizes(), positive=True, batch=_BATCH, prepare=solved)


def _inverse(rows: CSR, l2: float, dtype: np.dtype[Any], threads: int) -> Floats:
    columns, gram = transpose(rows, threads), np.zeros((len(rows), len(rows)), dtype)

    def count(first: int) -> None:
        starts, counts = rows.indptr[first : first + TILE + 1], gram[first : first + TILE]
        _count_shared(starts, rows.indices, columns.indptr, columns.indices, first + TILE, counts)

    pool.run(count, range(0, len(rows), TILE), threads)
    gram[np.diag_indices(len(rows))] += l2
    invert_in_place(gram, threads)
    return gram


def _precision(rows: CSR, size: int, l2: float) -> np.dtype[Any]:
    # No eigenvalue exceeds the largest sum of a row (Gershgorin), and both sides have the same.
    largest = column_totals_by_row(rows, column_sizes(rows)).max(initial=0)
    return np.dtype(np.float64 if size <= _SMALL or largest / l2 > _WORST_CONDITION else np.float32)


def _cost_of_inverse(rows: CSR, others: Integers, size: int, l2: float) -> Cost:
    width = _precision(rows, size, l2).itemsize
    seconds = 4e-12 * width * size**3 + 5e-10 * float(np.square(others, dtype=float).sum())
    return Cost(seconds + 2e-9 * len(rows) ** 2, width * size * (size + 2 * TILE))


def _direct_cost(rows: CSR, l2: float) -> Cost:
    return _cost_of_inverse(rows, column_sizes(rows), len(rows), l2)


def _woodbury_cost(rows: CSR, l2: float) -> Cost:
    seconds, size = _cost_of_inverse(rows, rows.sizes(), rows.width, l2)
    products = len(rows.indices) * (len(rows) + 2 * rows.width)
    return Cost(seconds + 2.5e-10 * products, size + 16 * _BATCH * len(rows))


@kernel
def _count_shared(
    starts: NDArray[Any],
    indices: NDArray[Any],
    column_starts: NDArray[Any],
    members: NDArray[Any],
    stop: int,
    gram: NDArray[Any],
) -> None:
    """Compute some rows of XX', in the columns before `stop`."""
    others = at(members, 0)
    for row in range(len(gram)):
        counts = at(gram, row * gram.shape[1])
        for column in indices[starts[row] : starts[row + 1]]:
            for entry in range(column_starts[column], column_starts[column + 1]):
                if others[entry] >= stop:
                    break
                counts[others[entry]] += 1


EASE = Method(
    "EASE",
    _signal,
    lambda rows, l2: min(_direct_cost(rows, l2), _woodbury_cost(rows, l2)),
    "Use walk or rp3beta, whose memory grows only with the events.",
)
