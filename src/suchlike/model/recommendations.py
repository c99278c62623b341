"""What to offer someone. A score is the sum, over their own items, of value times similarity."""

import numpy as np

from suchlike.model.contents import Contents
from suchlike.rows import Floats, Integers, Rows


def for_one(
    contents: Contents, user: int | None, basket: list[int], n: int, excluded: list[int]
) -> tuple[Integers, Floats]:
    """The best items for a user's history, a basket, or both."""
    weights = dict.fromkeys(basket, 1.0)
    if user is not None:
        own, values = contents.histories.row(user)
        counted = values if _values_count(contents) else np.ones(len(own))
        weights.update(zip(own.tolist(), counted.tolist(), strict=True))
    if not weights:
        return np.empty(0, np.int32), np.empty(0, np.float32)

    taken = sorted(weights)
    items, similarities = zip(*map(contents.recommendations.row, taken), strict=True)
    factors = np.repeat([weights[item] for item in taken], list(map(len, items)))
    candidates, places = np.unique(np.concatenate(items), return_inverse=True)
    scores = np.bincount(places, factors * np.concatenate(similarities)).astype(np.float32)

    keep = (scores > 0) & ~np.isin(candidates, taken + excluded)
    candidates, scores = candidates[keep], scores[keep]
    best = np.lexsort((-contents.popularity[candidates], -scores))[:n]
    return candidates[best], scores[best]


def for_everyone(contents: Contents, n: int, threads: int | None) -> Rows:
    """Each user's list from `for_one`, in one pass of the engine."""
    from suchlike.engine import top_products

    histories = contents.histories.whole()
    return top_products(
        histories if _values_count(contents) else histories.with_values(None),
        contents.recommendations.whole(),
        min(n, contents.width),
        exclude=histories,
        popularity=contents.popularity,
        threads=threads,
    )


def for_a_stranger(contents: Contents, n: int, excluded: list[int]) -> tuple[Integers, Floats]:
    """The most popular items, each with the number of people who took it."""
    items = contents.most_popular[: n + len(excluded)]
    items = items[~np.isin(items, excluded)][:n]
    return items, contents.popularity[items].astype(np.float64)


def _values_count(contents: Contents) -> bool:
    return bool(contents.facts["recommendations"]["uses_values"])
