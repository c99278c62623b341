"""A person's scores: a weighted sum of rows, less what they have already.

By items, the rows are the neighbours of their own items, weighted by their values. By users,
the rows are the histories of their neighbours, weighted by similarity.
"""

from typing import NamedTuple

import numpy as np

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.model.contents import Contents
from suchlike.model.stored_rows import StoredRows

_SMALLEST = float(np.finfo(np.float32).smallest_subnormal)


class Sources(NamedTuple):
    """The rows that make up one person's scores."""

    table: StoredRows
    rows: Integers
    weights: Floats
    own: Integers  # the items that they have, in ascending order


def sources(contents: Contents, user: int | None, basket: list[int]) -> Sources:
    own, weights = np.empty(0, np.int32), np.empty(0, np.float32)
    if user is not None:
        own, weights = contents.weights.row(user)
    if user is not None and not basket:
        if contents.recommends_by_users:
            return Sources(contents.weights, *contents.recommendations.row(user), own)
        return Sources(contents.recommendations, own, weights, own)
    # Anyone can put anything in a basket, so it gets only the table that is safe to publish.
    weight_of = dict.fromkeys(basket + own.tolist(), 1.0)
    if contents.recommendations is contents.baskets:
        weight_of.update(zip(own.tolist(), weights.tolist(), strict=True))
    items = sorted(weight_of)
    own, weights = np.array(items, np.int32), np.array([weight_of[i] for i in items], np.float32)
    return Sources(contents.baskets, own, weights, own)


def for_everyone(contents: Contents, depth: int, again: bool, threads: int | None) -> CSR:
    from suchlike.engine import top_products

    own, nearest = contents.weights.whole(), contents.recommendations.whole()
    if contents.recommends_by_users:
        factors = nearest, own
    else:
        nearest = nearest.padded(contents.size)
        factors = own, _with_themselves(nearest, np.arange(len(nearest))) if again else nearest
    barred = CSR.blank(len(own), 0) if again else own
    return top_products(
        *factors, depth, exclude=barred, popularity=contents.popularity, threads=threads
    )


def terms(contents: Contents, found: Sources, again: bool) -> tuple[Integers, Floats, Integers]:
    """Items, what each mention adds to their scores, and those that must not be listed."""
    rows = found.table.take(found.rows)
    if again and found.table is not contents.weights:
        rows = _with_themselves(rows, found.rows)
    amounts = found.weights.astype(np.float64).repeat(rows.sizes())
    amounts *= rows.values_or_ones()
    return rows.indices, amounts, found.own[: 0 if again else None]


def _with_themselves(lists: CSR, items: Integers) -> CSR:
    """An item is no neighbour of itself, so to be bought again it counts as its own nearest."""
    filled, values = lists.sizes() > 0, lists.values_or_ones()
    starts = lists.indptr[:-1][filled]
    return CSR.from_sizes(
        lists.sizes() + filled,
        np.insert(lists.indices, starts, items[filled]),
        np.insert(values, starts, values[starts]),
        lists.width,
    )


def best(
    contents: Contents, items: Integers, amounts: Floats, barred: Integers, n: int | None = None
) -> tuple[Integers, Floats]:
    """The items with a total above 0, best first; with n, only those that reach the nth best."""
    if 8 * len(items) > contents.size:
        totals = np.bincount(items, amounts, contents.size)
        totals[barred] = 0
        items = places = (totals >= _SMALLEST).nonzero()[0]
    else:
        # Each item's total gathers at one of its mentions, with no sort and no pass over them all.
        items, place_of = items.astype(np.intp), np.empty(contents.size, np.intp)
        place_of[items] = np.arange(len(items))
        place_of[barred] = len(items)
        totals = np.bincount(place_of.take(items), amounts)[: len(items)]
        places = (totals >= _SMALLEST).nonzero()[0]
        items = items.take(places)
    scores = totals.take(places).astype(np.float32)
    if n is not None and n < len(scores):
        (ordered := scores.copy()).partition(-n)
        (kept,) = (scores >= ordered[-n]).nonzero()
        items, scores = items[kept], scores[kept]
    order = np.lexsort((-items, contents.popularity[items], scores))[::-1]
    return items[order], scores[order]
