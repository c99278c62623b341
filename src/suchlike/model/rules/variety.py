"""The rules that vary a list by its items' titles."""

from collections.abc import Container, Iterable, Iterator
from itertools import islice

from suchlike.data.titles import Titles

Ranked = Iterator[tuple[int, float]]  # items with their scores, best first

POOL = 100  # of the best candidates, among which `diversified` chooses at a time
_LEAST_FACTOR = 1e-3


def diversified(ranked: Ranked, titles: Titles, strength: float) -> Ranked:
    """Each listed item lowers the scores of the rest, by `strength` times their likeness."""
    lowest = float("inf")
    while pool := dict(islice(ranked, POOL)):
        while pool:
            best = max(pool, key=pool.__getitem__)
            lowest = min(pool.pop(best), lowest)
            yield best, lowest
            for item, score in pool.items():
                factor = max(1 - strength * titles.likeness(best, item), _LEAST_FACTOR)
                pool[item] = score * factor if score > 0 else score - abs(score) * (1 - factor)


def within_look_alikes(
    ranked: Ranked, about: Iterable[int], titles: Titles, most: int, pins: Container[int] = ()
) -> Ranked:
    """With at most so many look-alikes of each of the query's items."""
    counts = dict.fromkeys(about, 0)
    for item, score in ranked:
        alike = [own for own in counts if titles.look_alike(own, item)]
        if item in pins or all(counts[own] < most for own in alike):
            yield item, score
            for own in alike:
                counts[own] += 1
