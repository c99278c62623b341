"""Chooses how to accumulate, from the shape of the data. The thread count plays no part."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.engine.dense_blocks import Encoding
from suchlike.engine.head import BLOCK
from suchlike.engine.statistics import column_sizes, column_totals_by_row
from suchlike.engine.terms import Sum

HEAD_BYTES = 128 << 20
PANEL_BYTES = 256 << 20  # of all threads together

# Rough nanoseconds on one core. They only need to be right relative to each other.
_PER_QUERY = 2500
_PER_ENTRY = 10  # finding a query entry's inverted list
_PER_POSTING = 1.0
_PER_TRACKED_POSTING = 1.5
_PER_TOUCHED = 3.0
_PER_SCANNED = 1.0
_PER_HEAD_SUM = 0.8  # writing it and reading it back
_PER_MIRRORED_SUM = 0.8
_PER_SCATTERED = 5.0


@dataclass(frozen=True)
class Plan:
    """Either track the candidates that each query touches, or scan them all.

    A scan can take its first blocks of candidates from dense panels, a band of queries at a time.
    """

    costs: NDArray[np.float64]  # of sweeping each query
    scan: bool = False
    blocks: int = 0
    band: int = 0
    mirrored: bool = False
    panel_cost: float = 0.0

    @property
    def cost(self) -> float:
        return float(self.costs.sum()) + self.panel_cost


@dataclass(frozen=True)
class Job:
    """What the planner knows about a search."""

    queries: CSR
    candidates: CSR
    candidate_sizes: Integers
    order: NDArray[np.int32]  # of the allowed candidates
    sums: Sequence[Sum]
    visited: NDArray[np.int64]  # postings that each query would visit with no head
    encodings: Callable[[], Sequence[Encoding]] | None  # None if there can be no panels


def choose(job: Job) -> Plan:
    return min(options(job), key=lambda plan: plan.cost)


def options(job: Job, *, every: bool = False) -> Iterator[Plan]:
    """The plans worth costing; with `every`, also those that a quick bound rules out."""
    n, sums, band = len(job.order), len(job.sums), max(len(job.queries), 1)
    fixed = _PER_QUERY + _PER_ENTRY * sums * job.queries.sizes()
    touched = -n * np.expm1(job.visited * (-0.7 / max(n, 1)))
    tracking = Plan(
        fixed + sums * _PER_TRACKED_POSTING * job.visited + _PER_TOUCHED * touched, band=band
    )
    yield tracking
    scanning = _PER_SCANNED * n * len(job.queries)
    if every or scanning < tracking.cost:
        yield Plan(
            fixed + sums * _PER_POSTING * job.visited + _PER_SCANNED * n, scan=True, band=band
        )
    # Even costing the panels takes a pass over the candidates.
    promising = every or scanning + 10 * len(job.candidates.indices) < tracking.cost
    if promising and n and job.encodings:
        yield from _with_head(job, job.encodings(), fixed + _PER_SCANNED * n)


def _with_head(job: Job, encodings: Sequence[Encoding], fixed: Floats) -> Iterator[Plan]:
    """The best plan with a plain head, and the best with a mirrored one."""
    if job.candidates.width * max(encoding.line_bytes for encoding in encodings) > PANEL_BYTES:
        return
    n, sums, queries = len(job.order), len(job.sums), len(job.queries)
    wide = any(encoding.wide for encoding in encodings)
    per_cell = sum(encoding.nanoseconds for encoding in encodings)
    itself = job.queries is job.candidates and n == queries
    visited = (
        job.visited if itself else column_totals_by_row(job.candidates, column_sizes(job.queries))
    )

    # Every array from here on has one element for each possible number of blocks.
    heads = np.arange(BLOCK, n + BLOCK, BLOCK)
    last = np.minimum(heads, n) - 1
    head_entries = job.candidate_sizes[job.order].cumsum()[last]
    tail_shares = 1 - visited[job.order].cumsum()[last] / max(job.visited.sum(), 1)
    tail = sums * _PER_POSTING * tail_shares  # per posting that a query would visit with no head
    scattering = sums * _PER_SCATTERED * head_entries

    bands = np.clip(HEAD_BYTES // (heads * sums * (8 if wide else 4)), 1, max(queries, 1))
    panels = heads * (per_cell * len(job.queries.indices) + sums * _PER_HEAD_SUM * queries)
    panels += np.ceil(queries / bands) * scattering
    best = int((panels + tail * job.visited.sum()).argmin())
    yield Plan(
        fixed + tail[best] * job.visited, True, best + 1, int(bands[best]), False, panels[best]
    )

    if not itself or wide or not all(total.symmetric for total in job.sums):
        return
    held = sums * BLOCK * (n + BLOCK - heads).cumsum()
    below = len(job.queries.indices) - np.concatenate([[0], head_entries[:-1]])
    panels = (
        per_cell * BLOCK * below.cumsum() + (_PER_HEAD_SUM + _PER_MIRRORED_SUM) * held + scattering
    )
    if fitting := int((4 * held <= HEAD_BYTES).sum()):
        best = int((panels + tail * tail_shares * job.visited.sum())[:fitting].argmin())
        costs = fixed + tail[best] * job.visited
        costs[job.order[: heads[best]]] = _PER_QUERY + _PER_SCANNED * n
        yield Plan(costs, True, best + 1, queries, True, panels[best])
