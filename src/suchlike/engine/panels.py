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

from suchlike.compiled import pool, simd
from suchlike.compiled.kernel import inner, kernel
from suchlike.compiled.simd import Pointer, at, convert, load, reinterpret, store
from suchlike.engine.statistics import NO_VALUES
from suchlike.engine.terms import Combine, Sum
from suchlike.rows import Rows

HEAD_STEP = 128  # the head is a multiple of this, and so of every panel's width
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


SHAPES = {
    Mode.COUNT: Shape(np.uint8, np.uint8, 128, 0.018),
    Mode.SMALL: Shape(np.uint8, np.uint16, 128, 0.028),
    Mode.WEIGHTED: Shape(np.uint8, np.float32, 64, 0.06),
    Mode.FLOAT: Shape(np.float32, np.float32, 64, 0.075),
    Mode.PRECISE: Shape(np.float32, np.float64, 32, 0.12),
    Mode.MINIMUM: Shape(np.float32, np.float64, 32, 0.2),
}


class Encoding(NamedTuple):
    mode: int
    run: int  # entries that a running total can take
    scale: float = 1.0  # of both sides' values

    @classmethod
    def of(cls, total: Sum) -> "Encoding":
        x, y = total.query_values, total.candidate_values
        if total.combine == Combine.MINIMUM:
            return cls(Mode.MINIMUM.value, 2**62)
        if x is None and y is None:
            return cls(Mode.COUNT.value, 255)
        x_steps = _largest_in_steps(x)
        y_steps = x_steps if y is x else _largest_in_steps(y)
        if x_steps and y_steps:
            return cls(Mode.SMALL.value, 65535 // (x_steps * y_steps), float(_STEPS_PER_UNIT))
        if total.precise:
            return cls(Mode.PRECISE.value, 2**62)
        return cls((Mode.WEIGHTED if y is None else Mode.FLOAT).value, _FLOAT_RUN)

    @property
    def shape(self) -> Shape:
        return SHAPES[Mode(self.mode)]


def _largest_in_steps(values: NDArray[np.float32] | None) -> int | None:
    """The largest value in half steps, if all of them are a few such steps."""
    if values is None or not len(values):
        return _STEPS_PER_UNIT
    largest = float(values.max()) * _STEPS_PER_UNIT
    if largest > 63 or values.min() < 0:
        return None
    for start in range(0, len(values), 1 << 16):  # in pieces that stay in the cache
        steps = values[start : start + (1 << 16)] * _STEPS_PER_UNIT
        if (steps != np.floor(steps)).any():
            return None
    return max(int(largest), 1)


class Panels(NamedTuple):
    encoding: Encoding
    memory: NDArray[np.uint8]  # panel × column × the bytes of its cells

    @classmethod
    def of(
        cls, rows: Rows, total: Sum, encoding: Encoding, head: NDArray[np.int32], threads: int
    ) -> "Panels":
        shape = encoding.shape
        cells = (-(-len(head) // shape.lanes), rows.width, shape.lanes * shape.cell().itemsize)
        memory = np.zeros(np.prod(cells) + 64, np.uint8)
        memory = memory[-memory.ctypes.data % 64 :][: np.prod(cells)].reshape(cells)
        values = NO_VALUES if total.candidate_values is None else total.candidate_values

        def fill(panel: int) -> None:
            members = head[panel * shape.lanes :][: shape.lanes]
            lines = memory[panel : panel + 1]
            _fill(rows.indptr, rows.indices, values, members, shape.lanes, encoding.scale, lines)

        # Once even with no head, so that the first run compiles all that later ones need.
        pool.run(fill, range(max(len(memory), 1)), threads)
        return cls(encoding, memory)


@kernel
def _fill(
    indptr: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    members: NDArray[Any],
    lanes: int,
    scale: float,
    lines: NDArray[Any],
) -> None:
    columns, as_bytes = at(indices, 0), at(lines, 0)
    for lane in range(len(members)):
        for entry in range(indptr[members[lane]], indptr[members[lane] + 1]):
            value = (at(values, 0)[entry] if len(values) else 1) * scale
            if lines.shape[2] == lanes:
                as_bytes[columns[entry] * lanes + lane] = np.uint8(value)
            else:
                reinterpret(as_bytes, np.float32)[columns[entry] * lanes + lane] = value


def _adder(mode: Mode) -> Callable[..., None]:
    """The loop that adds one panel's lines for some queries, specialised to a mode."""
    cell, total, lanes = SHAPES[mode].cell, SHAPES[mode].total, SHAPES[mode].lanes
    counts, minimum = mode == Mode.COUNT, mode == Mode.MINIMUM

    @inner
    def add(
        memory: Pointer,
        encoding: Encoding,
        indptr: NDArray[Any],
        columns: Pointer,
        values: Pointer,
        valued: int,
        totals: Pointer,
        stride: int,
    ) -> None:
        lines, scale = reinterpret(memory, cell), np.float32(encoding.scale)
        for query in range(len(indptr) - 1):
            result = at(totals, query * stride)
            store(result, 0, simd.filled(0, np.float64, lanes))
            for start in range(indptr[query], indptr[query + 1], encoding.run):
                running = simd.filled(0, total, lanes)
                for entry in range(start, min(start + encoding.run, indptr[query + 1])):
                    y = convert(load(lines, columns[entry] * lanes, lanes), total)
                    x = values[entry & valued] * scale
                    if counts:
                        running = running + y
                    elif minimum:
                        running = running + simd.larger(
                            simd.smaller(y * np.copysign(1.0, x), abs(x)), 0
                        )
                    else:
                        running = running + y * x
                unscaled = convert(running, np.float64) * (1 / (encoding.scale * encoding.scale))
                store(result, 0, load(result, 0, lanes) + unscaled)

    return add


_add_counts, _add_small, _add_weighted, _add_floats, _add_precisely, _add_minima = map(_adder, Mode)
_ONE = np.ones(1, np.float32)


def add_up(
    panels: Panels,
    indptr: NDArray[np.int64],
    indices: NDArray[np.int32],
    values: NDArray[np.float32] | None,
    totals: NDArray[np.float64],
) -> None:
    """Set totals[query, candidate] for the queries that `indptr` delimits."""
    # The loops read values[entry & valued], which spares them a branch.
    values, valued = (_ONE, 0) if values is None else (values, -1)
    _add_up(panels, panels.encoding.shape.lanes, indptr, indices, values, valued, totals)


@kernel
def _add_up(
    panels: Panels,
    lanes: int,
    indptr: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    valued: int,
    totals: NDArray[Any],
) -> None:
    mode = panels.encoding.mode
    for panel in range(len(panels.memory)):
        lines = at(panels.memory, panel * panels.memory.strides[0])
        queries = (indptr, at(indices, 0), at(values, 0), valued)
        arguments = (lines, panels.encoding, *queries, at(totals, panel * lanes), totals.shape[1])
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
