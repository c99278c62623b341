"""The regulariser's AdaGrad step for FM and FFM. `plus.penalty` is what it descends."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import aligned_zeros, inlined, inner
from suchlike.core.compiled.simd import (
    Pointer,
    at,
    load,
    sqrt,
    store,
    total_in_each_lane,
    where,
    zeros,
)
from suchlike.factorization.examples import Examples
from suchlike.factorization.plus import CENTRES, EPSILON, Regulariser
from suchlike.factorization.steps import step_vector
from suchlike.factorization.weights import LANES, Singles, Weights

_SCALAR, _COLUMN, _ROW, _NONE = range(len(CENTRES))


class Plus(NamedTuple):
    """A `Regulariser` as numbers, and room to work on one batch."""

    weight: np.float32
    centre: int
    by_row: bool
    columns: NDArray[np.int64]  # groups × fields: where a field's vectors go in a row, or -1
    live: Singles  # by column: 1 for a factor and 0 for padding
    is_taken: NDArray[np.uint8]  # by feature
    sources: NDArray[np.int64]  # for each vector in the matrix: its entry, and where it went
    matrix: Singles
    gradient: Singles
    inverse_lengths: Singles
    moments: Singles
    means: Singles

    @classmethod
    def of(
        cls,
        regulariser: Regulariser,
        weights: Weights,
        factors: int,
        fields: int,
        most_entries: int,
    ) -> Self:
        features, _, width = weights.vectors.shape
        groups = regulariser.groups()
        columns = np.full((len(groups), fields), -1)
        for own, group in zip(columns, groups, strict=True):
            own[list(group)] = np.arange(len(group)) * width
        live = np.tile(np.arange(width) < factors, len(groups[0])).astype(np.float32)
        height, span = most_entries + 1 if regulariser.weight else 0, len(live)
        sizes = height * span, height * span, height * LANES, span * span, span
        return cls(
            np.float32(regulariser.weight),
            CENTRES.index(regulariser.centre),
            regulariser.form != "distinct",
            columns,
            live,
            np.zeros(features, np.uint8),
            np.zeros((height, 2), np.int64),
            *(aligned_zeros(size, np.float32) for size in sizes),
        )


@inner
def regulariser_step(
    weights: Weights, examples: Examples, first: int, end: int, rate: np.float32, plus: Plus
) -> None:
    width, span = weights.vectors.shape[2], len(plus.live)
    # Given as constants, the usual sizes lose their inner loops and take half the time.
    if span == LANES:
        _regulariser_step(weights, examples, first, end, rate, plus, LANES, LANES)
    else:
        _regulariser_step(weights, examples, first, end, rate, plus, width, span)


@inlined
def _regulariser_step(
    weights: Weights,
    examples: Examples,
    first: int,
    end: int,
    rate: np.float32,
    plus: Plus,
    width: int,
    span: int,
) -> None:
    sources, matrix, gradients = at(plus.sources, 0), at(plus.matrix, 0), at(plus.gradient, 0)
    features, values = at(examples.features, 0), at(examples.values, 0)
    mask = -(len(examples.values) > 1)
    for group in range(len(plus.columns)):
        count, height = _choose(examples, first, end, at(plus.columns[group], 0), plus, span)
        if height < 2:
            continue
        for place in range(0, height * span, LANES):
            store(matrix, place, zeros())
        for source in range(count):
            entry, into = sources[2 * source], at(matrix, sources[2 * source + 1])
            vector = _vector(weights, examples, features[entry], width)
            x = values[entry & mask] if plus.by_row else np.float32(1)
            for lane in range(0, width, LANES):
                store(into, lane, load(into, lane, LANES) + load(vector, lane, LANES) * x)
        _centre(matrix, height, span, plus)
        # The steps add up over the batch's rows, so the penalty counts once for each.
        _slopes(height, span, plus.weight * np.float32(4 * (end - first) / height**2), plus)
        _centre(gradients, height, span, plus)
        for source in range(count):
            entry, slopes = sources[2 * source], at(gradients, sources[2 * source + 1])
            vector = _vector(weights, examples, features[entry], width)
            squares = at(weights.squares, features[entry] * width)
            x = values[entry & mask] if plus.by_row else np.float32(1)
            for lane in range(0, width, LANES):
                gradient = load(slopes, lane, LANES) * x
                step_vector(at(vector, lane), at(squares, lane), gradient, rate)


@inlined
def _vector(weights: Weights, examples: Examples, feature: int, width: int) -> Pointer:
    """A feature's penalised vector. In FFM, its vector for field 0, or field 0's for field 1."""
    facets = weights.vectors.shape[1]
    facet = 1 if facets > 1 and at(examples.field_of, 0)[feature] == 0 else 0
    return at(weights.vectors, (feature * facets + facet) * width)


@inner
def _choose(
    examples: Examples, first: int, end: int, columns: Pointer, plus: Plus, span: int
) -> tuple[int, int]:
    """Lists the sources, without branches. Returns their number and the matrix's height."""
    starts, features = at(examples.starts, 0), at(examples.features, 0)
    field_of, sources = at(examples.field_of, 0), at(plus.sources, 0)
    is_taken, count, height = at(plus.is_taken, 0), 0, 0
    if plus.by_row:
        for row in range(first, end):
            before = count
            for entry in range(starts[row], starts[row + 1]):
                column = columns[field_of[features[entry]]]
                sources[2 * count], sources[2 * count + 1] = entry, height * span + column
                count += column >= 0
            height += count > before
        return count, height
    for entry in range(starts[first], starts[end]):
        sources[2 * count] = entry
        count += columns[field_of[features[entry]]] >= 0
    for source in range(count):
        entry = sources[2 * source]
        sources[2 * height], sources[2 * height + 1] = entry, height * span
        height += 1 - is_taken[features[entry]]
        is_taken[features[entry]] = 1
    for source in range(height):
        is_taken[features[sources[2 * source]]] = 0
    return height, height


@inlined
def _centre(matrix: Pointer, height: int, span: int, plus: Plus) -> None:
    if plus.centre == _NONE:
        return
    live, means = at(plus.live, 0), at(plus.means, 0)
    factors, overall = zeros(), zeros()
    for lane in range(0, span, LANES):
        column = zeros()
        for row in range(height):
            column = column + load(matrix, row * span + lane, LANES)
        store(means, lane, column / height)
        factors, overall = factors + load(live, lane, LANES), overall + column
    share = 1 / total_in_each_lane(factors)
    if plus.centre == _SCALAR:
        for lane in range(0, span, LANES):
            store(means, lane, total_in_each_lane(overall) * share / height)
    for row in range(height):
        cells = at(matrix, row * span)
        if plus.centre == _ROW:
            summed = zeros()
            for lane in range(0, span, LANES):
                summed = summed + load(cells, lane, LANES)
            for lane in range(0, span, LANES):
                store(means, lane, total_in_each_lane(summed) * share)
        for lane in range(0, span, LANES):
            mean = load(means, lane, LANES) * load(live, lane, LANES)
            store(cells, lane, load(cells, lane, LANES) - mean)


@inlined
def _slopes(height: int, span: int, scale: np.float32, plus: Plus) -> None:
    """The penalty's gradient: the part of NNᵀN orthogonal to each row of N, over its length."""
    units, moments, inverses = at(plus.matrix, 0), at(plus.moments, 0), at(plus.inverse_lengths, 0)
    for row in range(height):
        cells, squares = at(units, row * span), zeros()
        for lane in range(0, span, LANES):
            squares = squares + load(cells, lane, LANES) * load(cells, lane, LANES)
        squares = total_in_each_lane(squares)
        inverse = where(squares > EPSILON, 1 / sqrt(squares), 0)
        store(inverses, row * LANES, inverse * scale)
        for lane in range(0, span, LANES):
            store(cells, lane, load(cells, lane, LANES) * inverse)
    for lane in range(0, span, LANES):
        for column in range(0, span, 4):  # four sums at once hide the latency of adding
            a, b, c, d = zeros(), zeros(), zeros(), zeros()
            for row in range(height):
                unit, cells = load(units, row * span + lane, LANES), at(units, row * span + column)
                a, b = a + unit * cells[0], b + unit * cells[1]
                c, d = c + unit * cells[2], d + unit * cells[3]
            for offset, moment in enumerate((a, b, c, d)):
                store(moments, (column + offset) * span + lane, moment)
    for row in range(height):
        cells, slopes = at(units, row * span), at(plus.gradient, row * span)
        for lane in range(0, span, LANES):
            even, odd = zeros(), zeros()
            for column in range(0, span, 2):
                even = even + load(moments, column * span + lane, LANES) * cells[column]
                odd = odd + load(moments, (column + 1) * span + lane, LANES) * cells[column + 1]
            store(slopes, lane, even + odd)
    for row in range(height):
        cells, slopes, along = at(units, row * span), at(plus.gradient, row * span), zeros()
        for lane in range(0, span, LANES):
            along = along + load(slopes, lane, LANES) * load(cells, lane, LANES)
        along = total_in_each_lane(along)
        for lane in range(0, span, LANES):
            across = load(slopes, lane, LANES) - along * load(cells, lane, LANES)
            store(slopes, lane, across * load(inverses, row * LANES, LANES))
