"""The items of the people who are most like a known user."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR, Integers
from suchlike.engine.postings import transpose
from suchlike.recommenders.features.history.kernels.sums import Vector, best_sums, sums_at
from suchlike.recommenders.features.names import SIMILAR_USERS
from suchlike.recommenders.features.sequence.pairs import MAX_ITEMS
from suchlike.recommenders.features.sequence.profiles import Profiler
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query

_NEIGHBORS = 200
_MAX_PEOPLE = 500  # of one item, among whom neighbours are sought


@dataclass(frozen=True, eq=False)
class SimilarPeopleSource:
    """A query that brings items has no neighbours: they would show single people's histories."""

    profiler: Profiler
    taken: CSR  # people by distinct items, with values that fall from 1 with age
    degrees: Vector  # of the items

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterator[CSR]:
        if len((near := self._neighbors(query)).indices):
            scale = self._ones if allowed is None else allowed.astype(np.float32)
            yield best_sums(near, self.taken, scale, depth, self.profiler(query).items)

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        near = self._neighbors(query)
        alike, by_rank = near.values_or_ones(), 1 / (near.position_of_entries() + np.float32(3))
        plain = sums_at(near, [alike, alike**2, by_rank], self.taken.with_values(None), pairs).sums
        recent = sums_at(near, [alike, by_rank], self.taken, pairs).sums
        discounted = plain[0] * self._item_scale[pairs.indices]
        names = "squared", "closest", "by rank", "lately", "lately, by rank", "discounted"
        keys = [(SIMILAR_USERS, name) for name in names]
        return dict(zip(keys, [*plain, *recent, discounted], strict=True))

    def _neighbors(self, query: Query) -> CSR:
        """With the squares of a cosine in which rare and recent items count more."""

        def search() -> CSR:
            profiles, users = self.profiler(query), query.users
            own = profiles.weighted().head(MAX_ITEMS)
            scale = self._item_scale[own.indices] * profiles.is_private.repeat(own.sizes())
            selves = CSR.from_sizes(1 * (users >= 0), users[users >= 0], None, len(self.taken))
            own = own.with_values(own.values_or_ones() * scale)
            near = best_sums(own, self._item_people, self._person_scale, _NEIGHBORS, selves)
            return near.with_values(near.values_or_ones() ** 2)

        if not self.profiler(query).is_private.any():
            return CSR.blank(len(query), len(self.taken))
        return query.cached(self, search)

    @cached_property
    def _item_people(self) -> CSR:
        people = transpose(self.taken.with_values(None), 1)
        strides: Integers = (people.sizes() // _MAX_PEOPLE + 1).repeat(people.sizes())
        return people.where(people.position_of_entries() % strides == 0)

    @cached_property
    def _item_scale(self) -> Vector:
        return np.asarray(self.degrees.clip(min=1) ** -0.5)

    @cached_property
    def _person_scale(self) -> Vector:
        return self.taken.sizes().clip(min=1).astype(np.float32) ** -0.5

    @cached_property
    def _ones(self) -> Vector:
        return np.ones(self.taken.width, np.float32)
