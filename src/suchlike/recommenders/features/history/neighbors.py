"""Candidates and features from the neighbours of a profile's items, and from its nearest users."""

from collections.abc import Iterable, Iterator

import numpy as np

from suchlike.core.csr import CSR, Floats
from suchlike.recommenders.features.history.kernels.sums import neighbour_means, sums_at
from suchlike.recommenders.features.history.profiles import Profiles
from suchlike.recommenders.features.history.source import (
    Feature,
    HistorySource,
    relative,
    relative_and_rank,
)
from suchlike.recommenders.features.names import CATALOG, RECENCY, SIMILAR_ITEMS, SIMILAR_USERS


class FirstStageFeatures(HistorySource):
    """The scores of the nearest-neighbour recommender that the fit chose."""

    def products(self, profiles: Profiles) -> Iterable[tuple[CSR, CSR]]:
        stored, count = self.tables.nearest["first"], len(profiles.users)
        if self.tables.histories.knn.by == "items":
            return [(profiles.own, stored)]
        both = CSR.stacked([stored.take(profiles.users.clip(min=0)), profiles.neighbors])
        return [(both.take(np.arange(count) + count * ~profiles.is_on_record), self.tables.weights)]

    def describe(self, profiles: Profiles, pairs: CSR) -> Iterator[Feature]:
        ((weights, table),) = self.products(profiles)
        scores = sums_at(weights, [weights.values_or_ones()], table, pairs).sums[0]
        signal = SIMILAR_ITEMS if self.tables.histories.knn.by == "items" else SIMILAR_USERS
        yield from relative_and_rank(signal, "first stage", scores)


class ItemNeighborFeatures(HistorySource):
    """Summed similarity to the profile's items, by events and by the catalogue."""

    def products(self, profiles: Profiles) -> Iterable[tuple[CSR, CSR]]:
        return [(profiles.own.with_values(None), table) for table in self.tables.of_items.values()]

    def describe(self, profiles: Profiles, pairs: CSR) -> Iterator[Feature]:
        degrees = self.tables.item_degrees[profiles.own.indices]
        ways: dict[str, Floats] = {"rare": degrees**-0.3, "common": degrees**0.3}
        ways |= self.item_weights(profiles)
        weights = [np.ones_like(degrees), *ways.values()]
        for name, table in self.tables.of_items.items():
            signal = CATALOG if name == "catalog" else SIMILAR_ITEMS
            sums, largest, _ = sums_at(profiles.own, weights, table, pairs)
            yield from relative_and_rank(signal, name, sums[0])
            yield Feature(signal, f"{name}, largest", np.sqrt(largest))
            for way, scores in zip(ways, sums[1:], strict=True):
                is_by_time = way in ("newest", "newer") and signal == SIMILAR_ITEMS
                yield relative(RECENCY if is_by_time else signal, f"{name}, {way}", scores)
        yield from self._second_steps(profiles, pairs)

    def _second_steps(self, profiles: Profiles, pairs: CSR) -> Iterator[Feature]:
        """How much of a candidate's own neighbourhood the user has, or is offered."""
        nearest = self.tables.nearest
        for name, depth in ("mutual", 30), ("walk", 50):
            had = neighbour_means(profiles.has, nearest[name], depth, pairs)
            yield Feature(SIMILAR_ITEMS, f"{name}, had", np.log(had + np.float32(0.02)))
            offered = neighbour_means(pairs, nearest[name], depth, pairs)
            yield relative(SIMILAR_ITEMS, f"{name}, offered", offered)
        onward = sums_at(pairs, [pairs.values_or_ones() ** 2], nearest["walk"], pairs)
        yield from relative_and_rank(SIMILAR_ITEMS, "onward", onward.sums[0])


class UserNeighborFeatures(HistorySource):
    """The nearest users who took the candidate, under several weightings."""

    def products(self, profiles: Profiles) -> Iterable[tuple[CSR, CSR]]:
        near = profiles.neighbors
        return [(near.with_values(near.values_or_ones() ** 2), self.tables.taken)]

    def describe(self, profiles: Profiles, pairs: CSR) -> Iterator[Feature]:
        near = profiles.neighbors
        alike, scale = near.values_or_ones(), self.tables.user_scale[near.indices]
        ways = {
            "squared": alike**2,
            "closest": alike**4,
            "by rank": 1 / (near.position_of_entries() + np.float32(3)),
            "light": alike * scale,
            "lightest": (alike * scale) ** 2,
            "heavy": alike**2 / scale,
        }
        sums, _, count = sums_at(near, [*ways.values()], self.tables.taken, pairs)
        degrees = self.tables.item_degrees[pairs.indices]
        for way, scores in zip(ways, sums, strict=True):
            yield relative(SIMILAR_USERS, way, scores)
        yield from relative_and_rank(SIMILAR_USERS, "discounted", sums[0] * degrees**-0.3)
        share = np.log(count / degrees + np.float32(0.02))
        yield Feature(SIMILAR_USERS, "share of its people", share)
