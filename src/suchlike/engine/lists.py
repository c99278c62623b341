"""Operations on existing ranked lists: reranking them, and looking up their entries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR, Integers
from suchlike.engine.results import Lists
from suchlike.engine.search import tie_order
from suchlike.engine.select import LANES, Scratch, select


def rerank(lists: CSR, k: int, popularity: Integers, threads: int | None = None) -> CSR:
    """The k best entries of each row by value, with ties as in `Search`. NaN is dropped."""
    order, longest = tie_order(popularity), int(lists.sizes().max(initial=0))
    place_of = np.empty_like(order)
    place_of[order] = np.arange(len(order))
    k = min(k, longest)
    best, values = Lists.of(np.minimum(lists.sizes(), k), 1), lists.values_or_ones()

    def work(chunk: tuple[int, int]) -> None:
        row = np.empty(longest + LANES, np.float32), np.empty(longest, np.int32)
        given = lists.indptr, lists.indices, values, order, place_of
        _rerank(*chunk, *given, *row, Scratch.for_lists_of(k), best)

    _in_chunks(work, lists, threads)
    return best.packed(0, lists.width)


def look_up(
    table: CSR, lists: CSR, missing: float, threads: int | None = None
) -> NDArray[np.float32]:
    """For each entry of the lists, the table's value in the same row and column."""
    found, values = np.empty(len(lists.indices), np.float32), table.values_or_ones()

    def work(chunk: tuple[int, int]) -> None:
        row = np.full(table.width, missing, np.float32)
        given = table.indptr, table.indices, values, lists.indptr, lists.indices
        _look_up(*chunk, *given, float(missing), row, found)

    _in_chunks(work, lists, threads)
    return found


def _in_chunks(work: Any, lists: CSR, threads: int | None) -> None:
    threads = pool.thread_count(threads)
    pool.run(work, pool.split(lists.indptr, min(threads, len(lists.indices) // 100_000)), threads)


@kernel
def _rerank(
    start: int,
    stop: int,
    indptr: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    order: NDArray[Any],
    place_of: NDArray[Any],
    row_scores: NDArray[Any],
    row_places: NDArray[Any],
    scratch: Scratch,
    best: Lists,
) -> None:
    scores, places = at(row_scores, 0), at(row_places, 0)
    for row in range(start, stop):
        first, count = indptr[row], indptr[row + 1] - indptr[row]
        for i in range(count):
            scores[i], places[i] = values[first + i], place_of[indices[first + i]]
        for i in range(count, count + LANES):
            scores[i] = np.nan
        slot, k = best.room[row], best.room[row + 1] - best.room[row]
        into = at(order, 0), at(best.candidates, slot), at(best.scores, slot)
        at(best.sizes, 0)[row] = select(scores, places, count, -np.inf, k, scratch, *into)


@kernel
def _look_up(
    start: int,
    stop: int,
    table_indptr: NDArray[Any],
    table_indices: NDArray[Any],
    table_values: NDArray[Any],
    indptr: NDArray[Any],
    indices: NDArray[Any],
    missing: float,
    dense_row: NDArray[Any],
    found: NDArray[Any],
) -> None:
    value_of = at(dense_row, 0)
    for row in range(start, stop):
        for entry in range(table_indptr[row], table_indptr[row + 1]):
            value_of[table_indices[entry]] = table_values[entry]
        for entry in range(indptr[row], indptr[row + 1]):
            at(found, 0)[entry] = value_of[indices[entry]]
        for entry in range(table_indptr[row], table_indptr[row + 1]):
            value_of[table_indices[entry]] = missing
