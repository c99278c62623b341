"""Chooses how to accumulate, from the shape of the data. The thread count plays no part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from suchlike.engine.panels import HEAD_STEP, Encoding
from suchlike.engine.statistics import column_sizes, column_totals_by_row
from suchlike.rows import Rows

PANEL_BYTES = 256 << 20

# Rough nanoseconds on one core. They only need to be right relative to each other.
_PER_QUERY = 2500
_PER_ENTRY = 10  # finding a query entry's inverted list
_PER_POSTING = 0.8
_PER_TRACKED_POSTING = 1.3
_PER_TOUCHED = 3.0
_PER_SCANNED = 1.0
_PER_PANEL_BYTE = 0.2


@dataclass(frozen=True)
class Plan:
    """Either track the candidates that a query touches, or scan them all.

    A scan can hold the first `head` candidates in dense panels.
    """

    scan: bool
    head: int
    costs: NDArray[np.float64]  # per query, in nanoseconds


def choose(
    queries: Rows,
    postings: NDArray[np.int64],
    candidates: Rows,
    order: NDArray[np.int32],
    sums: int,
    encodings: Callable[[], Sequence[Encoding]],
) -> Plan:
    """`postings` is how many each query would meet with no head. No encodings means no panels."""
    n, sizes = len(order), queries.sizes()
    fixed = _PER_QUERY + _PER_ENTRY * sums * sizes
    touched = -n * np.expm1(-0.7 * postings / max(n, 1))
    tracking = fixed + sums * _PER_TRACKED_POSTING * postings + _PER_TOUCHED * touched
    plans = [Plan(False, 0, tracking)]
    plans.append(Plan(True, 0, fixed + sums * _PER_POSTING * postings + _PER_SCANNED * n))
    # Panels pay only for a job that is far larger than building them.
    promising = tracking.sum() > _PER_SCANNED * n * len(queries) + 10 * len(candidates.indices)
    if promising and (shapes := [encoding.shape for encoding in encodings()]):
        head_bytes = candidates.width * sum(shape.cell().itemsize for shape in shapes)
        per_cell = sum(shape.nanoseconds for shape in shapes)
        met = postings
        if queries is not candidates or n < len(candidates):
            met = column_totals_by_row(candidates, column_sizes(queries))
        met = np.concatenate([[0], met[order].cumsum()])
        heads = np.arange(0, min(n + HEAD_STEP - 1, PANEL_BYTES // head_bytes) + 1, HEAD_STEP)
        tail_shares = 1 - met[np.minimum(heads, n)] / max(met[-1], 1)
        costs = sums * _PER_POSTING * met[-1] * tail_shares + heads * (
            per_cell * len(queries.indices) + _PER_PANEL_BYTE * head_bytes + 0.3 * len(queries)
        )
        best = int(costs.argmin())
        tail = sums * _PER_POSTING * tail_shares[best] * postings
        dense = per_cell * heads[best] * sizes
        plans.append(Plan(True, int(heads[best]), fixed + tail + dense + _PER_SCANNED * n))
    return min(plans, key=lambda plan: plan.costs.sum())
