"""The most popular candidates as dense panels, which a query adds up a whole vector at a time.

A panel holds a few candidates side by side, one line per column. Narrow cells and narrow
running totals put more of them in a vector, so each sum gets the narrowest that is right.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inlined, inner, kernel
from suchlike.core.compiled.simd import Pointer, at, convert, load, reinterpret, store
from suchlike.core.csr import CSR
from suchlike.engine.head import BLOCK, Head, write
from suchlike.engine.statistics import Spread, next_row
from suchlike.engine.terms import Combine, Sum

_AHEAD = 16  # entries between fetching a line and using it
TOTALS_BYTES = 8 * BLOCK  # after a panel's lines: the float64 totals of a long query
_FLOAT_RUN = 256  # float32 additions before the total moves to float64: the error stays near 1e-6


class Mode(IntEnum):
    COUNT = 0
    TINY = 1  # such as ratings
    SMALL = 2
    WEIGHTED = 3  # small whole numbers, with any values in the queries
    FLOAT = 4
    PRECISE = 5
    MINIMUM = 6


@dataclass(frozen=True)
class Shape:
    cell: type[np.generic]
    total: type[np.generic]
    lanes: int
    line_bytes: int
    nanoseconds: float  # per query entry and candidate, for planning


SHAPES = {
    Mode.COUNT: Shape(np.uint16, np.uint16, 128, 64, 0.018),  # four values in a cell
    Mode.TINY: Shape(np.uint16, np.uint16, 128, 64, 0.024),  # likewise
    Mode.SMALL: Shape(np.uint8, np.uint16, 128, 128, 0.04),
    Mode.WEIGHTED: Shape(np.uint8, np.float32, 64, 64, 0.06),
    Mode.FLOAT: Shape(np.float32, np.float32, 64, 256, 0.08),
    Mode.PRECISE: Shape(np.float32, np.float64, 32, 128, 0.2),
    Mode.MINIMUM: Shape(np.float32, np.float64, 32, 128, 0.3),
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
            mode: Mode, run: int = 2**31, scale: float = 1, wide: bool = False
        ) -> Encoding:
            shape = SHAPES[mode]
            return cls(mode.value, shape.lanes, shape.line_bytes, run, float(scale), wide)

        x, y = total.query_values, total.candidate_values
        if total.combine == Combine.MINIMUM:
            return encoding(Mode.MINIMUM, wide=True)
        if x is None and y is None:
            return encoding(Mode.COUNT, 65535)
        ys = Spread.of(y)
        xs = ys if x is y else Spread.of(x)
        scale = max(xs.steps_per_unit, ys.steps_per_unit)
        if scale * max(xs.largest, ys.largest) < 64:
            largest = int(max(xs.largest * scale, 1) * max(ys.largest * scale, 1))
            mode = Mode.TINY if ys.largest * scale < 16 else Mode.SMALL
            wide = total.precise and largest * columns > 2**24
            return encoding(mode, 65535 // largest, scale, wide)
        # Sums of products must stay far from overflow and from underflow.
        if total.precise or not all(s.smallest >= 1e-15 and s.largest <= 1e15 for s in (xs, ys)):
            return encoding(Mode.PRECISE, wide=True)
        fits_a_byte = ys.steps_per_unit == 1 and ys.largest < 256
        return encoding(Mode.WEIGHTED if fits_a_byte else Mode.FLOAT, _FLOAT_RUN)

    @property
    def nanoseconds(self) -> float:
        return SHAPES[Mode(self.mode)].nanoseconds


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
    cell, total, lanes, line_bytes, _ = astuple(SHAPES[mode])
    counts, minimum = mode == Mode.COUNT, mode == Mode.MINIMUM
    tiny, whole = line_bytes < lanes, total is np.uint16

    @inner
    def add(
        panel: Pointer,
        totals: Pointer,
        turns: _Turns,
        encoding: Encoding,
        queries: Side,
        head: Head,
    ) -> None:
        columns, values = at(queries.indices, 0), at(queries.values, 0)
        unscale, rounder = 1 / encoding.scale**2, np.float32(2**23 / encoding.scale)
        for turn in range(turns.start, turns.stop):
            first, last = _entries(queries, turn)
            index = turns.offset + turn * BLOCK
            is_short = (first < last) & (last - first <= encoding.run) & (not head.wide)
            while first < last:
                running, end = simd.filled(0, total, lanes), min(first + encoding.run, last)
                for entry in range(first, end):
                    coming = at(panel, columns[min(entry + _AHEAD, last - 1)] * line_bytes)
                    for byte in range(0, line_bytes, 64):
                        simd.prefetch(at(coming, byte))
                    line = reinterpret(at(panel, columns[entry] * line_bytes), cell)
                    if tiny:
                        y = simd.shifted_copies(load(line, 0, 32), 4)
                    else:
                        y = convert(load(line, 0, lanes), total)
                    x = values[entry & queries.valued]
                    if counts:
                        running = running + y
                    elif whole:  # the addition leaves x × scale in the lowest bits
                        running = running + y * reinterpret(x + rounder, np.int32)
                    elif minimum:
                        shared = simd.smaller(y * np.copysign(1.0, x), abs(x))
                        running = running + simd.larger(shared, 0)
                    else:
                        running = running + y * x
                if tiny:  # each copy also held the values above its own
                    running = running - (simd.shift_lanes(running, 32) << 4)
                if is_short:
                    store(at(head.memory, 0), index, convert(running, np.float32) * unscale)
                else:
                    store(totals, 0, load(totals, 0, lanes) + convert(running, np.float64))
                first = end
            if not is_short:
                write(head, index, totals, encoding.lanes, unscale)

    return add


class _Turns(NamedTuple):
    start: int
    stop: int
    offset: int  # in the head, of the panel's sums for turn 0


@inlined
def _entries(queries: Side, turn: int) -> tuple[int, int]:
    """Where a query's entries start and end. Those of the next queries are prefetched."""
    row, starts = (
        next_row(queries.indptr, queries.indices, queries.order, turn),
        at(queries.indptr, 0),
    )
    coming = starts[at(queries.order, 0)[min(turn + 2, len(queries.order) - 1)]] & queries.valued
    simd.prefetch(at(queries.values, coming))
    simd.prefetch(at(queries.values, coming + 16))
    return starts[row], starts[row + 1]


_COUNT, _TINY, _SMALL, _WEIGHTED, _FLOAT, _PRECISE, _MINIMUM = map(_adder, Mode)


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
    totals = reinterpret(at(blank, len(blank) - TOTALS_BYTES), np.float64)
    for place in range(first_block * BLOCK, last_block * BLOCK, encoding.lanes):
        block = place // BLOCK
        first = max(start, block * BLOCK) if head.mirrored else start
        turns = _Turns(first, stop, head.offsets[total, block] + place % BLOCK)
        arguments = panel, totals, turns, encoding, queries, head
        _scatter(panel, encoding, candidates, place, encoding.scale)
        if mode == Mode.COUNT:
            _COUNT(*arguments)
        elif mode == Mode.TINY:
            _TINY(*arguments)
        elif mode == Mode.SMALL:
            _SMALL(*arguments)
        elif mode == Mode.WEIGHTED:
            _WEIGHTED(*arguments)
        elif mode == Mode.FLOAT:
            _FLOAT(*arguments)
        elif mode == Mode.PRECISE:
            _PRECISE(*arguments)
        else:
            _MINIMUM(*arguments)
        _scatter(panel, encoding, candidates, place, 0.0)


@inner
def _scatter(
    panel: Pointer, encoding: Encoding, candidates: Side, place: int, scale: float
) -> None:
    """Write the values of the candidates from `place` on, times the scale, into the panel."""
    columns, values, lanes = at(candidates.indices, 0), at(candidates.values, 0), encoding.lanes
    words, cell_bytes = reinterpret(panel, np.uint16), encoding.line_bytes // lanes
    for lane in range(min(lanes, len(candidates.order) - place)):
        row = candidates.order[place + lane]
        for entry in range(candidates.indptr[row], candidates.indptr[row + 1]):
            cell, value = columns[entry] * lanes + lane, values[entry & candidates.valued] * scale
            if cell_bytes == 0:  # lane i is in word i % 32
                word, shift = columns[entry] * 32 + (lane & 31), 4 * (lane >> 5)
                words[word] = words[word] | np.int64(value) << shift if scale else 0
            elif cell_bytes == 1:
                panel[cell] = np.int64(value)
            else:
                reinterpret(panel, np.float32)[cell] = value + 0.0  # never -0.0
