"""Scores given pairs of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, prefetch
from suchlike.core.csr import CSR, Integers, running_total
from suchlike.engine.select import LARGEST
from suchlike.engine.statistics import NO_VALUES
from suchlike.engine.sweep import smaller_magnitude
from suchlike.engine.terms import Combine, Score, Sum, evaluate, leaves


def score_pairs(
    query_rows: CSR,
    candidate_rows: CSR,
    score: Score,
    queries: Integers,
    candidates: Integers,
    threads: int | None = None,
) -> NDArray[np.float32]:
    """The formula's value for each pair, or NaN where it is undefined or the overlap too small.

    Unlike a list, this gives scores of 0 or less, and those of pairs that share nothing.
    """
    threads = pool.thread_count(threads)
    by_query = np.argsort(queries, kind="stable")
    pairs = np.stack([queries[by_query], candidates[by_query]]).astype(np.int64)
    starts = candidate_rows.indptr
    before = running_total(starts[pairs[1] + 1] - starts[pairs[1]] + 1)
    chunks = pool.split(before, min(4 * threads, before[-1] // 1_000_000))
    sums = {total: np.empty(len(queries)) for total in leaves(Sum, score.term, score.overlap)}

    def work(chunk: tuple[int, int]) -> None:
        entry_of = np.empty(query_rows.width, np.int64)
        if any(total.combine == Combine.GROUPS for total in sums):  # no other reads it
            entry_of.fill(-1)
        x_of = np.zeros(query_rows.width, np.float32)
        for total, results in sums.items():
            xs, ys = total.query_values, total.candidate_values
            left = query_rows.indptr, query_rows.indices, NO_VALUES if xs is None else xs
            right = candidate_rows.indptr, candidate_rows.indices, NO_VALUES if ys is None else ys
            _add_up(*left, *right, total.combine.value, pairs, *chunk, entry_of, x_of, results)

    pool.run(work, chunks, threads)
    in_order = evaluate(score.term, sums.__getitem__, *pairs).clip(-LARGEST, LARGEST)
    if score.least >= 1:
        in_order[sums[score.overlap] < score.least] = np.nan
    scores = np.empty_like(in_order)
    scores[by_query] = in_order
    return scores


def dot_products(
    query_rows: CSR, candidate_rows: CSR, queries: Integers, candidates: Integers
) -> NDArray[np.float32]:
    """`score_pairs` for a plain product, on one thread. Equal queries should be adjacent."""
    pairs, products = np.stack([queries, candidates], dtype=np.int64), np.empty(len(queries))
    left, right = (
        (rows.indptr, rows.indices, NO_VALUES if rows.values is None else rows.values)
        for rows in (query_rows, candidate_rows)
    )
    room = np.empty(query_rows.width, np.int64), np.zeros(query_rows.width, np.float32)
    _add_up(*left, *right, Combine.PRODUCT.value, pairs, 0, len(queries), *room, products)
    return products.astype(np.float32)


@kernel
def _add_up(
    query_indptr: NDArray[Any],
    query_indices: NDArray[Any],
    xs: NDArray[Any],
    indptr: NDArray[Any],
    indices: NDArray[Any],
    ys: NDArray[Any],
    combine: int,
    pairs: NDArray[Any],
    start: int,
    stop: int,
    entries: NDArray[Any],
    spread: NDArray[Any],
    results: NDArray[Any],
) -> None:
    """Compute one sum for each pair of a range.

    `spread` holds the query's value in each column, and `entries` its entry there.
    """
    entry_of, x_of, columns, y_of = at(entries, 0), at(spread, 0), at(indices, 0), at(ys, 0)
    for pair in range(start, stop):
        query, candidate = pairs[0, pair], pairs[1, pair]
        first, last = query_indptr[query], query_indptr[query + 1]
        if pair == start or query != pairs[0, pair - 1]:
            for entry in range(first, last):
                entry_of[query_indices[entry]] = entry
                x_of[query_indices[entry]] = xs[entry] if len(xs) else 1
        coming = indptr[pairs[1, min(pair + 2, stop - 1)]]
        for ahead in range(0, 80, 16):
            prefetch(at(columns, coming + ahead))
            prefetch(at(y_of, coming + ahead))
        total, last_shared, begin, end = 0.0, first - 1, indptr[candidate], indptr[candidate + 1]
        # Four products a step, so that each addition need not wait for the last.
        while combine == Combine.PRODUCT and len(ys) and begin + 4 <= end:
            named, given = at(columns, begin), at(y_of, begin)
            one = np.float64(x_of[named[0]]) * given[0] + np.float64(x_of[named[1]]) * given[1]
            two = np.float64(x_of[named[2]]) * given[2] + np.float64(x_of[named[3]]) * given[3]
            total, begin = total + (one + two), begin + 4
        for other in range(begin, end):
            x = np.float64(x_of[columns[other]])
            y = np.float64(y_of[other]) if len(ys) else 1.0
            if combine == Combine.PRODUCT:
                total += x * y
            elif combine == Combine.MINIMUM:
                total += smaller_magnitude(x, y)
            elif first <= entry_of[columns[other]] < last:
                entry, began = entry_of[columns[other]], 0.0  # a group, since the last shared one
                for passed in range(last_shared + 1, entry + 1):
                    began = max(began, xs[passed])
                total, last_shared = total + began, entry
        at(results, 0)[pair] = total
        if pair + 1 == stop or query != pairs[0, pair + 1]:
            for entry in range(first, last):
                x_of[query_indices[entry]] = 0
