"""How good ranked lists are. The definitions are trec_eval's, cut at k."""

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Floats, Integers

PerQuery = dict[str, NDArray[np.float64]]


def of_lists(lists: CSR, relevant: CSR, k: int) -> PerQuery:
    """Each metric for each query. The values of `relevant` are grades, or 1 if it has none.

    Lists come best first, and an empty one scores 0.
    """
    lists = lists.head(k)
    scores = -lists.position_of_entries() if lists.values is None else lists.values
    return _of_gains(lists, scores, grades_of(lists, relevant), relevant, k)


def of_groups(scores: Floats, grades: Floats, sizes: Integers, k: int | None = None) -> PerQuery:
    """Each metric for scored candidates that lie one query after another; with no k, uncut."""
    groups = CSR.from_sizes(sizes, np.zeros(len(scores), np.int32), grades, 1)
    return _of_gains(groups, scores, grades, groups, k or int(sizes.max(initial=1)))


def grades_of(lists: CSR, relevant: CSR) -> NDArray[np.float32]:
    """The grade of each entry of the lists; 0 if it is not relevant."""
    width = np.int64(max(lists.width, relevant.width))
    wanted, listed = (rows.row_of_entries() * width + rows.indices for rows in (relevant, lists))
    if not len(wanted):
        return np.zeros(len(listed), np.float32)
    order = np.argsort(wanted)
    nearest = order[wanted[order].searchsorted(listed).clip(max=len(wanted) - 1)]
    return np.where(wanted[nearest] == listed, relevant.values_or_ones()[nearest], np.float32(0))


def coverage(lists: CSR, items: int) -> float:
    """The share of the items that are on some list."""
    return float(np.count_nonzero(lists.column_sizes())) / max(items, 1)


def popularity_bias(lists: CSR, popularity: Integers) -> NDArray[np.float64]:
    """For each list that is not empty, the mean popularity percentile of its items, from 0 to 1.

    Items drawn at random give 0.5, and bestsellers nearly 1.
    """
    ascending = np.sort(popularity[popularity > 0])
    below = ascending.searchsorted(popularity) + ascending.searchsorted(popularity, "right")
    percentiles = below / (2 * max(len(ascending), 1))
    totals = np.bincount(lists.row_of_entries(), percentiles[lists.indices], len(lists))
    return totals[lists.sizes() > 0] / lists.sizes()[lists.sizes() > 0]


def _of_gains(
    lists: CSR, scores: Floats | Integers, gains: Floats, relevant: CSR, k: int
) -> PerQuery:
    def total(queries: Integers, amounts: NDArray[np.generic] | None = None) -> NDArray[np.float64]:
        return np.bincount(queries, amounts, len(lists)).astype(np.float64)

    def discounted(queries: Integers, ranks: Integers, amounts: Floats) -> NDArray[np.float64]:
        return total(queries, amounts / np.log2(ranks + 1))

    grades = relevant.values_or_ones()
    ideal = discounted(*_hits(relevant, grades, grades, k))
    wanted = np.maximum(total(relevant.row_of_entries(), grades > 0), 1)
    query, rank, gain = _hits(lists, scores, gains, k)
    hits, hits_so_far = total(query), np.arange(len(query)) - query.searchsorted(query) + 1
    return {
        "precision": hits / k,
        "recall": hits / wanted,
        "map": total(query, hits_so_far / rank) / wanted,
        "ndcg": discounted(query, rank, gain) / np.where(ideal > 0, ideal, 1),
        "hit_rate": np.minimum(hits, 1),
        "mrr": total(query, (hits_so_far == 1) / rank),
    }


def _hits(
    lists: CSR, scores: Floats | Integers, gains: Floats, k: int
) -> tuple[Integers, Integers, Floats]:
    """The query, rank and gain of each relevant entry among the k best.

    Among equal scores the relevant come last, so that a ranker gains nothing by not deciding.
    """
    query, gains = lists.row_of_entries(), gains.copy()
    # Sorting is most of the work, and most lists are in order already.
    is_in_order = (scores[:-1] > scores[1:]) | (query[:-1] != query[1:])
    is_in_order |= (scores[:-1] == scores[1:]) & (gains[:-1] <= gains[1:])
    loose = np.flatnonzero(np.isin(query, query[1:][~is_in_order]))
    gains[loose] = gains[loose[np.lexsort((gains[loose], -scores[loose], query[loose]))]]
    hits = np.flatnonzero(gains > 0)
    ranks = hits - lists.indptr[query[hits]] + 1
    hits = hits[ranks <= k]
    return query[hits], ranks[ranks <= k], gains[hits]
