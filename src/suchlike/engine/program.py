"""Turns formulas into instructions for one cached interpreter, so no formula is ever compiled.

The interpreter holds 32 pairs in registers and takes them through the whole formula, so
choosing the next instruction costs little beside the arithmetic. An instruction combines the
registers with an operand in `cells`, which is laid out as:

    a row per sum | a row per candidate statistic | 32 lanes per query statistic, constant
    and intermediate result
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.elementary import cos, log
from suchlike.core.compiled.kernel import aligned_zeros, inner
from suchlike.core.compiled.simd import Pointer, at, load, store, where
from suchlike.engine.disjoint import changes
from suchlike.engine.head import BLOCK
from suchlike.engine.select import LANES, SMALLEST
from suchlike.engine.terms import (
    Op,
    PerCandidate,
    PerQuery,
    Score,
    Step,
    Sum,
    Table,
    Term,
    apply,
    leaves,
    parts,
)

_LOAD, _STORE = -1, -2
_GROUP_BITS = 6
_SYMMETRIC = {Op.ADD, Op.MULTIPLY, Op.MIN, Op.MAX}


class Program(NamedTuple):
    stride: int  # the length of a row of cells
    instructions: NDArray[np.int64]  # operation, operand's cell, -1 if that is a row and else 0
    starts: NDArray[np.int64]  # each score's first instruction
    overlap_rows: NDArray[np.int64]  # per score
    least: NDArray[np.float64]  # per score; -1 if the overlap need not be tested
    floors: NDArray[np.float64]  # per score: the lowest that it lists
    per_candidate: NDArray[np.float64]  # statistic × candidate
    alike: NDArray[np.int32]  # see `_first_alike`
    per_query: NDArray[np.float64]  # statistic × query
    constants: NDArray[np.float64]
    tables: NDArray[np.float64]  # all of one length
    size: int  # of cells

    def are_mostly_alike(self) -> bool:
        """Whether most candidates read their statistics from an earlier candidate's."""
        starts = np.arange(len(self.alike)) << _GROUP_BITS
        return bool(2 * np.count_nonzero(self.alike <= starts) >= len(starts))

    def new_cells(self, sums: int) -> NDArray[np.float64]:
        cells = aligned_zeros(self.size, np.float64)
        statistics, candidates = self.per_candidate.shape
        rows = cells[: (sums + statistics) * self.stride].reshape(-1, self.stride)
        rows[sums:, :candidates] = self.per_candidate
        start = rows.size + len(self.per_query) * LANES
        cells[start : start + len(self.constants) * LANES] = self.constants.repeat(LANES)
        return cells


def assemble(
    scores: Sequence[Score], sums: list[Sum], queries: int, order: NDArray[np.int32]
) -> Program:
    """The program for the scores, over the candidates in the given order."""
    terms = [_without_last_divisions(score.term) for score in scores]
    per_candidate, per_query = leaves(PerCandidate, *terms), leaves(PerQuery, *terms)
    constants, tables = leaves(float, *terms), leaves(Table, *terms)
    stride = (len(order) // BLOCK + 1) * BLOCK + LANES  # whole blocks, and room for padding
    assembler = _Assembler([*sums, *per_candidate], stride, [*per_query, *constants], tables)
    starts = [0]
    for term in terms:
        assembler.begin(term)
        starts.append(len(assembler.instructions))
    statistics = _table([statistic.values[order] for statistic in per_candidate], len(order))
    return Program(
        stride,
        np.array(assembler.instructions, np.int64),
        np.array(starts, np.int64),
        np.array([sums.index(score.overlap) for score in scores], np.int64),
        np.array([score.least if _needs_overlap(score) else -1 for score in scores], np.float64),
        np.array([SMALLEST if score.positive else -np.inf for score in scores]),
        statistics,
        _first_alike(statistics),
        _table([statistic.values for statistic in per_query], queries),
        np.array(constants, np.float64),
        _table([table.values for table in tables], len(tables[0].values) if tables else 0),
        assembler.size + LANES,  # the last lanes are the interpreter's own
    )


def _table(rows: list[NDArray[np.float64]], width: int) -> NDArray[np.float64]:
    return np.array(rows, np.float64).reshape(len(rows), width)


def _needs_overlap(score: Score) -> bool:
    """Whether the overlap must be tested. With none, a multiple of it is 0 or NaN, not above 0."""
    term = score.term
    while isinstance(term, Step) and term.op in (Op.DIVIDE, Op.MULTIPLY):
        term = term.operands[0]
    return not (term is score.overlap and score.positive and score.least <= SMALLEST)


def _first_alike(statistics: NDArray[np.float64]) -> NDArray[np.int32]:
    """For each group of candidates, the first with the same statistics; if they differ, its last.

    Rare items mostly have the same statistics, which can so be read from a few cache lines.
    """
    count = statistics.shape[1]
    (firsts,) = changes(list(statistics), count).nonzero()
    starts = np.arange(0, count, 1 << _GROUP_BITS)
    lasts = starts + (1 << _GROUP_BITS) - 1
    first = firsts[firsts.searchsorted(lasts, "right") - 1]
    return np.where(first <= starts, first, lasts).astype(np.int32)


def _without_last_divisions(term: Term) -> Term:
    """Multiply by reciprocals, which is faster, where no later step can magnify the rounding."""
    if not isinstance(term, Step) or term.op not in (Op.DIVIDE, Op.MULTIPLY):
        return term
    left, right = term.operands
    left = _without_last_divisions(left)
    if term.op == Op.DIVIDE and not isinstance(right, (Sum, Step)):
        return Step(Op.MULTIPLY, (left, apply(Op.DIVIDE, 1.0, right)))
    return Step(term.op, (left, right))


class _Assembler:
    def __init__(
        self, rows: list[Term], stride: int, scalars: list[Term], tables: list[Table]
    ) -> None:
        self.instructions: list[tuple[int, int, int]] = []
        self.size = len(rows) * stride
        self._inputs = {term: (row * stride, -1) for row, term in enumerate(rows)}
        self._inputs |= {term: self._allocate() for term in scalars}
        self._inputs |= {table: (row, 0) for row, table in enumerate(tables)}

    def begin(self, term: Term) -> None:
        self._cells = dict(self._inputs)
        self._uses = Counter(
            operand for part in parts(term) if isinstance(part, Step) for operand in part.operands
        )
        self._into_registers(term)

    def _allocate(self) -> tuple[int, int]:
        self.size += LANES
        return self.size - LANES, 0

    def _into_registers(self, term: Term) -> None:
        if term in self._cells:
            self.instructions.append((_LOAD, *self._cells[term]))
            return
        assert isinstance(term, Step)
        first, *rest = term.operands
        if term.op in _SYMMETRIC and first in self._cells:
            first, rest = rest[0], [first]
        operand = self._into_cell(rest[0]) if rest else (0, 0)
        self._into_registers(first)
        self.instructions.append((term.op, *operand))
        if self._uses[term] > 1:
            self._keep(term)

    def _into_cell(self, term: Term) -> tuple[int, int]:
        if term not in self._cells:
            self._into_registers(term)
            self._keep(term)
        return self._cells[term]

    def _keep(self, term: Term) -> None:
        if term not in self._cells:
            self._cells[term] = self._allocate()
            self.instructions.append((_STORE, *self._cells[term]))


@inner
def set_query(program: Program, query: int, cells: Pointer, sums: int) -> None:
    start = (sums + len(program.per_candidate)) * program.stride
    for statistic in range(len(program.per_query)):
        lanes = simd.filled(program.per_query[statistic, query], np.float64, LANES)
        store(cells, start + statistic * LANES, lanes)


@inner
def gather_statistics(program: Program, places: Pointer, count: int, rows: Pointer) -> None:
    """Fill the rows of candidates' statistics, for the candidates at these places."""
    alike, (statistics, candidates) = at(program.alike, 0), program.per_candidate.shape
    for statistic in range(statistics):
        values = at(program.per_candidate, statistic * candidates)
        row = at(rows, statistic * program.stride)
        for i in range(count):
            row[i] = values[min(places[i], alike[places[i] >> _GROUP_BITS])]


@inner
def run(program: Program, score: int, cells: Pointer, count: int, scores: Pointer) -> None:
    """Score the first `count` columns of cells; a pair that may not be listed gets NaN."""
    simd.never_inline()
    instructions = at(program.instructions, 0)
    first, last = 3 * program.starts[score], 3 * program.starts[score + 1]
    overlap = at(cells, program.overlap_rows[score] * program.stride)
    least = program.least[score]
    for start in range(0, count, LANES):
        x = load(cells, instructions[first + 1] + (start & instructions[first + 2]), LANES)
        for step in range(first + 3, last, 3):
            op = instructions[step]
            cell = at(cells, instructions[step + 1] + (start & instructions[step + 2]))
            if op == Op.MULTIPLY:
                x = x * load(cell, 0, LANES)
            elif op == Op.ADD:
                x = x + load(cell, 0, LANES)
            elif op == Op.SUBTRACT:
                x = x - load(cell, 0, LANES)
            elif op == Op.DIVIDE:
                x = x / load(cell, 0, LANES)
            elif op == _LOAD:
                x = load(cell, 0, LANES)
            elif op == _STORE:
                store(cell, 0, x)
            elif op == Op.SQRT:
                x = simd.sqrt(x)
            elif op == Op.MAX:
                x = where(x == x, simd.larger(x, load(cell, 0, LANES)), x)
            elif op == Op.MIN:
                x = where(x == x, simd.smaller(x, load(cell, 0, LANES)), x)
            elif op == Op.KEEP:
                x = where(load(cell, 0, LANES) == 0, load(cell, 0, LANES), x)
            elif op == Op.LESS:
                x = where(x < load(cell, 0, LANES), simd.filled(1, np.float64, LANES), 0)
            elif op == Op.ABS:
                x = simd.absolute(x)
            else:
                spare = at(cells, program.size - LANES)
                store(spare, 0, x)
                if op == Op.LOOK_UP:
                    _look_up(program.tables, instructions[step + 1], spare)
                else:
                    _rare_step(op, spare, cell)
                x = load(spare, 0, LANES)
        if least >= 0:
            x = where(simd.absolute(load(overlap, start, LANES)) >= least, x, np.nan)
        store(scores, start, simd.convert(x, np.float32))
    store(scores, count, simd.filled(np.nan, np.float32, LANES))


@inner
def _look_up(tables: NDArray[np.float64], row: int, result: Pointer) -> None:
    table, last = at(tables, row * tables.shape[1]), tables.shape[1] - 1
    # Lanes that are excluded or unused hold anything, NaN too.
    store(result, 0, simd.smaller(simd.larger(load(result, 0, LANES), 0), last))
    for i in range(LANES):
        result[i] = table[np.int32(result[i])]


@inner
def _rare_step(op: int, result: Pointer, operand: Pointer) -> None:
    """Apply an operation that needs more registers than there are, a few lanes at a time."""
    if op == Op.POWER or op == Op.EXP:
        for i in range(LANES):
            result[i] = result[i] ** operand[i] if op == Op.POWER else math.exp(result[i])
        return
    for start in range(0, LANES, 8):
        x = load(result, start, 8)
        store(result, start, log(x) if op == Op.LOG else cos(x))
