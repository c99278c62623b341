"""The best entries of a sparse matrix product, which is what a recommendation is."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, filled, store
from suchlike.core.csr import CSR, Integers
from suchlike.engine.postings import fetch
from suchlike.engine.search import Search, tie_order
from suchlike.engine.select import LANES, SMALLEST, Scratch, select
from suchlike.engine.statistics import NO_VALUES
from suchlike.engine.sweep import UNTOUCHED, track
from suchlike.engine.terms import Score, Sum


def top_products(
    weights: CSR,
    table: CSR,
    k: int,
    *,
    exclude: CSR,
    popularity: Integers,
    threads: int | None = None,
) -> CSR:
    """The k largest positive entries in each row of `weights @ table`, except those excluded."""
    product = Sum(weights.values, table.values)
    score = Score(term=product, overlap=product, positive=True)
    search = Search(weights, table, [score], popularity=popularity, by_column=True)
    return search.top_k(k, exclude=exclude, threads=threads)[0]


class _Memory(NamedTuple):
    order: NDArray[np.int32]
    place_of: NDArray[np.int32]
    totals: NDArray[np.float64]  # all untouched between queries
    touched: NDArray[np.int32]
    scores: NDArray[np.float32]
    scratch: Scratch


class SingleProducts:
    """`top_products` for one row of weights at a time. Unlike it, this copies no table."""

    def __init__(self, popularity: Integers, max_k: int) -> None:
        order, size = tie_order(popularity), len(popularity)
        place_of = np.empty_like(order)
        place_of[order] = np.arange(size)

        def allocate() -> _Memory:
            found = np.empty(size + 1, np.int32), np.empty(size + LANES, np.float32)
            totals = np.full(size, UNTOUCHED)
            return _Memory(order, place_of, totals, *found, Scratch.for_lists_of(max_k))

        self._spares = pool.Spares(allocate)

    def top_k(
        self,
        table: CSR,
        rows: NDArray[np.int32],
        weights: NDArray[np.float32],
        k: int,
        exclude: NDArray[np.int32],
        with_themselves: bool,
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The best columns in the weighted sum of some rows. Rows past the table's last are empty.

        `with_themselves`, each row also has its own column, with the value of its first entry.
        """
        best = np.empty(k, np.int32), np.empty(k, np.float32)
        entries = table.indptr, table.indices, NO_VALUES if table.values is None else table.values
        memory = self._spares.take()  # `borrow` would take a tenth of the call
        size = _add_rows(*entries, rows, weights, exclude, with_themselves, memory, *best)
        self._spares.put_back(memory)
        return best if size == k else (best[0][:size], best[1][:size])


@kernel
def _add_rows(
    indptr: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    rows: NDArray[Any],
    weights: NDArray[Any],
    exclude: NDArray[Any],
    with_themselves: bool,
    memory: _Memory,
    best_columns: NDArray[Any],
    best_scores: NDArray[Any],
) -> int:
    columns, ys, last = at(indices, 0), at(values, 0), len(indptr) - 1
    totals, touched, scores = at(memory.totals, 0), at(memory.touched, 0), at(memory.scores, 0)
    for column in exclude:
        totals[column] = np.nan
    for row in rows:
        start, stop = indptr[min(row, last)], indptr[min(row + 1, last)]
        fetch(columns, start, stop, 4)
        fetch(ys, start, stop, 4)
    count = 0
    for turn in range(len(rows)):
        row, x = rows[turn], np.float64(weights[turn])
        start, stop = indptr[min(row, last)], indptr[min(row + 1, last)]
        if with_themselves and start < stop:
            count = track(
                totals, 1, row, (x * ys[start] if len(values) else x) + 0.0, touched, count
            )
        for entry in range(start, stop):
            amount = x * ys[entry] if len(values) else x
            count = track(totals, 1, columns[entry], amount + 0.0, touched, count)
    for i in range(count):
        column = touched[i]
        scores[i], totals[column] = totals[column], UNTOUCHED
        touched[i] = at(memory.place_of, 0)[column]
    store(scores, count, filled(np.nan, np.float32, LANES))
    for column in exclude:
        totals[column] = UNTOUCHED
    best = at(memory.order, 0), at(best_columns, 0), at(best_scores, 0)
    return select(scores, touched, count, SMALLEST, len(best_columns), memory.scratch, *best)
