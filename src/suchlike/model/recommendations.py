"""What to offer someone: a weighted sum of rows, less what they have already.

By items, the rows are the neighbours of their own items, weighted by their values. By users,
the rows are the histories of their neighbours, weighted by similarity.
"""

from typing import NamedTuple

import numpy as np

from suchlike.model.contents import Contents
from suchlike.model.stored_rows import StoredRows
from suchlike.rows import Floats, Integers, Rows


class Sources(NamedTuple):
    """The rows that make up one person's scores."""

    table: StoredRows
    rows: list[int]
    weights: Floats
    own: list[int]  # the items that they have


def sources(contents: Contents, user: int | None, basket: list[int]) -> Sources:
    weights, table = dict.fromkeys(basket, 1.0), contents.baskets
    if user is not None:
        own, values = contents.weights.row(user)
        if not contents.recommends_by_users:
            table = contents.recommendations
            weights.update(zip(own.tolist(), values.tolist(), strict=True))
        elif basket:  # their stored neighbours know nothing of it
            weights.update(dict.fromkeys(own.tolist(), 1.0))
        else:
            neighbours, similarities = contents.recommendations.row(user)
            return Sources(contents.weights, neighbours.tolist(), similarities, own.tolist())
    taken = sorted(weights)
    return Sources(table, taken, np.array([weights[item] for item in taken]), taken)


def for_one(
    contents: Contents, user: int | None, basket: list[int], n: int, excluded: list[int]
) -> tuple[Integers, Floats]:
    """The best items for a user's history, a basket, or both."""
    table, rows, weights, own = sources(contents, user, basket)
    if not rows:
        return np.empty(0, np.int32), np.empty(0, np.float32)
    items, values = zip(*map(table.row, rows), strict=True)
    factors = np.repeat(weights.astype(np.float64), list(map(len, items)))
    candidates, places = np.unique(np.concatenate(items), return_inverse=True)
    scores = np.bincount(places, factors * np.concatenate(values)).astype(np.float32)

    keep = (scores > 0) & ~np.isin(candidates, own + excluded)
    candidates, scores = candidates[keep], scores[keep]
    best = np.lexsort((-contents.popularity[candidates], -scores))[:n]
    return candidates[best], scores[best]


def for_everyone(contents: Contents, n: int, threads: int | None) -> Rows:
    """Each user's list from `for_one`, in one pass of the engine."""
    from suchlike.engine import top_products

    own, nearest = contents.weights.whole(), contents.recommendations.whole()
    return top_products(
        *((nearest, own) if contents.recommends_by_users else (own, nearest)),
        min(n, contents.width),
        exclude=own,
        popularity=contents.popularity,
        threads=threads,
    )


def for_a_stranger(contents: Contents, n: int, excluded: list[int]) -> tuple[Integers, Floats]:
    """The most popular items, each with the number of people who took it."""
    items = contents.most_popular[: n + len(excluded)]
    items = items[~np.isin(items, excluded)][:n]
    return items, contents.popularity[items].astype(np.float64)
