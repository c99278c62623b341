"""The most popular candidates as dense panels, which a query adds up a whole vector at a time.

A panel holds a few candidates side by side, one line per column. Narrow cells and narrow
running totals put more of them in a vector, so each sum gets the narrowest that is right.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inner, kernel
from suchlike.core.compiled.simd import Pointer, at, convert, load, reinterpret
from suchlike.core.csr import CSR
from suchlike.engine.head import BLOCK, Head, write
from suchlike.engine.terms import Combine, Sum

_AHEAD = 16  # entries between fetching a line and using it
_STEPS_PER_UNIT = 2  # half stars are whole numbers once doubled
_FLOAT_RUN = 256  # float32 additions before the total moves to float64: the error stays near 1e-6


class Mode(IntEnum):
    COUNT = 0
    SMALL = 1
    WEIGHTED = 2
    FLOAT = 3
    PRECISE = 4
    MINIMUM = 5


@dataclass(frozen=True)
class Shape:
    cell: type[np.generic]
    total: type[np.generic]
    lanes: int
    nanoseconds: float  # per query entry and candidate, for planning

    @property
    def line_bytes(self) -> int:
        return self.lanes * np.dtype(self.cell).itemsize


SHAPES = {
    Mode.COUNT: Shape(np.uint8, np.uint8, 128, 0.03),
    Mode.SMALL: Shape(np.uint8, np.uint16, 128, 0.045),
    Mode.WEIGHTED: Shape(np.uint8, np.float32, 64, 0.07),
    Mode.FLOAT: Shape(np.float32, np.float32, 64, 0.1),
    Mode.PRECISE: Shape(np.float32, np.float64, 32, 0.2),
    Mode.MINIMUM: Shape(np.float32, np.float64, 32, 0.3),
}


class Encoding(NamedTuple):
    mode: int
    lanes: int
    line_bytes: int
    run: int  # entries that a running total can take
    scale: float  # of both sides' values
    wide: bool  # its totals must be kept in float64

    @classmethod
    def of(cls, total: Sum, columns: int) -> "Encoding":
        def encoding(
            mode: Mode, run: int = 2**62, scale: float = 1, wide: bool = False
        ) -> Encoding:
            shape = SHAPES[mode]
            return cls(mode.value, shape.lanes, shape.line_bytes, run, float(scale), wide)

        x, y = total.query_values, total.candidate_values
        if total.combine == Combine.MINIMUM:
            return encoding(Mode.MINIMUM, wide=True)
        if x is None and y is None:
            return encoding(Mode.COUNT, 255)
        sides = [x] if y is x else [x, y]
        steps = [_largest_in_steps(values) for values in sides]
        if largest := steps[0] * steps[-1]:
            wide = total.precise and largest * columns > 2**24
            return encoding(Mode.SMALL, 65535 // largest, _STEPS_PER_UNIT, wide)
        if total.precise or not all(map(_multiplies_in_float32, sides)):
            return encoding(Mode.PRECISE, wide=True)
        return encoding(Mode.WEIGHTED if y is None else Mode.FLOAT, _FLOAT_RUN)

    @property
    def nanoseconds(self) -> float:
        return SHAPES[Mode(self.mode)].nanoseconds


def _largest_in_steps(values: NDArray[np.float32] | None) -> int:
    """The largest value in half steps, if all of them are a few such steps; else 0."""
    if values is None:
        return _STEPS_PER_UNIT
    if values.max(initial=0) * _STEPS_PER_UNIT > 63 or values.min(initial=0) < 0:
        return 0
    if any(
        ((steps := piece * _STEPS_PER_UNIT) != np.floor(steps)).any() for piece in _pieces(values)
    ):
        return 0
    return int(values.max(initial=1) * _STEPS_PER_UNIT)


def _multiplies_in_float32(values: NDArray[np.float32] | None) -> bool:
    """Whether sums of products stay far from overflow and from underflow."""
    sizes = () if values is None else map(np.abs, _pieces(values))
    return not any(((size > 1e15) | (size < 1e-15) & (size > 0)).any() for size in sizes)


def _pieces(values: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """Slices whose temporary arrays stay in the cache."""
    return np.array_split(values, len(values) // 65536 + 1)


class Side(NamedTuple):
    """The queries or the candidates of one sum, in the order in which they are taken."""

    order: NDArray[np.int32]
    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float32]
    valued: int  # -1, or 0 if `values` is a single 1: `values[entry & valued]` needs no branch

    @classmethod
    def of(cls, order: NDArray[np.int32], rows: CSR, values: NDArray[np.float32] | None) -> "Side":
        given = (np.ones(1, np.float32), 0) if values is None else (values, -1)
        return cls(order, rows.indptr, rows.indices, *given)


def _adder(mode: Mode) -> Callable[..., None]:
    """The loop that adds up one panel's lines for some queries, specialised to a mode."""
    cell, total, lanes = SHAPES[mode].cell, SHAPES[mode].total, SHAPES[mode].lanes
    line_bytes = SHAPES[mode].line_bytes
    counts, minimum = mode == Mode.COUNT, mode == Mode.MINIMUM

    @inner
    def add(
        panel: Pointer,
        encoding: Encoding,
        queries: Side,
        start: int,
        stop: int,
        head: Head,
        offset: int,
    ) -> None:
        lines, columns, values = (
            reinterpret(panel, cell),
            at(queries.indices, 0),
            at(queries.values, 0),
        )
        scale, unscale = np.float32(encoding.scale), 1 / encoding.scale**2
        for turn in range(start, stop):
            row = queries.order[turn]
            first, last = queries.indptr[row], queries.indptr[row + 1]
            result = simd.filled(0, np.float64, lanes)
            while first < last:
                running, end = simd.filled(0, total, lanes), min(first + encoding.run, last)
                for entry in range(first, end):
                    coming = at(panel, columns[min(entry + _AHEAD, last - 1)] * line_bytes)
                    for byte in range(0, line_bytes, 64):
                        simd.prefetch(at(coming, byte))
                    y = convert(load(lines, columns[entry] * lanes, lanes), total)
                    x = values[entry & queries.valued] * scale
                    if counts:
                        running = running + y
                    elif minimum:
                        shared = simd.smaller(y * np.copysign(1.0, x), abs(x))
                        running = running + simd.larger(shared, 0)
                    else:
                        running = running + y * x
                result, first = result + convert(running, np.float64), end
            write(head, offset + turn * BLOCK, result * unscale)

    return add


_add_counts, _add_small, _add_weighted, _add_floats, _add_precisely, _add_minima = map(_adder, Mode)


@kernel
def add_up(
    first_block: int,
    last_block: int,
    start: int,
    stop: int,
    total: int,
    encoding: Encoding,
    queries: Side,
    candidates: Side,
    blank: NDArray[Any],
    head: Head,
) -> None:
    """Work out some blocks of the head for some queries. `blank` is all 0, and is left so."""
    panel, mode = at(blank, 0), encoding.mode
    for place in range(first_block * BLOCK, last_block * BLOCK, encoding.lanes):
        block = place // BLOCK
        offset = head.offsets[total, block] + place % BLOCK
        first = max(start, block * BLOCK) if head.mirrored else start
        arguments = panel, encoding, queries, first, stop, head, offset
        _scatter(panel, encoding, candidates, place, encoding.scale)
        if mode == Mode.COUNT:
            _add_counts(*arguments)
        elif mode == Mode.SMALL:
            _add_small(*arguments)
        elif mode == Mode.WEIGHTED:
            _add_weighted(*arguments)
        elif mode == Mode.FLOAT:
            _add_floats(*arguments)
        elif mode == Mode.PRECISE:
            _add_precisely(*arguments)
        else:
            _add_minima(*arguments)
        _scatter(panel, encoding, candidates, place, 0.0)


@inner
def _scatter(
    panel: Pointer, encoding: Encoding, candidates: Side, place: int, scale: float
) -> None:
    """Write the values of the candidates from `place` on, times the scale, into the panel."""
    columns, values, lanes = at(candidates.indices, 0), at(candidates.values, 0), encoding.lanes
    for lane in range(min(lanes, len(candidates.order) - place)):
        row = candidates.order[place + lane]
        for entry in range(candidates.indptr[row], candidates.indptr[row + 1]):
            cell, value = columns[entry] * lanes + lane, values[entry & candidates.valued] * scale
            if encoding.line_bytes == lanes:
                panel[cell] = np.uint8(value)
            else:
                reinterpret(panel, np.float32)[cell] = value + 0.0  # never -0.0
