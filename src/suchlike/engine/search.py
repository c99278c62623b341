"""`Search`, the engine's entry point: exact top-k between the rows of two sparse matrices."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers
from suchlike.core.errors import InputError
from suchlike.engine import plan
from suchlike.engine.byte_counts import BYTE_RANGE
from suchlike.engine.dense_blocks import Encoding
from suchlike.engine.disjoint import plan_orderings
from suchlike.engine.execution import Execution
from suchlike.engine.head import BLOCK
from suchlike.engine.postings import Postings, invert
from suchlike.engine.program import assemble
from suchlike.engine.pruning import plan_pruning
from suchlike.engine.results import Lists
from suchlike.engine.select import MAX_CANDIDATES
from suchlike.engine.single_query import SingleQuery
from suchlike.engine.statistics import column_sizes, column_totals_by_row
from suchlike.engine.sweep import Queries, Sums, Workspace
from suchlike.engine.terms import Combine, Score, Sum, leaves


def tie_order(popularity: Integers) -> NDArray[np.int32]:
    """The candidates from the most popular down, with the lower number first among equals."""
    keys = (popularity.max(initial=0) - popularity.astype(np.int64)) << 32
    keys |= np.arange(len(keys))
    keys.sort()  # several times faster than a stable argsort
    return np.asarray(keys, np.int32)  # the low halves


class Search:
    """Ranks candidate rows for query rows, exactly, under one or more scores at once.

    Only `allowed` candidates are listed. Ties go to the more popular candidate (by default,
    the one with more entries), then to the lower row. Memory grows with the entries and the
    results, never with queries × candidates.
    """

    def __init__(
        self,
        queries: CSR,
        candidates: CSR,
        scores: Sequence[Score],
        *,
        allowed: NDArray[np.bool_] | None = None,
        popularity: Integers | None = None,
        by_column: bool = False,
    ) -> None:
        """With `by_column`, the candidates are that matrix's columns, which saves a transpose."""
        sizes = column_sizes(candidates) if by_column else candidates.sizes()
        if len(sizes) > MAX_CANDIDATES:
            raise InputError(f"At most {MAX_CANDIDATES:,} rows can be compared at once.")
        self._queries, self._candidates, self._scores = queries, candidates, scores
        self._sizes = sizes
        order = tie_order(sizes if popularity is None else popularity)
        self._order = order if allowed is None else order[allowed[order]]
        self._place_of = np.full(len(sizes), len(self._order), np.int32)  # a spare cell
        self._place_of[self._order] = np.arange(len(self._order))
        self._sums = leaves(Sum, *(s.overlap for s in scores), *(s.term for s in scores))
        self._program = assemble(scores, self._sums, len(queries), self._order)
        self._candidate_values = _stack([s.candidate_values for s in self._sums])
        least = min(score.least * (score.overlap is self._sums[0]) for score in scores)
        first, *others = self._sums
        only_counts = not others and first.query_values is None and first.candidate_values is None
        self._sum_table = Sums(
            combines=np.array([total.combine for total in self._sums], np.int64),
            query_values=_rows_in_stack([total.query_values for total in self._sums]),
            candidate_values=_rows_in_stack([total.candidate_values for total in self._sums]),
            least=float(least),
            min_count=min(max(math.ceil(least), 1), BYTE_RANGE - 1) if only_counts else 0,
        )
        self._all_postings: Postings | None = None
        if by_column:
            assert allowed is None
            members = self._place_of[candidates.indices]
            self._all_postings = Postings(candidates.indptr, members, self._candidate_values)
        self._column_sizes = candidates.sizes().astype(np.int32) if by_column else None
        self._by_column = by_column
        self._lists_disjoint = any(score.least == 0 for score in scores)
        self._has_groups = any(total.combine == Combine.GROUPS for total in self._sums)
        self._single: tuple[int, pool.Spares[SingleQuery]] | None = None

    def top_k(
        self,
        k: int,
        rows: Integers | None = None,
        *,
        exclude: CSR | None = None,
        threads: int | None = None,
    ) -> list[CSR]:
        """For each score, the k best candidates of the given query rows, or of them all.

        `exclude` has a row for each of those queries, of candidates that it must not list.
        """
        threads, k = pool.thread_count(threads), min(k, len(self._order))
        if exclude is None:
            exclude = CSR.blank(len(self._queries if rows is None else rows), 0)
        # Orderings are planned for each query, and the stamps of GROUPS hold for one job only.
        if rows is not None and len(rows) == 1 and not (self._lists_disjoint or self._has_groups):
            with self._single_queries(k, threads).borrow() as single:
                return single.top_k(k, rows[0], exclude.indices)
        job = self._job(rows, threads)
        how = plan.choose(job)
        queries = Queries(
            order=self._order if how.mirrored else np.arange(len(job.queries), dtype=np.int32),
            numbers=np.arange(len(job.queries)) if rows is None else rows.astype(np.int64),
            indptr=job.queries.indptr,
            indices=job.queries.indices,
            values=_stack([total.query_values for total in job.sums]),
            excluded_indptr=exclude.indptr,
            excluded=self._place_of[exclude.indices],
            visited=job.visited,
        )
        lists = Lists.of(np.minimum(job.visited + k * self._lists_disjoint, k), len(self._scores))
        postings = self._postings(how.blocks * BLOCK, threads)
        orderings = plan_orderings([] if how.scan else self._scores, queries.numbers, self._order)
        min_count = 0 if how.scan else self._sum_table.min_count
        pruning = plan_pruning(job, self._scores, self._program, queries.numbers, min_count)
        shape = self._sum_table, k, len(self._candidates.indices), how.scan, how.mirrored
        spaces = pool.Spares(partial(Workspace.of, self._program, *shape))
        given = self._sum_table, postings, orderings, pruning, self._program, k, lists, spaces
        Execution(job, how, queries, *given, threads).run()
        return [lists.packed(score, len(self._place_of)) for score in range(len(self._scores))]

    def _single_queries(self, k: int, threads: int) -> pool.Spares[SingleQuery]:
        """The pool of single-query jobs. It is cached, since making one visits every candidate."""
        most, spares = self._single or (0, None)
        if spares is None or k > most:
            most = min(2 * k, len(self._order))
            values = _stack([total.query_values for total in self._sums])
            given = self._sum_table, self._postings(0, threads), self._program, self._order
            spares = pool.Spares(
                partial(SingleQuery, self._queries, values, *given, self._place_of, most)
            )
            self._single = most, spares
        return spares

    def _job(self, rows: Integers | None, threads: int) -> plan.Job:
        queries, sums = self._queries, self._sums
        if rows is not None:
            arrays = _distinct([total.query_values for total in sums])
            taken = {key: queries.with_values(v).take(rows).values for key, v in arrays.items()}
            queries = queries.with_values(None).take(rows)
            sums = [
                replace(total, query_values=taken.get(id(total.query_values))) for total in sums
            ]
        if self._column_sizes is None:
            among = self._order if len(self._order) < len(self._sizes) else None
            self._column_sizes = column_sizes(self._candidates, among, threads)
        visited = column_totals_by_row(queries, self._column_sizes, threads)
        encodings = cache(lambda: [Encoding.of(total, queries.width) for total in sums])
        can_be_dense = not (self._by_column or self._has_groups)
        candidates = self._candidates, self._sizes, self._order
        return plan.Job(queries, *candidates, sums, visited, encodings if can_be_dense else None)

    def _postings(self, head: int, threads: int) -> Postings:
        invert_from = partial(invert, self._candidates, self._candidate_values, self._order)
        if head:
            return invert_from(head, threads)
        # Small jobs, which come again and again, have no head.
        self._all_postings = self._all_postings or invert_from(0, threads)
        return self._all_postings


_Values = Sequence[NDArray[np.float32] | None]


def _distinct(values: _Values) -> dict[int, NDArray[np.float32]]:
    return {id(array): array for array in values if array is not None}


def _stack(values: _Values) -> NDArray[np.float32]:
    """The distinct arrays, as the rows of one."""
    arrays = list(_distinct(values).values())
    if len(arrays) == 1:
        return arrays[0][np.newaxis]  # no copy
    return np.stack(arrays) if arrays else np.empty((0, 0), np.float32)


def _rows_in_stack(values: _Values) -> NDArray[np.int64]:
    keys = list(_distinct(values))
    return np.array([-1 if array is None else keys.index(id(array)) for array in values], np.int64)
