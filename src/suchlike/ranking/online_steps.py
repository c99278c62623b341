"""The online learners' passes. Each takes the lists in `order`, and changes the state in place."""

import math
from typing import NamedTuple

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inner, kernel
from suchlike.core.compiled.simd import at, load, store, total, zeros
from suchlike.ranking import pairs
from suchlike.ranking.linear import score_list, weight_gradient
from suchlike.ranking.lists import Lists, Matrix, Positions, Vector


class State(NamedTuple):
    current: Vector
    averaged: Vector
    floors: Vector  # 0 for a weight that may not be negative
    squares: Vector  # AdaGrad's sums
    direction: Vector  # working memory
    seen: Positions  # how many lists, and how many triplets


@kernel
def logistic_steps(
    features: Matrix, lists: Lists, order: Positions, state: State, step: float, scratch: Matrix
) -> None:
    weights = at(state.current, 0)
    for number in order:
        score_list(features, lists, number, weights, scratch)
        pairs.logistic_lambdas(lists, number, scratch)
        weight_gradient(features, lists, number, scratch, at(state.direction, 0))
        _move(state, 1.0, step)
        _finish_list(state)


@kernel
def precision_steps(
    features: Matrix,
    lists: Lists,
    order: Positions,
    state: State,
    rate: float,
    l2: float,
    scratch: Matrix,
) -> float:
    weights, direction, squares = at(state.current, 0), at(state.direction, 0), at(state.squares, 0)
    precisions = 0.0
    for number in order:
        score_list(features, lists, number, weights, scratch)
        precisions += pairs.precision_lambdas(lists, number, scratch)
        weight_gradient(features, lists, number, scratch, direction)
        for k in range(features.shape[1]):
            net = direction[k] - l2 * weights[k]
            squares[k] += net * net
            direction[k] = net / math.sqrt(squares[k] + 1e-8)
        _move(state, 1.0, rate)
        _finish_list(state)
    return precisions / len(order)


@kernel
def hinge_steps(
    features: Matrix,
    lists: Lists,
    order: Positions,
    state: State,
    rate: float,
    l2: float,
    passive_aggressive: bool,
) -> None:
    width, weights, direction = features.shape[1], at(state.current, 0), at(state.direction, 0)
    for number in order:
        stop = lists.starts[number + 1]
        for i in range(lists.starts[number], stop):
            for j in range(lists.worse[i], stop):
                better, worse = at(features, i * width), at(features, j * width)
                margins, lengths = zeros(), zeros()
                for k in range(0, width, 8):
                    difference = load(better, k, 8) - load(worse, k, 8)
                    store(direction, k, difference)
                    margins = margins + difference * load(weights, k, 8)
                    lengths = lengths + difference * difference
                loss = max(1 - total(margins), 0.0)
                if passive_aggressive:
                    length = total(lengths)
                    if loss > 0 and length > 0:
                        _move(state, 1.0, min(rate, loss / length))
                else:
                    step = rate / (1 + l2 * rate * state.seen[1])
                    _move(state, 1 - step * l2, step * (loss > 0))
                at(state.seen, 1)[0] += 1
        _finish_list(state)


@inner
def _move(state: State, keep: float, step: float) -> None:
    weights = at(state.current, 0)
    for k in range(0, len(state.current), 8):
        moved = load(weights, k, 8) * keep + load(at(state.direction, 0), k, 8) * step
        store(weights, k, simd.larger(load(at(state.floors, 0), k, 8), moved))


@inner
def _finish_list(state: State) -> None:
    """Polynomial-decay averaging (Shamir and Zhang, 2013)."""
    at(state.seen, 0)[0] += 1
    share, averaged = 4 / (state.seen[0] + 3), at(state.averaged, 0)
    for k in range(0, len(state.current), 8):
        old = load(averaged, k, 8)
        store(averaged, k, old + (load(at(state.current, 0), k, 8) - old) * share)
