"""Similar items and similar users, by number."""

from typing import TYPE_CHECKING

import numpy as np

from suchlike.model.contents import Contents
from suchlike.rows import Floats, Integers, Rows

if TYPE_CHECKING:
    from suchlike.engine import Signal


def similar_items(
    contents: Contents, item: int, n: int, excluded: list[int]
) -> tuple[Integers, Floats]:
    """From the stored shelf if that is enough, and otherwise scored now."""
    items, scores = contents.shelves.row(item)
    stored = len(items)
    if excluded:
        keep = ~np.isin(items, excluded)
        items, scores = items[keep], scores[keep]
    if len(items) < n and _may_go_on(contents, stored):
        return _score(contents.shelf_signal, contents.width, item, n, excluded)
    return items[:n], scores[:n]


def all_similar_items(contents: Contents, n: int, threads: int | None) -> Rows:
    shelves = contents.shelves.whole()
    if n > contents.k and _may_go_on(contents, int(shelves.sizes().max())):
        return contents.shelf_signal.top_k(min(n, contents.width), threads=threads)
    return shelves.head(n)


def similar_users(
    contents: Contents, user: int, n: int, excluded: list[int]
) -> tuple[Integers, Floats]:
    return _score(contents.user_signal, len(contents.users.texts), user, n, excluded)


def all_similar_users(contents: Contents, n: int, threads: int | None) -> Rows:
    return contents.user_signal.top_k(min(n, len(contents.users.texts)), threads=threads)


def _may_go_on(contents: Contents, stored: int) -> bool:
    """Whether a shelf of this length may have been cut at k."""
    return stored == contents.k < contents.width - 1


def _score(
    signal: "Signal", size: int, query: int, n: int, excluded: list[int]
) -> tuple[Integers, Floats]:
    allowed = ~np.isin(np.arange(size), excluded) if excluded else None
    found = signal.top_k(min(n, size), queries=np.array([query]), allowed=allowed, threads=1)
    return found.indices, found.values_or_ones()
