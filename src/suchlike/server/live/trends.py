"""The `trending` shelf, with the events that its model has not been updated with."""

import time
from bisect import bisect
from threading import Lock

import numpy as np

from suchlike.core.nonblocking import may_block
from suchlike.data.journal import Entry
from suchlike.model import Model
from suchlike.recommenders.dead_stock import LiveFirst
from suchlike.recommenders.lookup import MostPopular
from suchlike.recommenders.protocols import Recommender

_SECONDS_PER_ITEM, _MAX_SECONDS = 1e-6, 0.5  # for which a list is reused, as sorting takes time


class LiveTrends:
    """Each person counts once for an item, and an item only once two people have taken it."""

    def __init__(self, model: Model) -> None:
        self._model, self._lock = model, Lock()
        self._events: list[Entry] = []
        self._counted, self._next_count = 0, 0.0
        self._lists: dict[bool, Recommender | None] = {}

    def recommender(self, events: list[Entry], folded: int, rising: bool) -> Recommender | None:
        """From a list that only grows, past the serial `folded`. None if it changes nothing."""
        has_grown = len(events) > self._counted and time.monotonic() > self._next_count
        if (is_stale := has_grown or events is not self._events) or rising not in self._lists:
            may_block()
            with self._lock:
                if is_stale or events is not self._events:
                    self._count(events, folded)
                found = self._list(rising)
                self._lists = self._lists | {rising: found}
                return found
        return self._lists.get(rising)

    def _count(self, events: list[Entry], folded: int) -> None:
        file, trends = self._model.file, self._model.recommenders.trends
        if events is not self._events:
            self._events, self._pairs = events, set[tuple[str, str]]()
            self._counted = bisect(events, folded, key=lambda event: event.serial)
            self._people, self._weights = np.zeros(file.size, int), np.zeros(file.size)
        half_life = (trends and trends.half_life) or np.inf
        new = events[self._counted :]
        for _, user, id, _, then, _, arrival in new:
            if arrival > folded and (user, id) not in self._pairs:
                self._pairs.add((user, id))
                if (item := file.items.find(id)) is not None:
                    self._people[item] += 1
                    # One that is sent late counts for as little as its age says.
                    self._weights[item] += 2 ** -((arrival - then) / half_life)
        self._counted += len(new)
        self._next_count = time.monotonic() + min(file.size * _SECONDS_PER_ITEM, _MAX_SECONDS)
        self._lists = {}

    def _list(self, rising: bool) -> Recommender | None:
        recommenders, gained = self._model.recommenders, self._weights * (self._people >= 2)
        if not gained.any() or (rising and recommenders.trends is None):
            return None
        if recommenders.trends is None:
            people = self._model.file.popularity
            scores = (people * (people >= 2) + gained).astype(np.float32)
        else:
            trends = recommenders.trends.with_people(gained)
            scores = trends.rising if rising else trends.popular
        return LiveFirst(MostPopular(scores, 1e-30), recommenders.is_dead & (gained == 0))
