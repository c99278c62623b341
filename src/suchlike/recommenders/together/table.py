"""The bought-together shelf as a model serves it. From a stored table, it needs only NumPy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.core.storage.archive import Array
from suchlike.core.storage.sections import Arrays, Packed
from suchlike.core.storage.stored_csr import StoredCSR, pack_csr
from suchlike.recommenders.explanation import Explanation
from suchlike.recommenders.features.names import CATALOG, EVENTS
from suchlike.recommenders.knn import largest_totals
from suchlike.recommenders.lookup import SingleSignal
from suchlike.recommenders.protocols import FeatureKey, Mask, Scores
from suchlike.recommenders.query import Query
from suchlike.recommenders.together.names import SOURCES


class ComplementLists(NamedTuple):
    lists: CSR
    sources: NDArray[np.uint8]  # for each entry, a position in `SOURCES`


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a fit chose, with which the lists can be found again."""

    weights: Mapping[FeatureKey, float]
    lead: FeatureKey | None = None  # a simple rule that did better, and so ranks first
    columns: Sequence[str] = ()  # of the catalogue, which name kinds of product


@dataclass(frozen=True, eq=False)
class StoredComplements:
    """The model's section."""

    table: StoredCSR
    sources: Array
    k: int
    noun: str
    settings: Settings

    @classmethod
    def of(cls, found: ComplementLists, k: int, noun: str, settings: Settings) -> Self:
        lists = found.lists
        table = StoredCSR(lists.indptr, lists.indices, lists.values, lists.width)
        return cls(table, found.sources, k, noun, settings)

    def lists(self, items: Integers, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        return self.table.take(items, k)

    def with_sources(self, items: Integers) -> ComplementLists:
        starts, ends = (self.table.indptr[:][items + shift].tolist() for shift in (0, 1))
        sources = [self.sources[start:end] for start, end in zip(starts, ends, strict=True)]
        return ComplementLists(self.table.take(items), np.concatenate(sources))

    def pack(self) -> Packed:
        settings = self.settings
        return {
            "k": self.k,
            "noun": self.noun,
            "weights": [[*key, weight] for key, weight in settings.weights.items()],
            "lead": settings.lead and [*settings.lead],
            "columns": [*settings.columns],
        }, pack_csr("lists", self.table.whole) | {"sources": self.sources[:]}

    @classmethod
    def unpack(cls, meta: Mapping[str, Any], arrays: Arrays, size: int) -> Self:
        table = arrays.lazy_csr("lists", size, size, size)
        settings = Settings(
            weights={(signal, name): float(weight) for signal, name, weight in meta["weights"]},
            lead=meta["lead"] and (meta["lead"][0], meta["lead"][1]),
            columns=meta["columns"],
        )
        sources = arrays.lazy("sources", "u1", len(table.indices), (0, len(SOURCES)))
        return cls(table, sources, int(meta["k"]), meta["noun"], settings)


@dataclass(frozen=True, kw_only=True, eq=False)
class Together(SingleSignal):
    """One item's complements, or the sum of those of a cart's items."""

    lists_of: Callable[[Integers, int, Mask | None, int], CSR]
    with_sources: Callable[[Integers], ComplementLists]
    people: Callable[[Integers, Integers], Integers] | None  # who took both items of each pair
    noun: str
    popularity: Integers
    name = EVENTS

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        if (query.seen.sizes() == 1).all():
            return self.lists_of(query.seen.indices, k, allowed, threads)

        def summed(cart: Integers) -> tuple[Integers, Any]:
            lists = self.lists_of(cart, max(k, 100) + len(cart), allowed, threads)
            return largest_totals(lists.indices, lists.values_or_ones(), cart, self.popularity, k)

        carts = (query.seen.row(row)[0] for row in range(len(query)))
        return CSR.of_rows(list(map(summed, carts)), len(self.popularity))

    def explain(self, query: Query, pairs: CSR, allowed: Mask | None = None) -> dict[str, Scores]:
        sources = [each.source if each else EVENTS for each in self.describe(query, pairs)]
        return {name: np.array([s == name for s in sources], np.float32) for name in SOURCES}

    def describe(self, query: Query, pairs: CSR) -> list[Explanation | None]:
        def all_pairs() -> list[Explanation | None]:
            rows = ((query.seen.row(row)[0], pairs.row(row)[0]) for row in range(len(query)))
            return [each for cart, items in rows if len(items) for each in self._why(cart, items)]

        return query.cached((self, pairs), all_pairs)

    def _why(self, cart: Integers, items: Integers) -> list[Explanation | None]:
        """By the cart's item with the best source for each, and among those the best score."""
        lists, sources = self.with_sources(cart)
        order = np.lexsort((-lists.values_or_ones(), sources))[::-1]
        owners = cart[lists.row_of_entries()]
        entries = zip(owners[order].tolist(), sources[order].tolist(), strict=True)
        best = dict(zip(lists.indices[order].tolist(), entries, strict=True))
        causes = [best.get(item) for item in items.tolist()]
        because = np.array([cause[0] if cause else cart[0] for cause in causes])
        counts = self.people(because, items).tolist() if self.people else [0] * len(items)
        return [
            self._words(own, SOURCES[cause[1]] if cause else None, count)
            for own, cause, count in zip(because.tolist(), causes, counts, strict=True)
        ]

    def _words(self, own: int, source: str | None, people: int) -> Explanation | None:
        how = "bought it with {because}"
        if self.noun == "visit":
            how = "took it in one visit with {because}"
        if source == EVENTS or people >= 2:
            who = f"{people:,} people" if people >= 2 else "several people"
            return Explanation(f"{who} {how}", EVENTS, (own,), people if people >= 2 else None)
        if source == CATALOG:
            text = f"its kind of product often shares {self.noun}s with the kind of {{because}}"
            return Explanation(text, "catalogue", (own,))
        return Explanation(f"popular in {self.noun}s generally", source) if source else None
