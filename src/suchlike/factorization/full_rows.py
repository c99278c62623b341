"""FFM's fast path for full rows, which have one entry for each field in turn, as clicks do.

Such a row's vectors form a square, in which cell (a, b) meets cell (b, a). Four lines of it are
taken at a time, so that the columns are read in runs and the lines' sums stay in registers. The
square outgrows the first cache, and the next row's is fetched a little at each step.
"""

from typing import Any, NamedTuple

import numpy as np

from suchlike.core.compiled.kernel import inlined, inner
from suchlike.core.compiled.simd import (
    Lanes,
    Pointer,
    at,
    load,
    prefetch,
    sqrt,
    store,
    total,
    zeros,
)
from suchlike.factorization.weights import LANES

_ONE = np.float32(1)
_BLOCK = 4


class FullRow(NamedTuple):
    has_values: bool  # or else every value is 1
    width: int
    vectors: Pointer
    sums: Pointer  # room for two vectors a field
    fields: int
    features: Pointer
    values: Pointer
    coming: Pointer  # as many features, which are wanted next


@inner
def pair_term(row: FullRow) -> Any:
    """Leaves in sums[a] the squares that field a's step needs."""
    # Given as constants, the usual width and values spare a multiplication at each load.
    if row.width == LANES and not row.has_values:
        return total(_pairs(FullRow(False, LANES, *row[2:])))
    pairs = zeros()
    for lane in range(0, row.width, LANES):
        pairs = pairs + _pairs(_from_lane(row, lane))
    return total(pairs)


@inner
def step_full_row(row: FullRow, squares: Pointer, slope: Any, rate: Any, l2: Any) -> None:
    """AdaGrad's step, after `pair_term`."""
    if row.width == LANES and not row.has_values:
        _step(FullRow(False, LANES, *row[2:]), squares, slope, rate, l2)
    else:
        for lane in range(0, row.width, LANES):
            _step(_from_lane(row, lane), at(squares, lane), slope, rate, l2)


@inlined
def _from_lane(row: FullRow, lane: int) -> FullRow:
    return FullRow(row.has_values, row.width, at(row.vectors, lane), at(row.sums, lane), *row[4:])


@inlined
def _pairs(row: FullRow) -> Lanes:
    width, sums, pairs = row.width, row.sums, zeros()
    for a in range(row.fields):
        store(sums, a * width, zeros())
        prefetch(at(row.vectors, (row.coming[a] + 1) * (row.fields * width) - LANES))
    for a in range(row.fields % _BLOCK, row.fields, _BLOCK):
        lines = _line(row, a), _line(row, a + 1), _line(row, a + 2), _line(row, a + 3)
        s0, s1, s2, s3 = zeros(), zeros(), zeros(), zeros()
        for b in range(a):
            _fetch(row, b, a)
            other = _line(row, b)
            u0, v0 = _pair(row, lines[0], a, other, b)
            u1, v1 = _pair(row, lines[1], a + 1, other, b)
            u2, v2 = _pair(row, lines[2], a + 2, other, b)
            u3, v3 = _pair(row, lines[3], a + 3, other, b)
            pairs = pairs + ((u0 * v0 + u1 * v1) + (u2 * v2 + u3 * v3))
            s0, s1, s2, s3 = s0 + v0 * v0, s1 + v1 * v1, s2 + v2 * v2, s3 + v3 * v3
            _add(sums, b * width, (u0 * u0 + u1 * u1) + (u2 * u2 + u3 * u3))
        for place, squares in enumerate((s0, s1, s2, s3)):
            store(sums, (a + place) * width, squares)
    for a in range(row.fields):
        _fetch(row, a, max(_block_start(row, a) - 3, 0))
        for b in range(_block_start(row, a), a):
            u, v = _pair(row, _line(row, a), a, _line(row, b), b)
            pairs = pairs + u * v
            _add(sums, a * width, v * v)
            _add(sums, b * width, u * u)
    return pairs


@inlined
def _step(row: FullRow, squares: Pointer, slope: Any, rate: Any, l2: Any) -> None:
    width, fields, share = row.width, row.fields, _ONE / np.float32(row.fields - 1)
    for a in range(fields):
        pull, place = _times_value(row, slope, a), row.features[a] * width
        _add(squares, place, load(row.sums, a * width, LANES) * (pull * pull * share))
        size = rate / sqrt(load(squares, place, LANES))
        store(row.sums, a * width, _ONE - size * l2)
        store(row.sums, (fields + a) * width, size * pull)
    for a in range(fields):
        own = _mover(row, a)
        store(own[0], a * width, load(own[0], a * width, LANES) * own[1])
        _fetch(row, a, _block_start(row, a) + 1)
        for b in range(_block_start(row, a), a):
            _step_pair(row, own, a, _mover(row, b), b)
    # Backwards, since the last lines are still in the cache.
    for a in range(fields - _BLOCK, -1, -_BLOCK):
        movers = _mover(row, a), _mover(row, a + 1), _mover(row, a + 2), _mover(row, a + 3)
        for b in range(a):
            _fetch(row, fields - 1 - b, fields - _BLOCK - a)
            other = _mover(row, b)
            for place in range(_BLOCK):
                _step_pair(row, movers[place], a + place, other, b)


@inlined
def _mover(row: FullRow, field: int) -> tuple[Pointer, Lanes, Lanes]:
    """A field's line, the share of it that the decay leaves, and its step towards a partner."""
    kept = load(row.sums, field * row.width, LANES)
    return _line(row, field), kept, load(row.sums, (row.fields + field) * row.width, LANES)


@inlined
def _step_pair(row: FullRow, own: Any, a: int, other: Any, b: int) -> None:
    u, v = load(own[0], b * row.width, LANES), load(other[0], a * row.width, LANES)
    store(own[0], b * row.width, u * own[1] - _times_value(row, v, b) * own[2])
    store(other[0], a * row.width, v * other[1] - _times_value(row, u, a) * other[2])


@inlined
def _pair(row: FullRow, own: Pointer, a: int, other: Pointer, b: int) -> tuple[Lanes, Lanes]:
    u, v = load(own, b * row.width, LANES), load(other, a * row.width, LANES)
    return _times_value(row, u, a), _times_value(row, v, b)


@inlined
def _line(row: FullRow, field: int) -> Pointer:
    return at(row.vectors, row.features[field] * (row.fields * row.width))


@inlined
def _block_start(row: FullRow, field: int) -> int:
    """The blocks end with the fields, so the first may be short."""
    return max(field - (field - row.fields) % _BLOCK, 0)


@inlined
def _times_value(row: FullRow, factor: Any, field: int) -> Any:
    return factor * row.values[field] if row.has_values else factor


@inlined
def _add(memory: Pointer, place: int, amounts: Lanes) -> None:
    store(memory, place, load(memory, place, LANES) + amounts)


@inlined
def _fetch(row: FullRow, a: int, b: int) -> None:
    """Prefetch a block's cells of the next row, from (a, b) on."""
    cells = at(row.vectors, (row.coming[a] * row.fields + b) * row.width)
    prefetch(cells)
    prefetch(at(cells, 2 * row.width))
