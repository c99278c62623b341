"""Answers one query at a time. Planning a job for it would take far longer than sweeping it."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.engine.disjoint import plan_orderings
from suchlike.engine.head import Head
from suchlike.engine.postings import Postings
from suchlike.engine.program import Program
from suchlike.engine.pruning import Pruning
from suchlike.engine.results import Lists
from suchlike.engine.sweep import Queries, Sums, Workspace, sweep


class SingleQuery:
    """A one-query job, allocated once and reused for any row, by one thread at a time.

    It lists at most `max_k` candidates, and only those that share something with the query.
    """

    def __init__(
        self,
        rows: CSR,
        values: NDArray[np.float32],
        sums: Sums,
        postings: Postings,
        program: Program,
        order: NDArray[np.int32],
        place_of: NDArray[np.int32],
        max_k: int,
    ) -> None:
        self._rows, self._starts, self._place_of = rows, postings.starts, place_of
        self._counts_bytes = sums.min_count > 1
        self._query = Queries(
            order=np.zeros(1, np.int32),
            numbers=np.zeros(1, np.int64),
            indptr=np.zeros(2, np.int64),
            indices=rows.indices,
            values=values,
            excluded_indptr=np.zeros(2, np.int64),
            excluded=np.empty(len(place_of), np.int32),
            visited=np.zeros(1, np.int64),
        )
        self._lists = Lists.of(np.array([max_k]), len(program.floors))
        count = len(sums.combines)
        head, orderings = Head.of(count, 0, 1, False, False), plan_orderings([], order[:1], order)
        space = Workspace.of(program, sums, max_k, len(postings.members), False, False)
        given = self._query, sums, head, postings, orderings, Pruning.none(1), program, order
        self._sweep = partial(sweep, 0, 1, False, *given, space, self._lists)

    def top_k(self, k: int, row: int, excluded: Integers) -> list[CSR]:
        query, lists = self._query, self._lists
        first, last = self._rows.indptr[row], self._rows.indptr[row + 1]
        query.numbers[0], query.indptr[0], query.indptr[1] = row, first, last
        query.excluded_indptr[1] = len(excluded)
        query.excluded[: len(excluded)] = self._place_of[excluded]
        if self._counts_bytes:
            columns = query.indices[first:last]
            query.visited[0] = (self._starts[columns + 1] - self._starts[columns]).sum()
        lists.room[1] = k
        lists.sizes.fill(0)
        self._sweep()
        return [self._copy_of_list(score) for score in range(len(lists.sizes))]

    def _copy_of_list(self, score: int) -> CSR:
        _, sizes, candidates, scores = self._lists
        size = sizes.item(score)
        entries = candidates[score, :size].copy(), scores[score, :size].copy()
        return CSR(np.array([0, size]), *entries, len(self._place_of))
