"""Lists that are found in microseconds, to which the loop that applies rules would add nothing."""

from collections.abc import Callable, Iterable
from itertools import islice

from suchlike.model.format import DEAD_STOCK, NEXT_ITEMS, USER_RANKER
from suchlike.model.recommenders import Recommenders
from suchlike.model.rules.products import Products

Listed = tuple[Iterable[int], Iterable[float]]
Shortcut = Callable[[str | int, int], Listed | None]  # from an id and n; None leaves it to the loop


class Shortcuts:
    """For queries with no rules or reasons."""

    def __init__(self, recommenders: Recommenders, products: Products | None) -> None:
        self._recommenders, self._file, self._products = recommenders, recommenders.file, products

    def by_shelf(self) -> dict[str, Shortcut]:
        is_learned = any(map(self._file.has_section, (NEXT_ITEMS, USER_RANKER, DEAD_STOCK)))
        if is_learned or not self._file.has_histories:
            return {"similar": self._similar}
        return {"similar": self._similar, "recommend": self._by_neighbors}

    def _similar(self, id: str | int, n: int) -> Listed | None:
        file = self._file
        if n > file.k:
            return None
        items, scores = file.shelves.row(item := file.items.number(id))
        if self._products is not None and self._products.may_drop(items[:n].tolist()):
            pairs = zip(items[: 2 * n].tolist(), scores[: 2 * n].tolist(), strict=True)
            kept = dict(islice(self._products.once(pairs, (item,)), n))
            return (kept, kept.values()) if len(kept) == n else None
        is_whole = len(items) >= n or not file.counts.labels  # which may have shortened it
        return (items[:n].tolist(), scores[:n].tolist()) if is_whole else None

    def _by_neighbors(self, id: str | int, n: int) -> Listed | None:
        file = self._file
        if (user := file.users.find(id)) is None:
            return None
        disliked = None if file.disliked is None else file.disliked.row(user)[0]
        items, scores = self._recommenders.knn.for_user(user, min(n, file.size), disliked)
        listed = items.tolist()
        if len(listed) < n or (self._products is not None and self._products.may_drop(listed)):
            return None
        return listed, scores.tolist()
