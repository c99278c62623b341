"""Reorders lists by what visitors clicked. It follows the rules, so no list can break one."""

from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR
from suchlike.model.format import CLICKS, ModelFile
from suchlike.model.rules.compiled import CompiledRules, RankedList
from suchlike.recommenders.clicks import CLICKED_SHELVES, DEPTH, ClickModel
from suchlike.recommenders.query import Query


class ClickOrder:
    """Scores stay with their places, so that they still fall down a list."""

    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self.shelves = {name for name in CLICKED_SHELVES if file.has_section(CLICKS + name)}

    @cached_property
    def models(self) -> dict[str, ClickModel]:
        return {
            name: self._file.section(CLICKS + name, ClickModel.unpack)
            for name in sorted(self.shelves)
        }

    def depth(self, n: int) -> int:
        """How long a list must be, for its best n to be chosen from."""
        return max(n, min(DEPTH, self._file.k))

    def of_one(
        self, shelf: str, query: Query, ranked: RankedList, n: int
    ) -> tuple[RankedList, list[int]]:
        """The best n, and the places that they had."""
        listed = CSR.of_row(ranked.items[: self.depth(1)], None, self._file.size)
        moved = self.models[shelf].order(query, listed, np.array([ranked.pinned]))
        places = np.append(moved, np.arange(len(moved), len(ranked.items)))[:n]
        best = RankedList(ranked.items[places], ranked.scores[:n], min(ranked.pinned, n))
        return best, places.tolist()

    def of_all(self, shelf: str, query: Query, lists: CSR, n: int, rules: CompiledRules) -> CSR:
        pinned = np.zeros(len(lists), int)
        for row in range(len(lists)) if rules.pins or rules.pins_of else ():
            seen, is_shelf = query.seen.row(row)[0].tolist(), query.is_about_items
            pinned[row] = rules.arrange(*lists.row(row), seen, n, shelf=is_shelf).pinned
        top, items = lists.head(self.depth(1)), lists.indices.copy()
        ranks = np.arange(len(items)) - lists.indptr[lists.row_of_entries()]
        items[ranks < self.depth(1)] = top.indices[self.models[shelf].order(query, top, pinned)]
        return CSR(lists.indptr, items, lists.values, lists.width).head(n)
