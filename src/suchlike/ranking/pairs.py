"""Gradients of one list's pairs, eight pairs at a time.

Each function takes the list's scores in `scratch[SCORES]` and leaves in `scratch[LAMBDAS]` the
negative gradient of the loss for each row, which is LambdaMART's λ.
"""

import math

import numpy as np

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inner
from suchlike.core.compiled.simd import Lanes, Pointer, at, load, store, zeros
from suchlike.ranking.lists import Lists, Matrix

SCORES, LAMBDAS, HESSIANS, _ODDS, _RANKS, _ORDER, _BELOW, _ABOVE = range(8)
SCRATCH_ARRAYS = 8
_LOG2_E = math.log2(math.e)
_MIN_EXPONENT = -100.0  # float32 loses precision at -126
_POWER_SERIES = tuple(math.log(2) ** power / math.factorial(power) for power in range(6, -1, -1))


@inner
def part(scratch: Matrix, which: int) -> Pointer:
    return at(scratch, which * scratch.shape[1])


@inner
def hinge_lambdas(lists: Lists, number: int, scratch: Matrix) -> int:
    """Gradients of Σ max(0, 1 − margin). Returns how many triplets have a margin under 1."""
    start, size = _begin(lists, number, scratch)
    scores, lambdas = part(scratch, SCORES), part(scratch, LAMBDAS)
    violated = 0
    for i in range(size):
        count = 0
        for j in range(lists.worse[start + i] - start, size, 8):
            close = load(scores, j, 8) > scores[i] - np.float32(1)
            store(lambdas, j, load(lambdas, j, 8) - simd.convert(close, np.float32))
            count += simd.bit_count(simd.mask_bits(close))
        lambdas[i] += count
        violated += count
    return violated


@inner
def logistic_lambdas(lists: Lists, number: int, scratch: Matrix) -> None:
    """Gradients of RankNet's loss, Σ ln(1 + exp(−margin))."""
    start, size = _begin(lists, number, scratch)
    odds, lambdas = _odds(size, scratch), part(scratch, LAMBDAS)
    for i in range(size):
        if lists.worse[start + i] == start + size:
            break
        own = zeros()
        for j in range(lists.worse[start + i] - start, size, 8):
            wrong = load(odds, j, 8) / (load(odds, j, 8) + odds[i])
            store(lambdas, j, load(lambdas, j, 8) - wrong)
            own = own + wrong
        lambdas[i] += simd.total(own)


@inner
def precision_lambdas(lists: Lists, number: int, scratch: Matrix) -> float:
    """Gradients of RankNet's loss, each pair weighted by the change in AP if it swapped.

    Also fills `scratch[HESSIANS]`, and returns AP. With more than two grades, AP is the mean
    over the cuts, and a cut that leaves the whole list on one side counts as perfect.
    """
    start, size = _begin(lists, number, scratch)
    _odds(size, scratch)
    _rank(lists, start, size, scratch)
    shortfall, relevant = 0.0, size
    for cut in lists.cuts:
        while relevant and lists.grades[start + relevant - 1] <= cut:
            relevant -= 1
        if 0 < relevant < size:
            shortfall += 1 - _swap_terms(relevant, size, scratch)
            _add_swaps(relevant, size, 1 / (relevant * len(lists.cuts)), scratch)
    return 1 - shortfall / len(lists.cuts)


@inner
def _begin(lists: Lists, number: int, scratch: Matrix) -> tuple[int, int]:
    start = lists.starts[number]
    size = lists.starts[number + 1] - start
    store(part(scratch, SCORES), size, simd.filled(-np.inf, np.float32, 8))
    for i in range(0, size, 8):
        store(part(scratch, LAMBDAS), i, zeros())
        store(part(scratch, HESSIANS), i, zeros())
    return start, size


@inner
def _odds(size: int, scratch: Matrix) -> Pointer:
    """exp(score) for each row, so that a pair's sigmoid is one division. Padding gets 0."""
    scores, odds = part(scratch, SCORES), part(scratch, _ODDS)
    high = load(scores, 0, 8)
    for i in range(8, size, 8):
        high = simd.larger(high, load(scores, i, 8))
    highest = simd.largest(high)
    for i in range(0, size, 8):
        exponents = simd.larger((load(scores, i, 8) - highest) * _LOG2_E, _MIN_EXPONENT)
        store(odds, i, simd.where(load(scores, i, 8) > -np.inf, _power_of_two(exponents), 0))
    store(odds, size + -size % 8, zeros())
    return odds


@inner
def _power_of_two(x: Lanes) -> Lanes:
    whole = simd.rounded(x)
    series = zeros()
    for coefficient in _POWER_SERIES:
        series = series * (x - whole) + coefficient
    # Adding 2²³ leaves a whole number in the low bits, from which it moves to the exponent.
    bits = simd.reinterpret(whole + (2.0**23 + 127), np.int32) << 23
    return series * simd.reinterpret(bits, np.float32)


@inner
def _rank(lists: Lists, start: int, size: int, scratch: Matrix) -> None:
    """Rank from 0 by counting higher scores. Unlike a sort, it has no branch to mispredict."""
    scores, ranks = part(scratch, SCORES), part(scratch, _RANKS)
    order = simd.reinterpret(part(scratch, _ORDER), np.int32)
    tied = simd.reinterpret(part(scratch, _BELOW), np.int32)
    for i in range(0, size, 8):
        own, higher = load(scores, i, 8), simd.filled(0, np.int32, 8)
        store(tied, i, higher)
        store(order, i, higher)  # so that even NaN scores leave no wild index
        for j in range(size):
            higher = higher + simd.convert(own < scores[j], np.int32)
        store(ranks, i, simd.convert(higher, np.float32))
    for i in range(size):
        row = lists.shuffled[start + i] - start
        first = int(ranks[row])
        rank = first + tied[first]
        tied[first] += 1
        ranks[row], order[rank] = rank, row


@inner
def _swap_terms(relevant: int, size: int, scratch: Matrix) -> float:
    """Split each swap's change in AP into one term for each of its rows. Returns AP.

    With c(r) relevant rows and S(r) = Σ 1/rank over them down to rank r, swapping ranks a < b
    changes the sum of precisions by (c(a−1) + 1)/a − S(a) + S(b−1) − c(b)/b. `above` holds the
    first half for each row, and `below` the second.
    """
    order = simd.reinterpret(part(scratch, _ORDER), np.int32)
    above, below = part(scratch, _ABOVE), part(scratch, _BELOW)
    hits = reciprocals = precisions = 0.0
    for rank in range(size):
        row, share = order[rank], 1 / (rank + 1)
        hit = np.float64(row < relevant)
        below[row] = reciprocals - (hits + hit) * share
        reciprocals += hit * share
        above[row] = (hits + 1) * share - reciprocals
        hits += hit
        precisions += hit * hits * share
    store(above, size, zeros())
    store(below, size, zeros())
    return precisions / relevant


@inner
def _add_swaps(relevant: int, size: int, weight: float, scratch: Matrix) -> None:
    odds, ranks = part(scratch, _ODDS), part(scratch, _RANKS)
    above, below = part(scratch, _ABOVE), part(scratch, _BELOW)
    lambdas, hessians = part(scratch, LAMBDAS), part(scratch, HESSIANS)
    for i in range(relevant):
        own_lambda, own_hessian = zeros(), zeros()
        for j in range(relevant, size, 8):
            change = simd.where(
                load(ranks, j, 8) > ranks[i],
                load(below, j, 8) + above[i],
                load(above, j, 8) + below[i],
            )
            wrong = load(odds, j, 8) / (load(odds, j, 8) + odds[i])
            gradient = change * weight * wrong
            hessian = gradient * (1 - wrong)
            store(lambdas, j, load(lambdas, j, 8) - gradient)
            store(hessians, j, load(hessians, j, 8) + hessian)
            own_lambda, own_hessian = own_lambda + gradient, own_hessian + hessian
        lambdas[i] += simd.total(own_lambda)
        hessians[i] += simd.total(own_hessian)
