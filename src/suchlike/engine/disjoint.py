"""Finds the best candidates that share nothing with a query, without visiting them all.

All their sums are 0, so their order follows from the statistics alone and is shared by many
queries. Each query follows its ordering until it has k candidates that it did not touch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import Integers
from suchlike.engine.terms import PerCandidate, PerQuery, Score, evaluate, leaves

_BATCH = 1 << 18  # scores worked out at once


class Orderings(NamedTuple):
    """An ordering lists runs of candidates that score alike, best first. One row per score."""

    runs: NDArray[np.int32]  # all the orderings, joined; a run is known by its first candidate
    begins: NDArray[np.int64]  # score × query: where in `runs` its ordering begins
    lengths: NDArray[np.int64]
    run_ends: NDArray[np.int32]  # score × first candidate of a run


def plan_orderings(
    scores: Sequence[Score], queries: Integers, order: NDArray[np.int32]
) -> Orderings:
    scores = [score for score in scores if score.least == 0 and len(order) and len(queries)]
    runs = [np.empty(0, np.int32)]
    begins = np.empty((len(scores), len(queries)), np.int64)
    lengths = np.empty(len(scores), np.int64)
    run_ends = np.empty((len(scores), len(order)), np.int32)
    for row, score in enumerate(scores):
        plan = _by_class if score.disjoint_trend is None else _by_trend
        firsts, orderings, ordering_of_query = plan(score, queries, order)
        begins[row] = sum(map(len, runs)) + ordering_of_query * len(firsts)
        lengths[row] = len(firsts)
        run_ends[row, firsts] = np.append(firsts[1:], len(order))
        runs.append(orderings.astype(np.int32).ravel())
    return Orderings(np.concatenate(runs), begins, lengths, run_ends)


def _by_class(
    score: Score, queries: Integers, order: NDArray[np.int32]
) -> tuple[Integers, Integers, Integers]:
    """One ordering for each class of queries with equal statistics. Exact for any formula."""
    firsts = np.flatnonzero(
        changes([s.values[order] for s in leaves(PerCandidate, score.term)], len(order))
    )
    statistics = [statistic.values[queries] for statistic in leaves(PerQuery, score.term)]
    by_class = np.lexsort(statistics) if statistics else np.arange(len(queries))
    begins_class = changes([statistic[by_class] for statistic in statistics], len(queries))
    class_of_query = np.empty(len(queries), np.int64)
    class_of_query[by_class] = begins_class.cumsum() - 1
    examples = queries[by_class[begins_class], np.newaxis]
    orderings = np.empty((len(examples), len(firsts)), np.int32)
    step = _BATCH // len(firsts) + 1
    for start in range(0, len(examples), step):
        batch = evaluate(score.term, lambda _: 0.0, examples[start : start + step], order[firsts])
        orderings[start : start + step] = firsts[np.argsort(-batch, axis=1, kind="stable")]
    return firsts, orderings, class_of_query


def _by_trend(
    score: Score, queries: Integers, order: NDArray[np.int32]
) -> tuple[Integers, Integers, Integers]:
    """Three orderings: up the trend, down it, and in tie order for a query that it leaves level."""
    assert score.disjoint_trend is not None
    trend = score.disjoint_trend[order]
    orderings = np.argsort([trend, -trend, trend * 0], axis=1, kind="stable")  # NaN goes last
    ends = evaluate(score.term, lambda _: 0.0, queries[:, np.newaxis], order[orderings[:2, 0]])
    ordering_of_query = np.select([ends[:, 0] > ends[:, 1], ends[:, 0] < ends[:, 1]], [0, 1], 2)
    return np.arange(len(order)), orderings, ordering_of_query


def changes(statistics: list[NDArray[np.float64]], size: int) -> NDArray[np.bool_]:
    """Where any statistic differs from the position before, NaN being equal to NaN."""
    changes = np.zeros(size, np.bool_)
    changes[:1] = True
    for statistic in statistics:
        bits = statistic.view(np.int64)
        changes[1:] |= bits[1:] != bits[:-1]
    return changes
