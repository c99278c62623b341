"""The users who are most likely to take an item next."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.data.matrices.sequences import Sequences
from suchlike.evaluation.splits import share_later
from suchlike.recommenders.explanation import Explanation
from suchlike.recommenders.features.names import EVENTS, POPULARITY
from suchlike.recommenders.knn import largest_totals
from suchlike.recommenders.lookup import SingleSignal
from suchlike.recommenders.protocols import Mask
from suchlike.recommenders.query import Query

NEIGHBORS = 30  # of an item
_HALF_LIFE = 0.4  # as a share of all events
_MIN_REPEATS = 0.02  # of the events, below which those who have an item do not want it again
_MOST_ACTIVE = 10_000  # users, who are candidates for any item


@dataclass(frozen=True, kw_only=True, eq=False)
class Audience(SingleSignal):
    """A score adds up the user's recent events: on the item, on its neighbours and on any item."""

    takers: CSR  # items by users, with the root of a count that fades with age
    activity: Floats  # each user's faded count, over the number of items
    repeats: bool
    neighbors: Callable[[Query], CSR]  # best first
    barred: CSR | None = None  # items by the users who did not like them
    name = EVENTS

    @classmethod
    def of(cls, sequences: Sequences, users: int, neighbors: Callable[[Query], CSR]) -> Self:
        ages = share_later(-sequences.ages.astype(np.int64))
        events = sequences.events.with_values(np.exp2(-ages / _HALF_LIFE)).take(np.arange(users))
        counts = events.transposed().merged()
        activity = np.bincount(counts.indices, counts.values, users) / events.width
        return cls(
            takers=counts.with_values(np.sqrt(counts.values_or_ones())),
            activity=activity.astype(np.float32),
            repeats=bool(sequences.is_repeat().mean() >= _MIN_REPEATS),
            neighbors=neighbors,
        )

    def by_activity_alone(self) -> Self:
        takers = self.takers.with_values(np.zeros(len(self.takers.indices)))
        return replace(self, takers=takers, neighbors=lambda q: CSR.blank(len(q), len(takers)))

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        near = self.neighbors(query)
        rows = enumerate(query.items.tolist())
        lists = [self._best(item, near.columns(row), k) for row, item in rows]
        return CSR.of_rows(lists, self.takers.width)

    def describe(self, query: Query, pairs: CSR) -> list[Explanation | None]:
        """These quote a user's history, as only the holder of the token may ask."""
        near, found = self.neighbors(query), list[Explanation | None]()
        for row, item in enumerate(query.items.tolist()):
            items = np.append([item] if item >= 0 else [], near.columns(row)).astype(int)
            takers = self.takers.take(items)
            first = dict(
                zip(takers.indices[::-1], items[takers.row_of_entries()[::-1]], strict=True)
            )
            for own in map(first.get, pairs.columns(row)):
                if own is None:
                    found.append(Explanation("among the most active lately", POPULARITY))
                else:
                    text = "took it before" if own == item else "took {because}, which is like it"
                    found.append(Explanation(text, EVENTS, (int(own),)))
        return found

    def _best(self, item: int, near: Integers, k: int) -> tuple[Integers, Floats]:
        weights = 1 / (np.arange(len(near)) + 3)
        weights, barred = weights / weights.sum(), np.empty(0, np.int32)
        if item >= 0 and self.repeats:
            near, weights = np.append(near, item), np.append(weights, 1)
        elif item >= 0:
            barred = self.takers.columns(item)
        if item >= 0 and self.barred is not None:
            barred = np.append(barred, self.barred.columns(item))
        takers, active = self.takers.take(near), self._most_active
        users = np.append(takers.indices, active)
        amounts = np.append(
            takers.values_or_ones() * weights.repeat(takers.sizes()), self.activity[active]
        )
        return largest_totals(users, amounts, barred, self._ties, k)

    @cached_property
    def _most_active(self) -> Integers:
        return np.argsort(-self.activity, kind="stable")[:_MOST_ACTIVE]

    @cached_property
    def _ties(self) -> Integers:
        return self.takers.column_sizes()
