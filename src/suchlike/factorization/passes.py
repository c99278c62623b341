"""FM and FFM in Numba: score rows, or take one AdaGrad step for each.

With u = Σ x_i v_i, FM's pair term is ½ Σ x_i v_i·(u − x_i v_i), and the bracket is also the
gradient's direction. FFM is the same with one u for each ordered pair of fields. So scoring a
row leaves in `sums` all that its step needs. `id_pairs` and `full_rows` are the fast paths.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import aligned_zeros, inlined, kernel
from suchlike.core.compiled.simd import Pointer, at, load, prefetch, sqrt, store, total, zeros
from suchlike.factorization.examples import Examples
from suchlike.factorization.full_rows import FullRow, pair_term, step_full_row
from suchlike.factorization.id_pairs import SPARE, are_id_pairs, learn_id_pairs
from suchlike.factorization.plus_kernel import Plus, regulariser_step
from suchlike.factorization.steps import Steps, loss_gradient, step_vector
from suchlike.factorization.weights import LANES, Singles, Weights

_ONE = np.float32(1)
_ENTRIES_AHEAD = 16
_ROWS_PER_TASK = 1 << 16


class _View(NamedTuple):
    """The examples and weights as pointers."""

    features: Pointer
    values: Pointer
    entries: int  # from these on
    value_mask: int
    field_of: Pointer
    linear: Pointer
    vectors: Pointer
    squares: Pointer
    facets: int
    width: int
    spare: Pointer
    sums: Pointer


def scores(weights: Weights, examples: Examples, rows: range, threads: int = 1) -> Singles:
    result = np.empty(len(rows), np.float32)

    def fill(first: int) -> None:
        part = result[first : first + _ROWS_PER_TASK]
        _score_rows(weights, examples, rows[first], _new_sums(weights), part)

    pool.run(fill, range(0, len(rows), _ROWS_PER_TASK), threads)
    return result


def learn(
    weights: Weights, examples: Examples, batches: NDArray[np.int64], steps: Steps, plus: Plus
) -> None:
    """Step through batches, each given by its first row and its end."""
    _learn(weights, examples, batches, steps, plus, _new_sums(weights))


def _new_sums(weights: Weights) -> Singles:
    _, facets, width = weights.vectors.shape
    return aligned_zeros(SPARE + facets * facets * width, np.float32)


@kernel
def _score_rows(
    weights: Weights, examples: Examples, first: int, sums: Singles, result: Singles
) -> None:
    view, starts = _view(weights, examples, sums), at(examples.starts, first)
    for row in range(len(result)):
        own, count = _from_entry(view, starts[row]), starts[row + 1] - starts[row]
        at(result, 0)[row] = weights.bias[0] + _score(own, count, _is_full(own, count))


@kernel
def _learn(
    weights: Weights,
    examples: Examples,
    batches: NDArray[np.int64],
    steps: Steps,
    plus: Plus,
    sums: Singles,
) -> None:
    view, bias = _view(weights, examples, sums), at(weights.bias, 0)
    for batch in range(len(batches)):
        first, end = batches[batch, 0], batches[batch, 1]
        if view.facets <= 2 and are_id_pairs(examples, first, end):
            slopes = learn_id_pairs(weights, examples, first, end, steps, view.spare)
        else:
            slopes = _learn_rows(view, examples, first, end, bias[0], steps)
        _step_bias(bias, slopes, steps)
        if plus.weight > 0:
            regulariser_step(weights, examples, first, end, steps.rate, plus)


@kernel
def learn_only_id_pairs(
    weights: Weights, examples: Examples, batches: NDArray[np.int64], steps: Steps, spare: Singles
) -> None:
    """`learn` for such rows alone, which spares a first `fit` most of the compiling."""
    for batch in range(len(batches)):
        first, end = batches[batch, 0], batches[batch, 1]
        slopes = learn_id_pairs(weights, examples, first, end, steps, at(spare, 0))
        _step_bias(at(weights.bias, 0), slopes, steps)


@inlined
def _step_bias(bias: Pointer, slopes: Any, steps: Steps) -> None:
    """Update the bias once a batch, so that a row need not wait for the one before it."""
    bias[1] += slopes * slopes
    bias[0] -= steps.rate * slopes / math.sqrt(bias[1])


@inlined
def _learn_rows(
    view: _View, examples: Examples, first: int, end: int, bias: Any, steps: Steps
) -> Any:
    """Take one step for each row of a batch. Returns the sum of the loss's gradients."""
    starts, targets = at(examples.starts, 0), at(examples.targets, 0)
    importance, importance_mask = at(examples.importance, 0), -(len(examples.importance) > 1)
    slopes = np.float32(0)
    for row in range(first, end):
        own, count = _from_entry(view, starts[row]), starts[row + 1] - starts[row]
        weight, is_full = importance[row & importance_mask], _is_full(own, count)
        slope = loss_gradient(bias + _score(own, count, is_full), targets[row], steps) * weight
        slopes += slope
        _step_linear(own, count, slope, steps.rate)
        if view.facets == 1:
            _step_fm(own, count, slope, steps.rate, steps.l2 * weight)
            continue
        for entry in range(count):
            prefetch(at(view.field_of, _prefetch_later(own, entry, count)))
        if is_full:
            step_full_row(_full_row(own), view.squares, slope, steps.rate, steps.l2 * weight)
        else:
            _step_ffm(own, count, slope, steps.rate, steps.l2 * weight)
    return slopes


@inlined
def _view(weights: Weights, examples: Examples, sums: Singles) -> _View:
    return _View(
        at(examples.features, 0),
        at(examples.values, 0),
        len(examples.features),
        -(len(examples.values) > 1),
        at(examples.field_of, 0),
        at(weights.linear, 0),
        at(weights.vectors, 0),
        at(weights.squares, 0),
        weights.vectors.shape[1],
        weights.vectors.shape[2],
        at(sums, 0),
        at(sums, SPARE),
    )


@inlined
def _from_entry(view: _View, entry: int) -> _View:
    values = at(view.values, entry & view.value_mask)
    return _View(at(view.features, entry), values, view.entries - entry, *view[3:])


@inlined
def _prefetch_later(view: _View, entry: int, count: int) -> Any:
    """Fetch the weights of a feature that comes at least a row after this entry, and return it."""
    feature = view.features[min(entry + max(count, _ENTRIES_AHEAD), view.entries - 1)]
    prefetch(at(view.linear, 2 * feature))
    prefetch(at(view.vectors, feature * view.facets * view.width))
    prefetch(at(view.squares, feature * view.width))
    return feature


@inlined
def _score(view: _View, count: int, is_full: bool) -> Any:
    linear = np.float32(0)
    for entry in range(count):
        linear += view.linear[2 * view.features[entry]] * view.values[entry & view.value_mask]
    if view.facets == 1:
        return linear + _pairs_fm(view, count)
    return linear + (pair_term(_full_row(view)) if is_full else _pairs_ffm(view, count))


@inlined
def _step_linear(view: _View, count: int, slope: np.float32, rate: np.float32) -> None:
    """Roots and divisions take most of FM's time, so those of eight entries are taken at once."""
    for first in range(0, count, SPARE):
        features, size = at(view.features, first), min(SPARE, count - first)
        for entry in range(size):
            linear = at(view.linear, 2 * features[entry])
            gradient = slope * view.values[first + entry & view.value_mask]
            view.spare[entry] = linear[1] = linear[1] + gradient * gradient
        for entry in range(0, size, LANES):
            store(view.spare, entry, rate * slope / sqrt(load(view.spare, entry, LANES)))
        for entry in range(size):
            x = view.values[first + entry & view.value_mask]
            view.linear[2 * features[entry]] -= view.spare[entry] * x


@inlined
def _pairs_fm(view: _View, count: int) -> Any:
    pairs = zeros()
    for lane in range(0, view.width, LANES):
        summed = zeros()
        for entry in range(count):
            term = load(view.vectors, view.features[entry] * view.width + lane, LANES)
            term = term * view.values[entry & view.value_mask]
            pairs = pairs + summed * term
            summed = summed + term
        store(view.sums, lane, summed)
    return total(pairs)


@inlined
def _step_fm(view: _View, count: int, slope: np.float32, rate: np.float32, l2: np.float32) -> None:
    for lane in range(0, view.width, LANES):
        summed = load(view.sums, lane, LANES)
        for entry in range(count):
            _prefetch_later(view, entry, count)  # while the divider is busy
            place = view.features[entry] * view.width + lane
            x = view.values[entry & view.value_mask]
            vector = load(view.vectors, place, LANES)
            gradient = (summed - vector * x) * (slope * x) + vector * l2
            step_vector(at(view.vectors, place), at(view.squares, place), gradient, rate)


@inlined
def _pairs_ffm(view: _View, count: int) -> Any:
    """FFM's pair term. Leaves in sums[a, b] the sum of field b's vectors for field a."""
    width, size = view.width, view.facets * view.width
    for place in range(0, view.facets * size, LANES):
        store(view.sums, place, zeros())
    pairs = zeros()
    for entry in range(count):
        feature, x = view.features[entry], view.values[entry & view.value_mask]
        field = view.field_of[feature]
        coming = at(view.vectors, view.features[min(entry + 2, count - 1)] * size)
        for lane in range(0, width, LANES):
            vectors = at(view.vectors, feature * size + lane)
            seen, shown = at(view.sums, field * size + lane), at(view.sums, field * width + lane)
            for facet in range(view.facets):
                prefetch(at(coming, facet * width + lane))
                term = load(vectors, facet * width, LANES) * x
                pairs = pairs + term * load(seen, facet * width, LANES)
                store(shown, facet * size, load(shown, facet * size, LANES) + term)
    return total(pairs)


@inlined
def _step_ffm(view: _View, count: int, slope: np.float32, rate: np.float32, l2: np.float32) -> None:
    """FFM's update. A feature's vectors share AdaGrad's sums, which halves the memory."""
    width, size = view.width, view.facets * view.width
    share = _ONE / np.float32(view.facets - 1)
    for entry in range(count):
        feature, x = view.features[entry], view.values[entry & view.value_mask]
        own, pull = view.field_of[feature] * width, slope * x
        for lane in range(0, width, LANES):
            vectors = at(view.vectors, feature * size + lane)
            seen = at(view.sums, own * view.facets + lane)
            with_itself = load(seen, own, LANES)
            store(seen, own, with_itself - load(vectors, own, LANES) * x)
            squares = zeros()
            for facet in range(view.facets):
                partner = load(seen, facet * width, LANES)
                squares = squares + partner * partner
            place = feature * width + lane
            squares = load(view.squares, place, LANES) + squares * (pull * pull * share)
            store(view.squares, place, squares)
            step = rate / sqrt(squares)
            kept, moved = _ONE - step * l2, step * pull
            for facet in range(view.facets):
                place = facet * width
                vector = load(vectors, place, LANES) * kept - load(seen, place, LANES) * moved
                store(vectors, place, vector)
            store(seen, own, with_itself)


@inlined
def _is_full(view: _View, count: int) -> bool:
    if view.facets == 1 or count != view.facets:
        return False
    odd = 0
    for entry in range(count):
        odd |= view.field_of[view.features[entry]] - entry
    return odd == 0


@inlined
def _full_row(view: _View) -> FullRow:
    coming = at(view.features, min(view.facets, view.entries - view.facets))
    given = view.vectors, view.sums, view.facets, view.features, view.values
    return FullRow(view.value_mask != 0, view.width, *given, coming)
