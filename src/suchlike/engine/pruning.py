"""Finds the counts at which a rarer candidate always scores higher.

Under most measures, of two candidates that share equally much with a query, the rarer wins. So of
all that share just one column, only the k rarest need a score, and likewise for two, three and
so on. No measure declares this: the formula is tried on every pair of sizes in the data.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import Integers
from suchlike.engine.byte_counts import BYTE_RANGE
from suchlike.engine.disjoint import changes
from suchlike.engine.plan import Job
from suchlike.engine.program import Program
from suchlike.engine.terms import Score, Term, evaluate

_MAX_COUNTS = 3
_POSTINGS_PER_CHECK = 40  # keeps the checks to a few percent of the work
_POSTINGS_PER_CANDIDATE = 10  # with fewer, even sorting them into runs costs too much
_MAX_CANDIDATES = 1 << 24  # their places are compared as float32
_BATCH = 1 << 16  # scores worked out at once
_MARGIN = 1e-6  # since the kernel rounds in its own way


class Pruning(NamedTuple):
    highest: NDArray[np.uint8]  # for each query, the highest count that may be pruned, or 0
    run_starts: NDArray[np.int32]  # for each candidate, the first that has the same statistics

    @classmethod
    def none(cls, queries: int) -> "Pruning":
        return cls(np.zeros(queries, np.uint8), np.empty(0, np.int32))


def plan_pruning(
    job: Job, scores: Sequence[Score], program: Program, numbers: Integers, least: int
) -> Pruning:
    """Find the counts that each query may prune. `numbers` are the queries' row numbers.

    `least` is the lowest count that is listed, or 0 if the sum is not a byte count.
    """
    order, postings = job.order, int(job.visited.sum())
    if not least or not 0 < len(order) < min(postings // _POSTINGS_PER_CANDIDATE, _MAX_CANDIDATES):
        return Pruning.none(len(numbers))
    terms = [score.term for score in scores]

    p, q = job.queries.sizes(), job.candidate_sizes[order]
    example_of_size = np.full(p.max() + 1, -1)
    example_of_size[p] = numbers
    for bits in program.per_query.view(np.int64):
        if (bits[numbers] != bits[example_of_size][p]).any():
            return Pruning.none(len(numbers))
    sizes = np.flatnonzero(example_of_size >= 0)
    (firsts,) = changes([*program.per_candidate, q.astype(np.float64)], len(order)).nonzero()
    if (np.diff(q[firsts]) > 0).any():
        return Pruning.none(len(numbers))

    affordable = int(postings / (_POSTINGS_PER_CHECK * len(sizes) * len(firsts) * len(terms)))
    highest, holds = np.zeros(len(example_of_size), np.uint8), np.ones(len(sizes), np.bool_)
    for count in range(least, min(least + min(affordable, _MAX_COUNTS), BYTE_RANGE - 1)):
        able = order[firsts[q[firsts] >= count]]
        for term in terms:
            holds &= _rises(term, count, example_of_size[sizes], able)
        highest[sizes[holds]] = count
    return Pruning(highest[p], firsts.astype(np.int32).repeat(np.diff(firsts, append=len(order))))


def _rises(term: Term, count: int, queries: Integers, candidates: Integers) -> NDArray[np.bool_]:
    """For each query, whether each candidate scores above the one before."""
    rises = []
    for some in np.array_split(queries, len(queries) * len(candidates) // _BATCH + 1):
        scores = evaluate(term, lambda _: float(count), some[:, np.newaxis], candidates)
        with np.errstate(invalid="ignore", over="ignore"):
            rises.append((np.diff(scores) > _MARGIN * np.abs(scores[:, 1:])).all(axis=1))
    return np.concatenate(rises)
