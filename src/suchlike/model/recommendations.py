"""What to offer someone: a weighted sum of rows, less what they have already.

By items, the rows are the neighbours of their own items, weighted by their values. By users,
the rows are the histories of their neighbours, weighted by similarity. A second stage, if the
model has one, takes the place of both.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from suchlike.model.contents import Contents
from suchlike.model.shelves import as_rows, for_items
from suchlike.model.stored_rows import StoredRows
from suchlike.rows import Floats, Integers, Rows
from suchlike.rules.plan import Listed, Plan

_USERS_AT_ONCE = 2000
_MOST_SHELVES = 5  # of a person's items, that the blend ranks anew to fill a list
_ROOM = 4  # under rules, so many times n candidates usually suffice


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
    if contents.recommendations is not contents.baskets:
        weights = np.ones_like(weights)
    own, first = np.unique(np.append(own, basket).astype(np.int32), return_index=True)
    weights = np.append(weights, np.ones(len(basket), np.float32))[first]
    return Sources(contents.baskets, own, weights, own)


def for_one(contents: Contents, user: int | None, basket: list[int], n: int, plan: Plan) -> Listed:
    """The best items for a user's history, a basket, or both."""
    found = sources(contents, user, basket)
    items: Integers
    scores: Floats
    if "stage" in contents.facts and not plan.bought_again:
        own = Rows.from_sizes(np.array([len(found.own)]), found.own, None, contents.size)
        ranked = _second_stage(contents, own, [stage_user(user, basket)], plan, 1)
        items, scores = ranked.row(0)
    else:
        enough = n if plan.is_empty and not (basket and contents.has_blend) else None
        items, scores = _summed(contents, found, plan.bought_again, enough)
    if contents.has_blend:
        new = [item for item in basket if not len(contents.baskets.row(item)[0])]
        if new := new if len(items) else found.own.tolist():
            items, scores = _with_shelves_of(contents, np.array(new), items, scores, found.own)
    if plan.is_empty:
        return Listed(items[:n], scores[:n])
    return _filled(contents, items, scores, found.own, n, plan)


def stage_user(user: int | None, basket: list[int]) -> int:
    """With a basket, even a known user gets only what an anonymous one may see."""
    return -1 if user is None or basket else user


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
    if plan.is_empty and (not contents.has_blend or ranked.sizes().all()):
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


def _with_shelves_of(
    contents: Contents, new: Integers, items: Integers, scores: Floats, own: Integers
) -> tuple[Integers, Floats]:
    """Items too new for the events bring their shelves, each with an equal share of the say."""
    shelves = contents.shelves.take(new)
    amounts = shelves.values_or_ones().astype(np.float64)
    if len(scores) and len(amounts):
        amounts *= scores[0] / max(len(own) - len(new), 1) / amounts.max()
    totals = _totals(np.append(items, shelves.indices), np.append(scores, amounts), contents.size)
    return _best_first(contents, *totals, own)


def _best_first(
    contents: Contents, items: Integers, scores: Floats, barred: Integers
) -> tuple[Integers, Floats]:
    keep = (scores > 0) & ~np.isin(items, barred)
    order = np.lexsort((-contents.popularity[items[keep]], -scores[keep]))
    return items[keep][order], scores[keep][order]


def _filled(
    contents: Contents, items: Integers, scores: Floats, own: Integers, n: int, plan: Plan
) -> Listed:
    """Under the plan. While that leaves too few, more are found on demand to follow."""
    about = own.tolist()
    listed = plan.arrange(items, scores, about, n, shelf=False)
    further = _further(contents, own, n, plan)
    while len(listed.items) < n and plan.narrows and (rows := next(further, None)) is not None:
        totals = _totals(rows.indices, rows.values_or_ones(), contents.size)
        more, sums = _best_first(contents, *totals, np.append(items, own))
        if len(scores) and len(sums):  # they rank below all that came before
            sums *= min(1, 0.5 * scores[-1] / sums[0])
        items, scores = np.append(items, more), np.append(scores, sums)
        listed = plan.arrange(items, scores, about, n, shelf=False)
    return listed


def _further(contents: Contents, own: Integers, n: int, plan: Plan) -> Iterator[Rows]:
    """Ever longer lists of the allowed neighbours of their items, and at last the blend's."""
    if contents.shelves_only or not len(own):
        return
    depth, mask = contents.facts["baskets"]["k"], plan.mask(own.tolist())
    cut = own[contents.baskets.take(own).sizes() >= depth] if contents.width else own[:0]
    depth = max(depth * (1 if mask is not None else 4), n)
    while len(cut):
        allowed = None if mask is None else mask[: contents.width]
        found = contents.scorers.baskets.top_k(depth, cut, allowed, 1)
        yield found
        cut, depth = cut[found.sizes() == depth], 8 * depth
    if contents.has_blend:
        for_them = replace(
            plan, excluded=plan.excluded + own.tolist(), boosts=None, pins=[], pins_of={}
        )
        lists = for_items(contents, own[:_MOST_SHELVES].tolist(), 2 * n, for_them)
        yield as_rows(lists, contents.size)
