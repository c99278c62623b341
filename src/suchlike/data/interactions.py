"""The matrices of an event log, each built on first need."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core import memory
from suchlike.core.csr import CSR, Integers
from suchlike.data import Events, weighting
from suchlike.data.event_options import EventOptions
from suchlike.data.interaction_matrix import InteractionMatrix
from suchlike.engine.lists import look_up
from suchlike.engine.statistics import column_sizes

SizeHistograms = Mapping[str, Integers]  # how many users, and baskets, have each size

_TIMES_THE_USUAL = {"user": 4, "basket": 2}  # above which a size is outsized


class WholeLog(NamedTuple):
    """Facts about a whole log, which the events of only some of its users do not show."""

    has_users: bool
    last_time: int | None


class Matrices(ABC):
    """The matrices that models are fitted on, guarded against crawlers and wholesalers.

    Shelves come from baskets where there are any, and recommendations from users.
    """

    def __init__(
        self, options: EventOptions, threads: int, has_users: bool, has_baskets: bool
    ) -> None:
        self._options, self._threads = options, threads
        self.has_users, self.has_baskets = has_users, has_baskets
        self._histograms: SizeHistograms = {}
        self.outsized: dict[str, tuple[int, int]] = {}  # by noun: how many, and above what size

    @property
    @abstractmethod
    def histories(self) -> CSR:
        """The user-by-item matrix without a history cap."""

    @abstractmethod
    def baskets(self) -> tuple[CSR, NDArray[np.int32]]:
        """The basket-by-item matrix without a size cap, and each basket's user."""

    @cached_property
    def users(self) -> InteractionMatrix:
        """An outsized user keeps a sample of their items, and so still has neighbours."""
        limit = self._limit(self.histories, "user")
        return InteractionMatrix(weighting.thinned(self.histories, limit), are_users=True)

    @cached_property
    def groups(self) -> tuple[CSR, NDArray[np.int32] | None]:
        """What puts items together on a shelf: baskets with their owners, or else histories.

        An outsized one is empty. Even a sample of it would be the second person of many a pair.
        """
        if not self.has_baskets:
            return self._usual_histories, None
        baskets, owners = self.baskets()
        return weighting.emptied(baskets, self._limit(baskets, "basket")), owners

    @cached_property
    def by_basket(self) -> InteractionMatrix:
        """The items, for shelves: over baskets, or over users if there are none."""
        return InteractionMatrix.from_columns(*self.groups, self._threads)

    @cached_property
    def anonymous(self) -> InteractionMatrix:
        """The items, for recommendations that anyone may ask for."""
        if self.has_baskets and self.has_users:
            return InteractionMatrix.from_columns(self._usual_histories, threads=self._threads)
        return self.by_basket

    @cached_property
    def personalized(self) -> InteractionMatrix:
        """The items, for a known user's recommendations."""
        if self.has_users and self.users.rows.indices is not self.histories.indices:
            return InteractionMatrix.from_columns(self.users.rows, threads=self._threads)
        return self.anonymous

    @cached_property
    def _usual_histories(self) -> CSR:
        return weighting.emptied(self.histories, self._limit(self.histories, "user"))

    def popularity(self) -> Integers:
        """The sizes of `personalized`, found without that matrix."""
        if not self.has_users:
            return self.by_basket.rows.sizes()
        rows, limit = self.histories, self._limit(self.histories, "user")
        outsized = rows.take(np.flatnonzero(rows.sizes() > limit))
        unused = outsized.column_sizes() - weighting.thinned(outsized, limit).column_sizes()
        return column_sizes(rows) - unused

    def keep_only(self, objects: InteractionMatrix | None) -> None:
        """Lets go of the other matrices, each as large as the log, until they are needed again."""
        for name in "users", "groups", "by_basket", "anonymous", "personalized", "_usual_histories":
            if vars(self).get(name) is not objects:
                vars(self).pop(name, None)
        memory.give_back()

    def _limit(self, rows: CSR, noun: str) -> int:
        if not self._options.guards_sizes:
            return rows.width
        histogram = self._histograms[noun] if self._histograms else np.bincount(rows.sizes())
        count, limit = outsized(histogram, noun, self._options)
        if count:
            self.outsized[noun] = count, limit
        return limit


class Interactions(Matrices):
    """An event log's matrices, and what else needs its single events."""

    def __init__(
        self, events: Events, options: EventOptions, threads: int, whole: WholeLog | None = None
    ) -> None:
        if options.visit_gap is not None:
            events = weighting.in_visits(events, options.visit_gap)
        self._strength = weighting.strengths(events, options, whole.last_time if whole else None)
        if (
            self._strength is not None
            and not (counts := weighting.counts(events, self._strength)).all()
        ):
            events, self._strength = events.take(counts), self._strength[counts]
        self._events = events
        self.are_ratings = events.kind == "rating" and self._strength is None
        has_users = whole.has_users if whole else not events.users.is_empty()
        super().__init__(options, threads, has_users, events.basket is not None)

    @cached_property
    def histories(self) -> CSR:
        return self._events.by_user(self._threads, self._strength)

    def baskets(self) -> tuple[CSR, NDArray[np.int32]]:
        return self._events.by_basket(self._threads, self._strength)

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
        if weights := self._options.weights:
            weight = weighting.weight_of_types(events, weights)
            time = np.where((weight == weight.max())[events.type], time, NEVER)
        last = np.full(len(events.items), NEVER)
        np.maximum.at(last, events.item, time)
        return last


def outsized(histogram: Integers, noun: str, options: EventOptions) -> tuple[int, int]:
    """How many users or baskets are too large, and above what size."""
    limit = options.max_history or weighting.usual_limit(histogram, _TIMES_THE_USUAL[noun])
    return int(histogram[limit + 1 :].sum()), limit


_ONE = 0x3F800000  # the bits of 1.0
NEVER = np.int64(-(2**62))
