"""The fast path for rows of just two ids, such as a user and an item.

Such a row is one long chain of dependent instructions. Taking a group of rows through each stage
in turn lets the processor overlap them. A row's error is then up to 15 rows old at its step.
"""

from typing import Any

import numpy as np

from suchlike.core.compiled.kernel import inlined, inner
from suchlike.core.compiled.simd import (
    Pointer,
    at,
    load,
    prefetch,
    store,
    total_in_each_lane,
    zeros,
)
from suchlike.factorization.examples import Examples
from suchlike.factorization.steps import Steps, loss_gradient, step_linear, step_vector
from suchlike.factorization.weights import LANES, Weights

GROUP = 16
SPARE = GROUP * LANES  # the floats of working memory that it needs


@inlined
def are_id_pairs(examples: Examples, first: int, end: int) -> bool:
    starts, odd = at(examples.starts, 0), len(examples.values) - 1
    for row in range(first, end):
        odd |= starts[row + 1] - starts[row] - 2
    return odd == 0


@inner
def learn_id_pairs(
    weights: Weights, examples: Examples, first: int, end: int, steps: Steps, spare: Pointer
) -> Any:
    """Take one step for each row from `first` to `end`. Returns the sum of the gradients."""
    width = weights.vectors.shape[2]
    ids = at(examples.features, examples.starts[first])
    linear, squares = at(weights.linear, 0), at(weights.squares, 0)
    targets, importance = at(examples.targets, first), at(examples.importance, 0)
    importance_mask, bias, slopes = -(len(examples.importance) > 1), weights.bias[0], np.float32(0)
    for start in range(0, end - first, GROUP):
        group, size = at(ids, 2 * start), min(GROUP, end - first - start)
        for row in range(size):
            a, b = group[2 * row], group[2 * row + 1]
            of_a, of_b = (
                _vector_towards(weights, examples, a, b),
                _vector_towards(weights, examples, b, a),
            )
            products = zeros()
            for lane in range(0, width, LANES):
                products = products + load(of_a, lane, LANES) * load(of_b, lane, LANES)
                prefetch(at(squares, a * width + lane))
                prefetch(at(squares, b * width + lane))
            alone = bias + linear[2 * a] + linear[2 * b]
            store(spare, row * LANES, total_in_each_lane(products) + alone)
        for row in range(size):
            spare[row * LANES] = loss_gradient(spare[row * LANES], targets[start + row], steps)
        for row in range(size):
            a, b = group[2 * row], group[2 * row + 1]
            of_a, of_b = (
                _vector_towards(weights, examples, a, b),
                _vector_towards(weights, examples, b, a),
            )
            weight = importance[(first + start + row) & importance_mask]
            slope, l2 = spare[row * LANES] * weight, steps.l2 * weight
            slopes += slope
            step_linear(at(linear, 2 * a), slope, steps.rate)
            step_linear(at(linear, 2 * b), slope, steps.rate)
            for lane in range(0, width, LANES):
                u, v = load(of_a, lane, LANES), load(of_b, lane, LANES)
                for_a, for_b = v * slope + u * l2, u * slope + v * l2
                step_vector(at(of_a, lane), at(squares, a * width + lane), for_a, steps.rate)
                step_vector(at(of_b, lane), at(squares, b * width + lane), for_b, steps.rate)
    return slopes


@inlined
def _vector_towards(weights: Weights, examples: Examples, feature: int, other: int) -> Pointer:
    _, facets, width = weights.vectors.shape
    facet = at(examples.field_of, 0)[other] if facets > 1 else 0
    return at(weights.vectors, (feature * facets + facet) * width)
