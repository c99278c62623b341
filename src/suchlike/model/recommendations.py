"""What to offer someone: a weighted sum of rows, less what they have already.

By items, the rows are the neighbours of their own items, weighted by their values. By users,
the rows are the histories of their neighbours, weighted by similarity. A second stage, if the
model has one, takes the place of both.
"""

from typing import NamedTuple

import numpy as np

from suchlike.model.contents import Contents
from suchlike.model.shelves import as_rows
from suchlike.model.stored_rows import StoredRows
from suchlike.rows import Floats, Integers, Rows
from suchlike.rules.plan import Listed, Plan

_USERS_AT_ONCE = 2000
_ROOM = 4  # under rules, so many times n candidates usually suffice


class Sources(NamedTuple):
    """The rows that make up one person's scores."""

    table: StoredRows
    rows: Integers
    weights: Floats
    own: Integers  # the items that they have, in ascending order


def sources(contents: Contents, user: int | None, basket: list[int]) -> Sources:
    own, weights = np.empty(0, np.int32), np.empty(0, np.float32)
    table = contents.baskets
    if user is not None:
        own, weights = contents.weights.row(user)
        if not contents.recommends_by_users:
            table = contents.recommendations
        elif basket:  # their stored neighbours know nothing of it
            weights = np.ones_like(weights)
        else:
            return Sources(contents.weights, *contents.recommendations.row(user), own)
    if basket:
        own, first = np.unique(np.append(own, basket).astype(np.int32), return_index=True)
        weights = np.append(weights, np.ones(len(basket), np.float32))[first]
    return Sources(table, own, weights, own)


def for_one(contents: Contents, user: int | None, basket: list[int], n: int, plan: Plan) -> Listed:
    """The best items for a user's history, a basket, or both."""
    found = sources(contents, user, basket)
    items: Integers
    scores: Floats
    if "stage" in contents.facts and not plan.bought_again:
        ranked = _second_stage(
            contents, _one_row(found.own, contents), [-1 if user is None else user], plan, 1
        )
        items, scores = ranked.indices, ranked.values_or_ones()
    else:
        items, scores = _summed(contents, found, plan.bought_again, n if plan.is_empty else None)
    if not len(items) and "blend" in contents.facts:  # these items are too new to have events
        new = found._replace(
            table=contents.shelves, rows=found.own, weights=np.ones(len(found.own))
        )
        items, scores = _summed(contents, new, False, None)
    return _finished(contents, items, scores, found.own, n, plan)


def for_everyone(contents: Contents, n: int, plan: Plan, threads: int | None) -> Rows:
    """Each user's list from `for_one`, in one pass of the engine where that gives the same."""
    own, n = contents.weights.whole(), min(n, contents.size)
    users = np.arange(len(own))
    if plan.bought_again:
        return as_rows(
            [for_one(contents, user, [], n, plan) for user in users.tolist()], contents.size
        )
    if "stage" in contents.facts:
        slabs = np.array_split(users, len(users) // _USERS_AT_ONCE + 1)
        ranked = Rows.stacked(
            [
                _second_stage(contents, own.take(some), some.tolist(), plan, threads).head(
                    _ROOM * n
                )
                for some in slabs
            ]
        )
    else:
        from suchlike.engine import top_products

        nearest = contents.recommendations.whole().padded(
            0 if contents.recommends_by_users else contents.size
        )
        factors = (nearest, own) if contents.recommends_by_users else (own, nearest)
        depth = n if plan.is_empty else _ROOM * n
        ranked = top_products(
            *factors, depth, exclude=own, popularity=contents.popularity, threads=threads
        )
    if plan.is_empty and ("blend" not in contents.facts or ranked.sizes().all()):
        return ranked.head(n)

    def listed(user: int) -> Listed:
        items, scores = ranked.row(user)
        first = plan.arrange(items, scores, own.row(user)[0].tolist(), n, shelf=False)
        is_final = len(items) and plan.is_final(first, n, scores[-1])
        return first if is_final else for_one(contents, user, [], n, plan)

    return as_rows(list(map(listed, users.tolist())), contents.size)


def for_a_stranger(contents: Contents, n: int, plan: Plan) -> Listed:
    """The most popular items, each with the number of people who took it."""
    items = contents.most_popular[:n] if plan.is_empty else contents.most_popular
    return plan.arrange(items, contents.popularity[items].astype(np.float64), [], n, shelf=False)


def _summed(
    contents: Contents, found: Sources, again: bool, n: int | None
) -> tuple[Integers, Floats]:
    """Candidates, best first; with n, it may stop soon after that many."""
    rows = found.table.take(found.rows)
    listed: Integers = rows.indices
    amounts: Floats = found.weights.astype(np.float64).repeat(rows.sizes()) * rows.values_or_ones()
    if again and found.table is not contents.weights:
        # An item is no neighbour of itself, so to be bought again it counts as its own nearest.
        filled = rows.sizes() > 0
        listed = np.append(listed, found.rows[filled])
        amounts = np.append(amounts, amounts[rows.indptr[:-1][filled]])
    items, scores = _totals(listed, amounts, contents.size)
    if not again and len(items):
        places = items.searchsorted(found.own).clip(max=len(items) - 1)
        scores[places[items[places] == found.own]] = 0
    keep = scores > 0
    if n is not None and n < len(scores):
        keep &= scores >= np.partition(scores, -n)[-n]
    items, scores = items[keep], scores[keep]
    best = np.lexsort((-contents.popularity[items], -scores))
    return items[best], scores[best]


def _totals(items: Integers, amounts: Floats, size: int) -> tuple[Integers, Floats]:
    """The distinct items in ascending order, and the total for each."""
    if size > 30 * len(items):  # sorting a few is quicker than a pass over the catalogue
        distinct, places = np.unique(items, return_inverse=True)
        return distinct, np.bincount(places, amounts).astype(np.float32)
    totals = np.bincount(items, amounts)
    distinct = np.flatnonzero(totals > 0)
    return distinct, totals[distinct].astype(np.float32)


def _second_stage(
    contents: Contents, own: Rows, users: list[int], plan: Plan, threads: int | None
) -> Rows:
    own = own.where(own.indices < contents.width).with_values(None).with_width(contents.width)
    allowed = None if plan.allowed is None else plan.allowed[: contents.width]
    return contents.scorers.stage.candidates(own, np.array(users), allowed, threads)


def _one_row(items: Integers, contents: Contents) -> Rows:
    return Rows.from_sizes(np.array([len(items)]), items, None, contents.size)


def _finished(
    contents: Contents, items: Integers, scores: Floats, own: Integers, n: int, plan: Plan
) -> Listed:
    """Under the plan. If it leaves too few, the allowed items are scored on demand to follow."""
    if plan.is_empty:
        return Listed(items[:n], scores[:n])
    about, known = own.tolist(), own[own < contents.width]
    listed, mask = plan.arrange(items, scores, about, n, shelf=False), plan.mask(about)
    if len(listed.items) == n or mask is None or contents.shelves_only or not len(known):
        return listed
    nearest = contents.scorers.baskets.top_k(max(contents.k, n), known, mask[: contents.width], 1)
    more, sums = _totals(nearest.indices, nearest.values_or_ones(), contents.size)
    is_new = (sums > 0) & ~np.isin(more, np.append(items, own))
    more, sums = more[is_new], sums[is_new]
    if len(scores) and len(sums):  # they rank below all that the stored neighbours gave
        sums *= min(1, 0.5 * scores[-1] / sums.max())
    order = np.lexsort((-contents.popularity[more], -sums))
    scores = np.append(scores, sums[order])
    return plan.arrange(np.append(items, more[order]), scores, about, n, shelf=False)
