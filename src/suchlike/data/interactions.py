"""The matrices of an event log, each built on first need."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core import memory
from suchlike.core.csr import CSR, Integers
from suchlike.data import Events, weighting
from suchlike.engine.lists import look_up
from suchlike.engine.statistics import column_sizes
from suchlike.measures import InteractionMatrix
from suchlike.model.options import FitOptions

_TIMES_THE_USUAL = {"user": 4, "basket": 2}  # above which a size is outsized


class WholeLog(NamedTuple):
    """What the events of only some of a log's people cannot tell."""

    has_users: bool
    last_time: int | None
    census: Mapping[str, Integers]  # how many users, and baskets, have each size


class Interactions:
    """Shelves come from baskets where there are any, and recommendations from people."""

    def __init__(
        self, events: Events, request: FitOptions, threads: int, whole: WholeLog | None = None
    ) -> None:
        if request.visit_gap is not None:
            events = weighting.in_visits(events, request.visit_gap)
        self._strength = weighting.strengths(events, request, whole.last_time if whole else None)
        if (
            self._strength is not None
            and not (counts := weighting.counts(events, self._strength)).all()
        ):
            events, self._strength = events.take(counts), self._strength[counts]
        self._events, self._request, self._threads = events, request, threads
        self.are_ratings = events.kind == "rating" and self._strength is None
        self.has_users = whole.has_users if whole else not events.users.is_empty()
        self.has_baskets = events.basket is not None
        self._census = whole.census if whole else {}
        self.outsized: dict[str, tuple[int, int]] = {}  # by noun: how many, and above what size

    @cached_property
    def histories(self) -> CSR:
        """Whole, unlike all that follow, which guard against crawlers and wholesalers."""
        return self._events.by_user(self._threads, self._strength)

    def baskets(self) -> tuple[CSR, NDArray[np.int32]]:
        """Whole too, with their owners."""
        return self._events.by_basket(self._threads, self._strength)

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
    def shelved(self) -> InteractionMatrix:
        return InteractionMatrix.from_columns(*self.groups, self._threads)

    @cached_property
    def public(self) -> InteractionMatrix:
        """The items, for recommendations that anyone may ask for."""
        if self.has_baskets and self.has_users:
            return InteractionMatrix.from_columns(self._usual_histories, threads=self._threads)
        return self.shelved

    @cached_property
    def items(self) -> InteractionMatrix:
        """The items, for a known user's recommendations."""
        if self.has_users and self.users.rows.indices is not self.histories.indices:
            return InteractionMatrix.from_columns(self.users.rows, threads=self._threads)
        return self.public

    @cached_property
    def _usual_histories(self) -> CSR:
        return weighting.emptied(self.histories, self._limit(self.histories, "user"))

    def popularity(self) -> Integers:
        """The sizes of `items`, found without that matrix."""
        if not self.has_users:
            return self.shelved.rows.sizes()
        rows, limit = self.histories, self._limit(self.histories, "user")
        outsized = rows.take(np.flatnonzero(rows.sizes() > limit))
        unused = outsized.column_sizes() - weighting.thinned(outsized, limit).column_sizes()
        return column_sizes(rows) - unused

    def keep_only(self, objects: InteractionMatrix | None) -> None:
        """Lets go of the other matrices, each as large as the log, until they are needed again."""
        for name in "users", "groups", "shelved", "public", "items", "_usual_histories":
            if vars(self).get(name) is not objects:
                vars(self).pop(name, None)
        memory.give_back()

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
            weight = weighting.weight_of_types(events, weights)
            time = np.where((weight == weight.max())[events.type], time, NEVER)
        last = np.full(len(events.items), NEVER)
        np.maximum.at(last, events.item, time)
        return last

    def _limit(self, rows: CSR, noun: str) -> int:
        if not guards_sizes(self._request):
            return rows.width
        census = self._census[noun] if self._census else np.bincount(rows.sizes())
        count, limit = outsized(census, noun, self._request)
        if count:
            self.outsized[noun] = count, limit
        return limit


def guards_sizes(request: FitOptions) -> bool:
    """A named measure takes the events as they are, unless asked."""
    return request.max_history is not None or not request.names_measure


def outsized(census: Integers, noun: str, request: FitOptions) -> tuple[int, int]:
    """How many users or baskets are too large, and above what size."""
    limit = request.max_history or weighting.usual_limit(census, _TIMES_THE_USUAL[noun])
    return int(census[limit + 1 :].sum()), limit


_ONE = 0x3F800000  # the bits of 1.0
NEVER = np.int64(-(2**62))
