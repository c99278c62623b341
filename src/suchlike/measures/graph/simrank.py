"""SimRank: exact in memory that is quadratic in the objects, or linearised.

With Q the step that averages neighbours, S = decay × QSQ' + D, where the diagonal correction D
keeps each node's similarity to itself at 1. Given D, a row of S is a sum over walk lengths.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import inner, kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR, Floats, Integers
from suchlike.engine.dense import Dense
from suchlike.measures.graph.method import Cost, Deferred, Method
from suchlike.measures.graph.steps import LANES, Side, cells, cost_of_steps, sides

TOLERANCE = 1e-6
SAMPLES = 1024  # pairs of walks from each node, to estimate its correction

# What the exact form may cost: to stand for `simrank`, and to give the linear one its correction.
_AFFORDABLE = Cost(30, 1e9)
_TRIFLING = Cost(0.2, 1e8)
_NODES_PER_TASK = 2048


class Solution(NamedTuple):
    scores: NDArray[np.float32]
    corrections: tuple[Floats, Floats]  # of the objects, and of the dimensions


def solve(objects: Side, dimensions: Side, decay: float, threads: int) -> Solution:
    """Iterate two rounds at a time, from rows to rows, so that the columns' S is never held."""
    size, rows = len(objects), objects.rows
    scores, halfway = np.eye(size, dtype=np.float32), np.empty((size, size), np.float32)
    lane_of, at_entries = rows.row_of_entries() % LANES, np.empty(len(rows.indices))
    of_objects, of_dimensions = np.ones(size), np.ones(len(dimensions))
    share_of_entries = objects.shares[rows.row_of_entries()]
    panels = pool.Spares(lambda: (objects.panel(), dimensions.panel()))

    def batch(first: int) -> tuple[slice, int, slice]:
        stop = min(first + LANES, size)
        return slice(first, stop), stop - first, slice(rows.indptr[first], rows.indptr[stop])

    def step_candidates(first: int) -> None:
        some, count, entries = batch(first)
        with panels.borrow() as (near, far):
            near[:, :count] = scores[some].T
            dimensions.average(near, far)
            at_entries[entries] = far[rows.indices[entries], lane_of[entries]]
            halfway[:, some] = objects.average(far, near)[:, :count]

    def step_queries(first: int) -> float:
        some, count, entries = batch(first)
        with panels.borrow() as (near, far):
            near[:, :count] = halfway[some].T
            dimensions.average(near, far, gain=decay)
            held = rows.indices[entries]
            far[held, lane_of[entries]] += of_dimensions[held] * share_of_entries[entries]
            objects.average(far, near, gain=decay)
            themselves = cells(np.arange(first, first + count))
            of_objects[some], near[themselves] = 1 - near[themselves], 1
            change = float(np.abs(near.T[:count] - scores[some]).max())
            scores[some] = near.T[:count]
        return change

    batches = range(0, size, LANES)
    with progress.task("Iterating SimRank", _double_rounds(decay)) as advance:
        for _ in range(_double_rounds(decay)):
            pool.run(step_candidates, batches, threads)
            among_neighbours = np.bincount(rows.indices, at_entries, rows.width)
            of_dimensions[:] = 1 - decay * among_neighbours * dimensions.shares
            change = max(pool.each(step_queries, batches, threads))
            advance(1)
            if change * decay**2 / (1 - decay**2) < TOLERANCE / 2:
                break
    return Solution(scores, (of_objects, of_dimensions))


def sample_corrections(
    objects: Side, dimensions: Side, decay: float, threads: int
) -> tuple[Floats, Floats]:
    """Estimate D from how often walks from two neighbours of a node meet (Tian & Xiao 2016)."""
    near, far = objects.rows, dimensions.rows
    indptr = np.concatenate([near.indptr[:-1], far.indptr + len(near.indices)])
    indices = np.concatenate([near.indices + len(near), far.indices])
    # A walk goes on with the chance `decay`; these are the quantiles of its length.
    lengths = (np.log((np.arange(SAMPLES) + 0.5) / SAMPLES) / np.log(decay)).astype(np.int64)
    meetings = np.zeros(len(indptr) - 1)

    def sample(first: int) -> int:
        stop = min(first + _NODES_PER_TASK, len(meetings))
        _count_meetings(indptr, indices, lengths, first, stop, meetings)
        return stop - first

    with progress.task("Sampling walks", len(meetings)) as advance:
        for done in pool.each(sample, range(0, len(meetings), _NODES_PER_TASK), threads):
            advance(done)
    same = np.concatenate([objects.shares, dimensions.shares])  # both walks take one neighbour
    corrections = 1 - decay * (same + (1 - same) * meetings / SAMPLES)
    return corrections[: len(near)], corrections[len(near) :]


def _exact(rows: CSR, decay: float) -> Dense:
    solved = Deferred(partial(solve, *sides(rows), decay))
    return Dense(
        lambda queries: solved.value.scores[queries],
        rows.sizes(),
        positive=True,
        prepare=solved,
        pairs=lambda queries, candidates: solved.value.scores[queries, candidates],
    )


def _linear(rows: CSR, decay: float, steps: float) -> Dense:
    both = sides(rows)
    side_at = [both[step % 2] for step in range(round(steps) + 1)]
    spares = pool.Spares(lambda: [side.panel() for side in side_at])

    def weigh(threads: int) -> list[Floats]:
        """A walk's chance of being at a node is its degree times the average that arrives."""
        if _within(_exact_cost(rows, decay), _TRIFLING):
            corrections = solve(*both, decay, threads).corrections
        else:
            corrections = sample_corrections(*both, decay, threads)
        return [correction * s.degrees for correction, s in zip(corrections, both, strict=True)]

    weights = Deferred(weigh)

    def block(queries: Integers) -> Floats:
        with spares.borrow() as panels:
            panels[0][:] = 0
            panels[0][cells(queries)] = both[0].shares[queries]
            for step in range(1, len(panels)):
                side_at[step].average(panels[step - 1], panels[step])
            panels[-1] *= weights.value[(len(panels) - 1) % 2].astype(np.float32)[:, np.newaxis]
            for step in reversed(range(len(panels) - 1)):
                side_at[step].average(
                    panels[step + 1], panels[step], decay, weights.value[step % 2]
                )
            panels[0][cells(queries)] = 1
            return panels[0].T[: len(queries)].copy()

    return Dense(block, both[0].degrees, positive=True, batch=LANES, prepare=weights)


def _either(rows: CSR, decay: float, steps: float) -> Dense:
    if _within(_exact_cost(rows, decay), _AFFORDABLE):
        progress.note("SimRank is exact on data of this size.")
        return _exact(rows, decay)
    progress.note(f"SimRank is linearised on data of this size, with {round(steps)} steps.")
    return _linear(rows, decay, steps)


def _double_rounds(decay: float) -> int:
    return math.ceil(math.log(TOLERANCE / 2) / math.log(decay**2))


def _exact_cost(rows: CSR, decay: float) -> Cost:
    seconds, size = cost_of_steps(rows, steps=4 * _double_rounds(decay), panels=2)
    return Cost(seconds, size + 8 * len(rows) ** 2 + 16 * len(rows.indices))


def _linear_cost(rows: CSR, decay: float, steps: float) -> Cost:
    seconds, size = cost_of_steps(rows, steps=2 * steps, panels=steps / 2 + 2)
    return Cost(seconds + 1.5e-8 * (len(rows) + rows.width) * SAMPLES / (1 - decay), size)


def _either_cost(rows: CSR, decay: float, steps: float) -> Cost:
    exact = _exact_cost(rows, decay)
    return exact if _within(exact, _AFFORDABLE) else _linear_cost(rows, decay, steps)


def _within(cost: Cost, limit: Cost) -> bool:
    return cost.seconds <= limit.seconds and cost.bytes <= limit.bytes


@kernel
def _count_meetings(
    indptr: NDArray[Any],
    indices: NDArray[Any],
    lengths: NDArray[Any],
    start: int,
    stop: int,
    meetings: NDArray[Any],
) -> None:
    starts, neighbours = at(indptr, 0), at(indices, 0)
    for node in range(start, stop):
        first, degree = starts[node], starts[node + 1] - starts[node]
        if degree < 2:
            continue
        counter = node << 32  # each node has its own random numbers, whatever thread it is on
        for length in lengths:
            counter += 1
            i, j = _two_below(counter, degree, degree - 1)
            one, other = neighbours[first + i], neighbours[first + j + (j >= i)]
            for _ in range(length):
                counter += 1
                here, there = starts[one], starts[other]
                i, j = _two_below(counter, starts[one + 1] - here, starts[other + 1] - there)
                one, other = neighbours[here + i], neighbours[there + j]
                if one == other:
                    at(meetings, 0)[node] += 1
                    break


@inner
def _two_below(counter: int, first: int, second: int) -> tuple[np.int64, np.int64]:
    """A random number below each limit, from the halves of SplitMix64's output."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    mixed = np.int64(bits ^ bits >> np.uint64(31))
    return (mixed & 0xFFFFFFFF) * first >> 32, (mixed >> 32 & 0xFFFFFFFF) * second >> 32


SIMRANK = Method("SimRank", _either, _either_cost)
EXACT = Method("Exact SimRank", _exact, _exact_cost, "Use simrank_linear, which needs far less.")
LINEAR = Method("Linearised SimRank", _linear, _linear_cost)
