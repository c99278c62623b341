"""The matrices of an event log, each built on first need."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from suchlike.choosing import shaping
from suchlike.choosing.request import Request
from suchlike.data import Events
from suchlike.engine.lists import look_up
from suchlike.measures import Objects
from suchlike.rows import Rows


class Matrices:
    """Shelves come from baskets where there are any, and recommendations from people."""

    def __init__(self, events: Events, request: Request, threads: int) -> None:
        if request.visit_gap is not None:
            events = shaping.in_visits(events, request.visit_gap)
        self._strength = shaping.strengths(events, request)
        if (
            self._strength is not None
            and not (counts := shaping.counts(events, self._strength)).all()
        ):
            events, self._strength = events.take(counts), self._strength[counts]
        self._events, self._request, self._threads = events, request, threads
        self.are_ratings = events.kind == "rating" and self._strength is None
        self.has_users, self.has_baskets = not events.users.is_empty(), events.basket is not None
        self.thinned: dict[str, tuple[int, int]] = {}  # by noun: how many, and to what size

    @cached_property
    def histories(self) -> Rows:
        """Whole, unlike all that follow, in which a crawler keeps a sample of its items."""
        return self._events.by_user(self._threads, self._strength)

    @cached_property
    def users(self) -> Objects:
        return Objects(self._thinned(self.histories, "user", 4), are_users=True)

    @cached_property
    def groups(self) -> tuple[Rows, NDArray[np.int32] | None]:
        """What puts items together on a shelf: baskets with their owners, or else histories."""
        if not self.has_baskets:
            return self.users.rows, None
        baskets, owners = self._events.by_basket(self._threads, self._strength)
        return self._thinned(baskets, "basket", 2), owners

    @cached_property
    def shelved(self) -> Objects:
        return Objects.from_columns(*self.groups, self._threads)

    @cached_property
    def items(self) -> Objects:
        """For recommendations."""
        if self.has_baskets and self.has_users:
            return Objects.from_columns(self.users.rows, threads=self._threads)
        return self.shelved

    def times(self) -> NDArray[np.int64] | None:
        """When each entry of `users` first happened."""
        if (time := self._events.time) is None:
            return None
        # A merge keeps the greatest strength, in float32. Those order as their bits do, so the
        # bits can carry the rank of a time exactly.
        moments, ranks = np.unique(time, return_inverse=True)
        oldest = self._events.by_user(
            self._threads, (_ONE - ranks).astype(np.int32).view(np.float32)
        )
        return np.asarray(moments[_ONE - look_up(oldest, self.users.rows, 0).view(np.int32)])

    def last_sold(self) -> NDArray[np.int64] | None:
        """When each item last had an event of the heaviest type that was no return."""
        events = self._events
        if events.time is None:
            return None
        time = events.time
        if events.kind == "quantity" and events.value is not None:
            time = np.where(events.value > 0, time, NEVER)
        if weights := self._request.weights:
            weight = shaping.type_weights(events, weights)
            time = np.where(weight == weight.max(initial=0), time, NEVER)
        last = np.full(len(events.items), NEVER)
        np.maximum.at(last, events.item, time)
        return last

    def _thinned(self, rows: Rows, noun: str, times: int) -> Rows:
        limit = self._request.max_history
        if limit is None and self._request.names_measure:
            return rows
        limit = limit or shaping.usual_limit(rows, times)
        if count := int((rows.sizes() > limit).sum()):
            self.thinned[noun] = count, limit
        return shaping.thinned(rows, limit)


_ONE = 0x3F800000  # the bits of 1.0
NEVER = np.int64(-(2**62))
