"""Counts of people, and the words for what they did."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suchlike.core.csr import Integers
from suchlike.model.recommenders import Recommenders

_POPULAR = 0.9  # the share of the items with events that a popular one must outdo
_MIN_POPULAR = 10  # people


@dataclass(frozen=True, eq=False)
class People:
    recommenders: Recommenders

    def sharing(self, first: Integers, second: Integers, *, by_basket: bool = False) -> Integers:
        """How many people have each pair of items; 0 where fewer than two do."""
        file, counts = self.recommenders.file, np.zeros(len(first), np.int64)
        known = (first >= 0) & (np.maximum(first, second) < file.counts.items_with_events)
        if known.any() and not file.shelves_only:
            interactions = self.recommenders.interactions
            matrix = interactions.by_basket if by_basket else interactions.anonymous
            counts[known] = matrix.people_sharing(first[known], second[known])
        return np.where(counts >= 2, counts, 0)

    def took_both(self, count: int, *, by_basket: bool = False) -> str:
        together = by_basket and self.recommenders.file.metadata.measures["shelves"].by_basket
        is_order = not self.recommenders.file.counts.users
        return f"{count:,} {self._did} both" + " together" * (together and not is_order)

    def took(self, item: int) -> str:
        count = self.recommenders.file.popularity[item]
        return "popular: " * self.is_popular(item) + f"{count:,} {self._did} it"

    def is_popular(self, item: int) -> bool:
        return bool(self.recommenders.file.popularity[item] >= self._least_popular)

    @cached_property
    def _least_popular(self) -> int:
        counts = (popularity := self.recommenders.file.popularity)[popularity > 0]
        bar = np.quantile(counts, _POPULAR, method="lower") if len(counts) else 0
        return max(int(bar) + 1, _MIN_POPULAR)

    @cached_property
    def _did(self) -> str:
        file = self.recommenders.file
        if not file.counts.users:
            return "orders held"
        # Low ratings are left out of the counts, and with types of event some people only looked.
        verbs = {
            "rating": "liked" if file.metadata.cleans_events else "rated",
            "quantity": "bought",
        }
        return (
            f"people {'took' if file.has_event_types else verbs.get(file.metadata.values, 'took')}"
        )
