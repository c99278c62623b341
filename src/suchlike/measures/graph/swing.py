"""Swing, exactly: no cap on an item's users. For similar users, swap the two words.

A query's users join a batch at a time, one to a lane. A first pass over the batch's items counts
what each lane shares with each user so far. The counts become the weights of those pairs, and a
second pass adds up, for each item, the weights of the pairs that both hold it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.compiled import pool, simd
from suchlike.core.compiled.kernel import aligned_zeros, inner, kernel
from suchlike.core.compiled.simd import Lanes, Pointer, at, load, store
from suchlike.core.csr import CSR, Floats, Integers, running_total
from suchlike.engine.dense import Dense
from suchlike.engine.lists import rerank
from suchlike.engine.results import Lists
from suchlike.engine.statistics import column_sizes, column_totals_by_row
from suchlike.measures.graph.method import Cost, Mask, Method, SearchedSignal
from suchlike.measures.graph.steps import LANES, sides

_PAIRS_AT_ONCE = 1 << 21
_MIN_CHUNKS = 64  # so that threads share the work evenly, and progress shows


class _Graph(NamedTuple):
    item_starts: NDArray[np.int64]
    users: NDArray[np.int32]
    user_starts: NDArray[np.int64]
    items: NDArray[np.int32]
    user_weights: NDArray[np.float32]
    lane_numbers: NDArray[np.uint32]


class _Workspace(NamedTuple):
    """One thread's working memory. A user is numbered by position among the query's users."""

    holders: NDArray[np.int32]  # from each item's start: those of its users who have joined
    holder_counts: NDArray[np.int32]
    lanes_holding: NDArray[np.uint32]  # for each item, a bit for each lane
    batch_items: NDArray[np.int32]
    pairs: NDArray[np.float32]  # users × lanes: other items shared, then the pair's weight
    weights: NDArray[np.float32]
    scores: NDArray[np.float32]  # by item


def _signal(rows: CSR, alpha: float, beta: float) -> SearchedSignal:
    items, users = sides(rows)
    graph = _Graph(
        rows.indptr,
        rows.indices,
        users.rows.indptr,
        users.rows.indices,
        users.shares ** np.float32(beta),
        np.arange(LANES, dtype=np.uint32),
    )
    most_users = int(items.degrees.max(initial=0)) + LANES
    most_partners = _entries_met(rows).clip(max=len(rows)).astype(np.int64)
    spares = pool.Spares(
        lambda: _Workspace(
            holders=np.empty(len(rows.indices), np.int32),
            holder_counts=np.zeros(len(rows), np.int32),
            lanes_holding=np.zeros(len(rows), np.uint32),
            batch_items=np.empty(len(rows) + 1, np.int32),
            pairs=aligned_zeros(most_users * LANES, np.float32),
            weights=np.zeros(most_users, np.float32),
            scores=np.zeros(len(rows), np.float32),
        )
    )

    def partners(queries: Integers) -> CSR:
        """The items that score above 0, in no order."""
        lists = Lists.of(most_partners[queries] + 1, 1)
        with spares.borrow() as workspace:
            _swing(graph, queries.astype(np.int64), alpha + 1.0, workspace, lists)
        return lists.packed(0, len(rows))

    def block(queries: Integers) -> Floats:
        scores: Floats = partners(queries).to_scipy().toarray()
        scores[np.arange(len(queries)), queries] = np.nan
        return scores

    def search(k: int, queries: Integers, allowed: Mask | None, threads: int) -> CSR:
        def best(chunk: tuple[int, int]) -> CSR:
            found = partners(queries[slice(*chunk)])
            found = found if allowed is None else found.where(allowed[found.indices])
            advance(len(found))
            return rerank(found, k, items.degrees, 1)

        before = running_total(most_partners[queries])
        chunks = pool.split(before, max(before[-1] // _PAIRS_AT_ONCE, _MIN_CHUNKS))
        with progress.task("Finding neighbours", len(queries)) as advance:
            return CSR.stacked([CSR.blank(0, len(rows)), *pool.each(best, chunks, threads)])

    return SearchedSignal(Dense(block, items.degrees, positive=True, batch=LANES), search)


def _entries_met(rows: CSR) -> NDArray[np.float64]:
    """For each item, the length of all its users' histories."""
    return column_totals_by_row(rows, column_sizes(rows)).astype(np.float64)


def _cost(rows: CSR, alpha: float, beta: float) -> Cost:
    met = _entries_met(rows)
    vectors = float((met * rows.sizes()).sum()) / (2 * LANES)
    seconds = 2.5e-9 * vectors + 1.5e-8 * float(met.sum())
    return Cost(seconds, 12 * len(rows.indices) + 8 * LANES * (len(rows) + rows.width))


@kernel
def _swing(
    graph: _Graph, queries: NDArray[Any], offset: float, work: _Workspace, lists: Lists
) -> None:
    counts, holding = at(work.holder_counts, 0), at(work.lanes_holding, 0)
    pairs, weights, scores = at(work.pairs, 0), at(work.weights, 0), at(work.scores, 0)
    lane_numbers = load(at(graph.lane_numbers, 0), 0, LANES)
    zeros = simd.filled(0, np.float32, LANES)
    for row, query in enumerate(queries):
        users = at(graph.users, graph.item_starts[query])
        found, count = at(lists.candidates, lists.room[row]), 0
        degree = graph.item_starts[query + 1] - graph.item_starts[query]
        for first in range(0, degree if degree > 1 else 0, LANES):
            stop = min(first + LANES, degree)
            items = work.batch_items[: _join(graph, query, users, first, stop, work)]
            for user in range(stop):
                store(pairs, user * LANES, zeros)
            for item in items:
                held = _ones_at(holding[item], lane_numbers)
                holders = at(work.holders, graph.item_starts[item])
                for i in range(counts[item]):
                    cell = holders[i] * LANES
                    store(pairs, cell, load(pairs, cell, LANES) + held)
            for user in range(stop):
                # Each pair counts once, in the lane of the later user.
                later = _ones_at(-1 << max(user + 1 - first, 0), lane_numbers)
                both = load(weights, first, LANES) * weights[user] * later
                store(pairs, user * LANES, both / (load(pairs, user * LANES, LANES) + offset))
            for item in items:
                total, holders = zeros, at(work.holders, graph.item_starts[item])
                for i in range(counts[item]):
                    total = total + load(pairs, holders[i] * LANES, LANES)
                gain = simd.total(total * _ones_at(holding[item], lane_numbers))
                found[count] = item
                count += (scores[item] == 0) & (gain > 0)
                scores[item] += gain
                holding[item] = 0
        at(lists.sizes, 0)[row] = count
        for i in range(count):
            at(lists.scores, lists.room[row])[i], scores[found[i]] = scores[found[i]], 0
        for user in graph.users[graph.item_starts[query] : graph.item_starts[query + 1]]:
            for entry in range(graph.user_starts[user], graph.user_starts[user + 1]):
                counts[at(graph.items, 0)[entry]] = 0


@inner
def _join(
    graph: _Graph, query: int, users: Pointer, first: int, stop: int, work: _Workspace
) -> int:
    """Add users to the holders of their items. List those items that two or more now hold."""
    counts, holding = at(work.holder_counts, 0), at(work.lanes_holding, 0)
    holders, listed, starts = at(work.holders, 0), at(work.batch_items, 0), at(graph.item_starts, 0)
    items, size = at(graph.items, 0), 0
    for place in range(first, stop):
        user = users[place]
        at(work.weights, 0)[place] = graph.user_weights[user]
        for entry in range(graph.user_starts[user], graph.user_starts[user + 1]):
            item = items[entry]
            holders[starts[item] + counts[item]] = place
            # An item's first holder is the later user of no pair, so needs no lane.
            pairs_up = (counts[item] > 0) & (item != query)
            counts[item] += 1
            listed[size] = item
            size += pairs_up & (holding[item] == 0)
            holding[item] |= np.int64(pairs_up) << (place - first)
    return size


@inner
def _ones_at(bits: int, lane_numbers: Lanes) -> Lanes:
    return simd.convert(simd.filled(bits, np.uint32, LANES) >> lane_numbers & 1, np.float32)


SWING = Method("Swing", _signal, _cost)
