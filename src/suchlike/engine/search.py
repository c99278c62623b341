"""The engine's one call."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.compiled import pool
from suchlike.compiled.kernel import kernel
from suchlike.compiled.simd import at
from suchlike.engine import panels, plan
from suchlike.engine.disjoint import plan_walks
from suchlike.engine.panels import Encoding, Panels
from suchlike.engine.postings import Postings, invert
from suchlike.engine.program import assemble
from suchlike.engine.select import MOST_CANDIDATES, Scratch
from suchlike.engine.statistics import column_sizes, column_totals_by_row
from suchlike.engine.sweep import UNTOUCHED, Lists, Queries, Sums, Workspace, sweep
from suchlike.engine.terms import Combine, Score, Sum, leaves
from suchlike.errors import InputError
from suchlike.rows import Integers, Rows

_HEAD_TOTALS_BYTES = 16 << 20  # per thread
_SHORTEST_CHUNK, _LONGEST_CHUNK = 1e6, 2e8  # nanoseconds


def tie_order(popularity: Integers) -> NDArray[np.int32]:
    """Numbers from the most popular down, the lower number first among equals."""
    keys = (popularity.max(initial=0) - popularity.astype(np.int64)) << 32
    keys |= np.arange(len(keys))
    keys.sort()  # several times faster than a stable argsort
    return keys.astype(np.int32)


@dataclass(frozen=True)
class _Index:
    panels: list[Panels]
    postings: Postings


class Search:
    """Ranks candidate rows for query rows, exactly, under one or more scores at once.

    Only `allowed` candidates are listed. Ties go to the more popular candidate (by default,
    the one with more entries), then to the lower row. Memory grows with the entries and the
    results, never with queries × candidates.
    """

    def __init__(
        self,
        queries: Rows,
        candidates: Rows,
        scores: Sequence[Score],
        *,
        allowed: NDArray[np.bool_] | None = None,
        popularity: Integers | None = None,
    ) -> None:
        if len(candidates) > MOST_CANDIDATES:
            raise InputError(f"At most {MOST_CANDIDATES:,} rows can be compared at once.")
        self._queries, self._candidates, self._scores = queries, candidates, scores
        order = tie_order(candidates.sizes() if popularity is None else popularity)
        self._order = order if allowed is None else order[allowed[order]]
        self._place_of = np.full(len(candidates), len(self._order), np.int32)  # a spare cell
        self._place_of[self._order] = np.arange(len(self._order))
        self._column_sizes = column_sizes(candidates, None if allowed is None else self._order)
        self._sums = leaves(Sum, *(s.overlap for s in scores), *(s.term for s in scores))
        self._program = assemble(scores, self._sums, len(queries), self._order)
        self._query_values, query_rows = _stack([s.query_values for s in self._sums])
        self._candidate_values, candidate_rows = _stack([s.candidate_values for s in self._sums])
        self._sum_table = Sums(
            np.array([total.combine for total in self._sums], np.int64),
            query_rows,
            candidate_rows,
            float(min(score.least * (score.overlap is self._sums[0]) for score in scores)),
        )
        self._plain_index: _Index | None = None

    def top_k(
        self,
        k: int,
        rows: Integers | None = None,
        *,
        exclude: Rows | None = None,
        threads: int | None = None,
    ) -> list[Rows]:
        """For each score, the k best candidates of the given query rows, or of them all.

        `exclude` has a row for each of those queries, of candidates that it must not list.
        """
        threads, k = pool.thread_count(threads), min(k, len(self._order))
        chosen = self._queries if rows is None else self._queries.take(rows)
        queries = self._for_sweep(chosen, rows, exclude)
        met = column_totals_by_row(chosen, self._column_sizes)
        how = plan.choose(
            chosen, met, self._candidates, self._order, len(self._sums), lambda: self._encodings
        )
        index = self._index(how.head, threads)
        walks = plan_walks([] if how.scan else self._scores, queries.numbers, self._order)
        lists_anything = any(score.least == 0 for score in self._scores)
        lists = _empty_lists(np.minimum(met + k * lists_anything, k), len(self._scores))
        band = max(1, _HEAD_TOTALS_BYTES // (8 * len(self._sums) * max(how.head, 1)))
        spaces = threading.local()

        def work(chunk: tuple[int, int]) -> int:
            if not hasattr(spaces, "own"):
                spaces.own = self._workspace(how, min(band, longest), k)
            space = spaces.own
            for start in range(*chunk, band):
                stop = min(start + band, chunk[1])
                for total, dense in enumerate(index.panels):
                    row = self._sum_table.query_values[total]
                    values = queries.values[row] if row >= 0 else None
                    indptr = chosen.indptr[start : stop + 1]
                    panels.add_up(dense, indptr, chosen.indices, values, space.head[total])
                tables = self._sum_table, index.postings, walks, self._program, self._order
                sweep(start, stop, how.scan, queries, *tables, space, lists)
            return chunk[1] - chunk[0]

        chunks = _chunks(how.costs, threads)
        longest = max((stop - start for start, stop in chunks), default=0)
        with progress.task("Finding neighbours", len(chosen)) as advance:
            for done in pool.each(work, chunks, threads):
                advance(done)
        return [_packed(lists, row, len(self._candidates)) for row in range(len(self._scores))]

    def _for_sweep(self, chosen: Rows, rows: Integers | None, exclude: Rows | None) -> Queries:
        numbers, values = np.arange(len(chosen)), self._query_values
        if rows is not None:
            numbers = np.ascontiguousarray(rows, np.int64)
            values, _ = _stack([self._queries.with_values(v).take(rows).values for v in values])
        if exclude is None:
            exclude = Rows(np.zeros(len(chosen) + 1, np.int64), chosen.indices[:0], None, 0)
        excluded = self._place_of[exclude.indices]
        return Queries(numbers, chosen.indptr, chosen.indices, values, exclude.indptr, excluded)

    @cached_property
    def _encodings(self) -> list[Encoding]:
        if any(total.combine == Combine.GROUPS for total in self._sums):
            return []
        return [Encoding.of(total) for total in self._sums]

    def _index(self, head: int, threads: int) -> _Index:
        if head == 0 and self._plain_index:
            return self._plain_index
        encodings = self._encodings if head else [Encoding.of(Sum())]
        index = _Index(
            [
                Panels.of(self._candidates, total, encoding, self._order[:head], threads)
                for total, encoding in zip(self._sums, encodings, strict=False)
            ],
            invert(self._candidates, self._candidate_values, self._order, head, threads),
        )
        if head == 0:
            self._plain_index = index  # small jobs, which come again and again, have no head
        return index

    def _workspace(self, how: plan.Plan, band: int, k: int) -> Workspace:
        sums, stride = len(self._sums), self._program.stride
        return Workspace(
            head=np.empty((sums, band, how.head)),
            tracked=np.full((sums, 0 if how.scan else stride), UNTOUCHED),
            touched=np.empty(stride, np.int32),
            places=np.arange(stride, dtype=np.int32),
            stamps=np.zeros(stride, np.int64),
            cells=self._program.new_cells(sums),
            scores=np.empty(stride, np.float32),
            scratch=Scratch.for_lists_of(k),
        )


def _stack(
    values: list[NDArray[np.float32] | None],
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The distinct arrays as rows of one, and the row of each; -1 for None."""
    distinct = {id(array): array for array in values if array is not None}
    rows = np.array([-1 if v is None else list(distinct).index(id(v)) for v in values], np.int64)
    arrays = list(distinct.values())
    if len(arrays) == 1:
        return arrays[0][np.newaxis], rows  # no copy
    return np.stack(arrays) if arrays else np.empty((0, 0), np.float32), rows


def _chunks(costs: NDArray[np.float64], threads: int) -> list[tuple[int, int]]:
    """Enough to share evenly and to stop soon after Ctrl-C, yet each worth handing over."""
    before = np.concatenate([[0], costs.cumsum()])
    each = np.clip(before[-1] / (12 * threads), _SHORTEST_CHUNK, _LONGEST_CHUNK)
    return pool.split(before, round(before[-1] / each))


def _empty_lists(room: NDArray[np.int64], scores: int) -> Lists:
    before = np.concatenate([[0], room.cumsum()])
    return Lists(
        before,
        np.zeros((scores, len(room)), np.int64),
        np.empty((scores, before[-1]), np.int32),
        np.empty((scores, before[-1]), np.float32),
    )


def _packed(lists: Lists, row: int, width: int) -> Rows:
    candidates, scores = lists.candidates[row], lists.scores[row]
    size = _close_gaps(lists.room, lists.sizes[row], candidates, scores)
    candidates, scores = candidates[:size], scores[:size]
    if size < lists.room[-1] // 2:  # let go of the room that went unused
        candidates, scores = candidates.copy(), scores.copy()
    return Rows.from_sizes(lists.sizes[row], candidates, scores, width)


@kernel
def _close_gaps(
    room: NDArray[Any], sizes: NDArray[Any], candidates: NDArray[Any], scores: NDArray[Any]
) -> int:
    names, values, end = at(candidates, 0), at(scores, 0), 0
    for query in range(len(sizes)):
        start = room[query]
        if start > end:
            for i in range(sizes[query]):
                names[end + i], values[end + i] = names[start + i], values[start + i]
        end += sizes[query]
    return end
